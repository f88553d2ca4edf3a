"""A folder's tokenizer as its users load it: with AutoTokenizer, or failing that as we know AutoTokenizer to do."""

import warnings
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Final

from lexigraft import FileError, LexigraftWarning, Registry, Tokenizer
from lexigraft.plugin import counted, quoted
from lexigraft_transformers.grafting.architecture import quietly
from lexigraft_transformers.grafting.folders import read_json
from lexigraft_transformers.grafting.sample_texts import CHATS, ids_of

_OWN_CALLS: Final = ("__call__", "src_lang", "_switch_to_target_mode", "get_decoder_prompt_ids")
"""A class that defines one of these is given more than a text: boxes, languages or a task."""


def read_as_class(folder: Path, registry: Registry) -> tuple[Tokenizer, list[str]]:
    """Our reading of what AutoTokenizer makes of a folder, and the reasons, if any, to doubt it."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        tokenizer = Tokenizer.from_pretrained(folder, pipeline="class", registry=registry)
    messages = [str(warning.message) for warning in caught or () if warning.category is LexigraftWarning]
    return tokenizer, [message.partition(": ")[2].partition(". The file is followed")[0] for message in messages]


def class_in_own_code(folder: Path) -> str | None:
    """The class that a folder brings for its tokenizer, unless transformers has taken over that type of model."""
    settings = read_json(folder / "tokenizer_config.json")
    classes = settings.get("auto_map")
    if not (classes.get("AutoTokenizer") if isinstance(classes, dict) else classes):
        return None
    with suppress(ImportError):
        from transformers.models.auto.tokenization_auto import MODELS_WITH_INCORRECT_HUB_TOKENIZER_CLASS

        if str(read_json(folder / "config.json").get("model_type")) in MODELS_WITH_INCORRECT_HUB_TOKENIZER_CLASS:
            return None
    return str(settings.get("tokenizer_class")).removesuffix("Fast")


class NotLoadedError(FileError):
    """transformers is not installed, or cannot load a folder. The message says which."""


def load_with(auto_class: str, folder: Path) -> Any:
    """Code that came with a model is never run."""
    try:
        import transformers
    except ImportError:
        raise NotLoadedError("transformers is not installed") from None
    try:
        with quietly():
            options = {"mistral_format": False} if (folder / "tekken.json").is_file() else {}
            return getattr(transformers, auto_class).from_pretrained(folder, trust_remote_code=False, **options)
    except Exception as error:  # each class has its own errors
        raise NotLoadedError(f"{auto_class} does not load it ({reason_of(error)})") from error


def reason_of(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split()):.200}"


class Loaded:
    """What AutoTokenizer gives for a folder. Each question that it fails on has the answer None."""

    def __init__(self, folder: Path) -> None:
        self.auto = load_with("AutoTokenizer", folder)
        self.name = type(self.auto).__name__
        self.backend = getattr(self.auto, "backend_tokenizer", None)

    @property
    def takes_more_than_text(self) -> bool:
        return self._defines(*_OWN_CALLS)

    def _defines(self, *methods: str) -> bool:
        own = [cls for cls in type(self.auto).__mro__ if cls.__module__.startswith("transformers.models.")]
        return any(name in vars(cls) for cls in own for name in methods)

    def ids(self, text: str, pair: str | None = None, *, framed: bool = True) -> list[int] | None:
        """A class for documents wants boxes with its text, and one for code a prefix, so there the backend is asked."""
        with quietly(), suppress(Exception):
            if self.backend is None or not self._defines("__call__", "_encode_plus"):
                return list(self.auto(text, pair, add_special_tokens=framed)["input_ids"])
            with suppress(Exception):
                self.auto("a")  # this sets the template for the source language
            self.backend.no_padding()
            self.backend.no_truncation()
            return list(self.backend.encode(text, pair, add_special_tokens=framed).ids)
        return None

    def lacks_characters(self, text: str) -> bool:
        """Whether a class that runs on SentencePiece meets unknown text, which it looks up in a way of its own."""
        model = getattr(self.auto, "spm_source", None) or getattr(self.auto, "sp_model", None)
        return model is not None and model.unk_id() in model.encode(text)

    def chats(self) -> list[str | None]:
        """What the template writes for each sample chat."""
        written: list[str | None] = []
        for chat in CHATS if self.auto.chat_template else ():
            written.append(None)
            with quietly(), suppress(Exception):  # a template may refuse a chat in any way
                written[-1] = self.auto.apply_chat_template(chat, tokenize=False, add_generation_prompt=True)
        return written

    def other_answers(self, text: str) -> dict[str, list[int]]:
        """The ids that a class for translation or speech gives besides those of a text."""
        auto, answers = self.auto, {}
        if codes := getattr(self.auto, "lang_code_to_id", None):
            answers["the language codes"] = list(codes.values())
        if self.takes_more_than_text:
            with quietly(), suppress(Exception):
                if hasattr(auto, "src_lang"):
                    auto.tgt_lang = auto.tgt_lang or auto.src_lang
                answers["a target text"] = list(auto(text_target=text)["input_ids"])
        return answers

    def difference(self, ours: Tokenizer, texts: Iterable[str]) -> str | None:
        """Where the first difference from our tokenizer shows, in words that follow "AutoTokenizer"."""
        theirs = self.auto.get_vocab()
        if found := self._vocabulary_difference(ours.get_vocab(), theirs):
            return found
        chats = [(chat, None, False) for chat in self.chats() if chat]
        for text, pair, framed in [*((text, None, True) for text in texts), ("the sun", "sets", True), *chats]:
            wanted, given = ids_of(ours, text, pair, framed=framed), self.ids(text, pair, framed=framed)
            if wanted != given:
                return f"gives other ids for {quoted(text[:60])}: {_contrast(ours, given, wanted)}"
        return None

    def _vocabulary_difference(self, ours: Mapping[str, int], theirs: Mapping[str, int]) -> str | None:
        wrong = [token for token, at in ours.items() if theirs.get(token) != at]
        if wrong := [token for token in wrong if self.auto.convert_tokens_to_ids(token) != ours[token]]:
            first = min(wrong, key=ours.__getitem__)
            return (
                f"has other ids for {counted(len(wrong), 'token')}, such as {theirs.get(first, 'none')} in the place "
                f"of {ours[first]} for {quoted(first)}"
            )
        limit = max(ours.values(), default=0)  # below it, a file may fill a gap with a name
        if more := [token for token, at in theirs.items() if at > limit]:
            return f"has {counted(len(more), 'more token')}, such as {quoted(min(more, key=theirs.__getitem__))}"
        return None


def _contrast(tokenizer: Tokenizer, given: list[int] | None, wanted: list[int] | None) -> str:
    start = next((at for at, pair in enumerate(zip(given or (), wanted or (), strict=False)) if pair[0] != pair[1]), 0)

    def shown(ids: list[int] | None) -> str:
        if ids is None:
            return "an error"
        tokens = " ".join(quoted(tokenizer.id_to_token(at) or str(at)) for at in ids[start : start + 4])
        return f"{counted(len(ids), 'token')} ({tokens})"

    return f"{shown(given)} in the place of {shown(wanted)}"
