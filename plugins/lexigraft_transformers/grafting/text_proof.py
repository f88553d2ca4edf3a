"""Giving the old and the new folder the same texts and chats, through what their users load. It needs no weights."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Final

from lexigraft import InvalidValueError, Tokenizer
from lexigraft.plugin import counted, listed, quoted
from lexigraft_transformers.correspondence import Correspondence, Vocabulary
from lexigraft_transformers.grafting.architecture import quietly
from lexigraft_transformers.grafting.loaders import Loaded, NotLoadedError, load_with, read_as_class, reason_of
from lexigraft_transformers.grafting.sample_texts import ids_of, kept_texts, texts_for

_OTHER_STAGES: Final = "gives other ids, with a normalizer and a pre-tokenizer of its own"


class TextProof:
    """Refuses a grafted folder that its users would not get our ids from. Otherwise it says what was compared.

    `base` is what AutoTokenizer gives for the folder `source`, if that has a tokenizer which it loads.
    """

    def __init__(self, tokens: Correspondence, source: Path, base: Loaded | None, grafted: Path) -> None:
        self._tokens, self._new = tokens, tokens.new.tokenizer
        self.checked: list[str] = []
        self.not_checked: list[str] = []
        added = [token.content for _, token in sorted(self._new.added_tokens.items())]
        texts = texts_for(tokens.new, added, tokens.parts)
        try:
            loaded = Loaded(grafted)
        except NotLoadedError as error:
            if base is not None:
                raise InvalidValueError(f"the new folder would be of no use: {error}") from None
            self._check_by_our_reading(grafted, texts, str(error))
            return
        self._check_ids(loaded, grafted, texts)
        if base is None:
            self.not_checked.append("the old folder on text, since AutoTokenizer does not give its tokenizer")
            return
        self._compare_texts(base, loaded)
        self._compare_chats(base, loaded)
        if any(source.glob("*processor_config.json")):
            self._compare_processors(source, grafted)

    def _check_by_our_reading(self, grafted: Path, texts: list[str], why: str) -> None:
        theirs, doubts = read_as_class(grafted, self._new.registry)
        differing = [text for text in texts if ids_of(theirs, text) != ids_of(self._new, text)]
        doubts += [f"its class would give other ids for {quoted(text[:60])}" for text in differing[:1]]
        doubts += [f"its class {_OTHER_STAGES}"] * self._has_other_stages(theirs)
        if doubts:
            raise InvalidValueError(f"cannot vouch for the new folder's tokenizer: {doubts[0]}; and {why}")
        self.not_checked.append(
            f"the ids from AutoTokenizer, since {why}; by what lexigraft knows of its classes, they are right"
        )

    def _check_ids(self, loaded: Loaded, grafted: Path, texts: list[str]) -> None:
        difference = loaded.difference(self._new, texts)
        if not difference and self._has_other_stages(read_as_class(grafted, self._new.registry)[0]):
            difference = _OTHER_STAGES
        if difference:
            raise InvalidValueError(
                f"the model would not get the new tokenizer's ids: for such a folder AutoTokenizer takes the class "
                f"{loaded.name}, which {difference}. Start from the model's own tokenizer, read with the option "
                'pipeline="class", and keep its stages, as fold, prune and extend without superwords do'
            )
        chats = sum(map(bool, loaded.chats()))
        self.checked.append(
            f"AutoTokenizer ({loaded.name}) gives the new tokenizer's ids for every token, "
            f"{counted(len(texts), 'text')}, a pair of texts" + (f" and {counted(chats, 'chat')}" if chats else "")
        )

    def _has_other_stages(self, read: Tokenizer) -> bool:
        """No sample of texts shows every difference between two patterns."""
        return (read.normalizer, read.pre_tokenizer) != (self._new.normalizer, self._new.pre_tokenizer)

    def _moved(self, ids: list[int] | None) -> list[int | None]:
        return [self._tokens.moved.get(at) for at in ids or ()]

    def _compare_texts(self, base: Loaded, loaded: Loaded) -> None:
        """Where the user has changed what stands around a text, that is left out."""
        if base.takes_more_than_text and loaded.name != base.name:
            raise InvalidValueError(
                f"the class {base.name} cannot give the new tokenizer's ids, and the model needs it for its languages, "
                "prompts or boxes. Keep the stages and the special tokens of the model's own tokenizer"
            )
        texts, old = kept_texts(self._tokens), self._tokens.old.tokenizer
        if not (texts := [text for text in texts if not base.lacks_characters(text)]):
            self.not_checked.append("text whose tokens were kept, since none was found")
            return
        framed = self._moved(ids_of(old, texts[0])) == ids_of(self._new, texts[0])
        if not framed:
            self.not_checked.append("the tokens around a text, which are others in the new tokenizer")
        asked = {quoted(text[:60]): [side.ids(text, framed=framed) for side in (base, loaded)] for text in texts}
        before, after = base.other_answers(texts[0]), loaded.other_answers(texts[0])
        others = {what: [ids, after.get(what)] for what, ids in before.items() if None not in self._moved(ids)}
        for what, (old_ids, new_ids) in (asked | others).items():
            if self._moved(old_ids) != new_ids:
                raise InvalidValueError(f"AutoTokenizer would choose other rows than before for {what}")
        subjects = ", ".join([f"{counted(len(texts), 'text')} of kept tokens", *others])
        self.checked.append(f"AutoTokenizer chooses the same rows in the old and the new folder for {subjects}")

    def _compare_chats(self, base: Loaded, loaded: Loaded) -> None:
        if not any(before := base.chats()):
            return
        if self._new.settings.get("chat_template") is None:
            raise InvalidValueError("the new folder would have no chat template")
        old, same = self._tokens.old, 0
        for old_chat, new_chat in zip(before, loaded.chats(), strict=True):
            if old_chat is None or new_chat != self._renamed(old_chat):
                continue
            wanted = self._moved(_markers(old, base.ids(old_chat, framed=False)))
            found = [at for at in loaded.ids(new_chat, framed=False) or () if at in wanted]
            if found != wanted:
                names = [old.tokens[at] for at in dict.fromkeys(_markers(old, base.ids(old_chat, framed=False)))]
                raise InvalidValueError(f"in a chat, the new folder would not give the rows of {listed(names)}")
            same += 1
        if same:
            self.checked.append(f"the template writes the same {counted(same, 'chat')}, with the rows of its markers")
        else:
            self.not_checked.append("the old chats, since the new tokenizer's template or roles write others")

    def _renamed(self, text: str) -> str:
        old, renamed = self._tokens.old.tokenizer, self._tokens.renamed
        for word, (start, end) in reversed(old.pre_tokenize(text) if renamed else []):
            if (name := word.strip()) in renamed:
                text = text[:start] + text[start:end].replace(name, renamed[name]) + text[end:]
        return text

    def _compare_processors(self, source: Path, grafted: Path) -> None:
        try:
            base = load_with("AutoProcessor", source)
        except NotLoadedError as error:
            self.not_checked.append(f"the processor of the old folder, since {error}")
            return
        try:
            loaded = load_with("AutoProcessor", grafted)
        except NotLoadedError as error:
            raise InvalidValueError(f"the new folder would have no processor: {error}") from None
        before, old = dict(_processor_answers(base)), self._tokens.old
        after = dict(_processor_answers(loaded))
        compared = [what for what, ids in before.items() if isinstance(ids, list)]
        for what in compared:
            wanted, found = self._moved(_markers(old, before[what])), after.get(what, "it has none")
            if isinstance(found, str) or [at for at in found if at in wanted] != wanted:
                raise InvalidValueError(
                    f"{type(base).__name__} would not give the same rows for {what}"
                    f"{f' ({found})' if isinstance(found, str) else ''}; its code may hold the name of a token"
                )
        same = f", and gives the rows of the same markers for {', '.join(compared)}" if compared else ""
        self.checked.append(f"AutoProcessor ({type(loaded).__name__}) loads{same}")


def _markers(vocabulary: Vocabulary, ids: list[int] | None) -> list[int]:
    """The special tokens among some ids, apart from the unknown one."""
    unknown, added = vocabulary.tokenizer.roles.get("unk"), vocabulary.added
    return [at for at in ids or () if at in added and added[at].special and added[at].content != unknown]


def _processor_answers(processor: Any) -> Iterator[tuple[str, Any]]:
    """The ids that a processor gives to each question, or the reason why it fails."""
    tokenizer: Any = getattr(processor, "tokenizer", None)
    for key, value in vars(processor).items() if tokenizer is not None else ():
        if key.endswith("_token") and value is not None:
            yield f"its {key}", tokenizer.convert_tokens_to_ids([str(value)])
        elif key.endswith("_token_id") and type(value) is int:
            yield f"its {key}", [value]
    picture = None
    with suppress(ImportError):
        from PIL import Image

        picture = Image.new("RGB", (64, 64))
    chat = [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": "a"}]}]
    questions = {
        "a text": lambda: processor(text="a"),
        "an image": lambda: processor(text=f"{processor.image_token} a", images=picture),
        "a chat with an image": lambda: processor(text=processor.apply_chat_template(chat), images=picture),
    }
    for what, ask in questions.items() if picture else [*questions.items()][:1]:
        try:
            with quietly():
                ids = ask()["input_ids"]  # type: ignore[no-untyped-call]
            answer: Any = [int(at) for at in (ids if isinstance(ids[0], int) else ids[0])]
        except Exception as error:  # each processor has its own errors
            answer = reason_of(error)
        yield what, answer
