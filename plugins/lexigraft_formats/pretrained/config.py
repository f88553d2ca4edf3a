"""Reading tokenizer_config.json, and the files that older and newer versions of transformers put beside it."""

import json
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Final

import attrs
import msgspec

from lexigraft import AddedToken, FileError, InvalidValueError
from lexigraft.plugin import decode_json, limits, read_text
from lexigraft_formats.documents import Json
from lexigraft_formats.pretrained.classes import TokenizerClass, class_of

ROLES: Final = ("bos", "eos", "unk", "sep", "pad", "cls", "mask")
TOKEN_GROUPS: Final = ("additional_special_tokens", "extra_special_tokens", "model_specific_special_tokens")
DERIVED_KEY: Final = "lexigraft_derived"
"""The values that a save worked out from the pipeline. They are no settings, unless someone has edited them since."""
CLASS_KEY: Final = "tokenizer_class"
CONFIG_FILE: Final = "tokenizer_config.json"
LEGACY_FILES: Final = ("special_tokens_map.json", "added_tokens.json")
MODEL_FILES: Final = (
    "tokenizer.model",
    "spiece.model",
    "sentencepiece.bpe.model",
    "sentencepiece.model",
    "spm.model",
    "tiktoken.model",
)
VOCABULARY_FILES: Final = ("vocab.txt", "vocab.json", "merges.txt", *MODEL_FILES, "source.spm", "tekken.json")
PROMPTS_FILE: Final = "config_sentence_transformers.json"
TEMPLATE_FILE: Final = "chat_template.jinja"
TEMPLATE_FOLDER: Final = "additional_chat_templates"

# These say where the source's files were, which code read them, or what tokenizer.json says better.
_NOT_CARRIED = {
    *("tokenizer_class", "slow_tokenizer_class", "auto_map", "backend", "init_inputs", "from_slow", "use_fast"),
    *("name_or_path", "is_local", "local_files_only", "files_loaded", "fast_tokenizer_files", "_commit_hash"),
    *("added_tokens_decoder", "add_bos_token", "add_eos_token", "fix_mistral_regex", "max_len", DERIVED_KEY),
    *(f"{role}_token" for role in ROLES),
}


class _Token(msgspec.Struct):
    content: str
    single_word: bool = False
    lstrip: bool = False
    rstrip: bool = False
    normalized: bool | None = None
    special: bool = False


@attrs.frozen
class Config:
    """All that a folder says about its tokenizer, apart from the vocabulary and the pipeline."""

    path: Path
    values: Json
    """The keys of tokenizer_config.json, after the other files have had their say."""
    tokenizer_class: TokenizerClass

    @classmethod
    def read(cls, folder: Path) -> "Config":
        values = read_object(folder / CONFIG_FILE)
        if "added_tokens_decoder" not in values:  # transformers reads the older files only then
            values |= read_object(folder / LEGACY_FILES[0])
        if templates := _read_templates(folder):
            values["chat_template"] = templates
        model = read_object(folder / "config.json")
        if prompts := _prompts(model, read_object(folder / PROMPTS_FILE)):
            values["model_prompts"] = prompts  # so that a change of the vocabulary can leave their tokens alone
        name = values.get("tokenizer_class") or model.get("tokenizer_class")
        tokenizer_class = class_of(name and str(name), str(model.get("model_type")), "auto_map" in values)
        return cls(folder / CONFIG_FILE, values, tokenizer_class)

    def get(self, key: str, kind: object, default: object = None) -> Any:
        """Return a key's value, checked against a type; the default also stands for null."""
        if self.values.get(key) is None:
            return default
        return decode_json(msgspec.json.encode(self.values[key]), kind, str(self.path), key)

    def roles(self) -> dict[str, AddedToken | None]:
        """Return the roles that the config declares. None declares that there is no such token."""
        given = {role: self.get(key, str | _Token) for role in ROLES if (key := f"{role}_token") in self.values}
        return {role: self._token(value, special=True) if value else None for role, value in given.items()}

    def role_token(self, role: str) -> str | None:
        """Return the text of the token for a role, by the config or else by its class."""
        declared = self.roles()
        if role not in declared:
            return self.tokenizer_class.roles.get(role)
        return token.content if (token := declared[role]) else None

    def other_special_tokens(self) -> list[AddedToken]:
        """Return the special tokens without a role: those under keys such as `image_token`, and listed ones."""
        found = [self.get(key, str | _Token) for key in self._token_names()]
        for key in TOKEN_GROUPS:
            group = self.get(key, list[str | _Token] | dict[str, str | _Token], ())
            found += group.values() if isinstance(group, dict) else group
        return [self._token(value, special=True) for value in found if value]

    def numbered_tokens(self, settled: Collection[int]) -> dict[int, AddedToken]:
        """Return the added tokens whose ids are given. added_tokens.json has no say on the `settled` ids."""
        if "added_tokens_decoder" in self.values:
            entries = self.get("added_tokens_decoder", dict[int, _Token], {})
            return {token_id: self._token(entry) for token_id, entry in entries.items() if entry.content}
        path = self.path.with_name(LEGACY_FILES[1])
        if not path.is_file():
            return {}
        special = self.special_names()
        ids: dict[str, int] = decode_json(read_text(path).encode(), dict[str, int], str(path), "")
        return {
            at: self._token(text, special=text in special) for text, at in ids.items() if text and at not in settled
        }

    def class_tokens(self) -> list[AddedToken]:
        """Return the special tokens that the class adds of its own accord, apart from those with a role."""
        known = self.tokenizer_class
        count = self.get("extra_ids", Annotated[int, msgspec.Meta(ge=0, le=limits.MAX_ID)], known.extra_ids)
        listed = any(self.values.get(key) is not None for key in TOKEN_GROUPS[:2])
        tokens = [] if listed and not known.always_adds_tokens else known.tokens
        sentinels = [f"<extra_id_{number}>" for number in range(count if known.extra_ids else 0)]
        return [self._token(token, special=True) for token in (*tokens, *sentinels)]

    def special_names(self) -> set[str]:
        """Return the text of every token that the config or, failing that, its class calls special."""
        declared = self.roles()
        defaults = {token for role, token in self.tokenizer_class.roles.items() if role not in declared}
        return defaults | {token.content for token in (*declared.values(), *self.other_special_tokens()) if token}

    def settings(self) -> Json:
        """Return what travels with the tokenizer. Tokens are named by their text, so their ids may change."""
        kept = {key: value for key, value in self.values.items() if key not in _NOT_CARRIED and key[-5:] != "_file"}
        derived = self.get(DERIVED_KEY, dict[str, Any], {}).items()
        kept = {key: value for key, value in kept.items() if (key, value) not in derived}
        if "max_len" in self.values:
            kept.setdefault("model_max_length", self.values["max_len"])
        for key in self._token_names():
            kept[key] = _content(kept[key])
        for key in TOKEN_GROUPS:
            if isinstance(group := kept.get(key), list):
                kept[key] = [_content(value) for value in group]
            elif isinstance(group, dict):
                kept[key] = {name: _content(value) for name, value in group.items()}
        if self.tokenizer_class.is_specific:
            kept[CLASS_KEY] = self.tokenizer_class.name
        return self.tokenizer_class.settings | kept

    def _token_names(self) -> list[str]:
        names = [key for key in self.values if key.endswith("_token") and key not in _NOT_CARRIED]
        return [key for key in names if isinstance(self.values[key], str | dict)]

    def _token(self, value: str | _Token, special: bool = False) -> AddedToken:
        fields = msgspec.structs.asdict(_Token(value) if isinstance(value, str) else value)
        fields["special"] |= special
        if fields["normalized"] is None:
            fields["normalized"] = not fields["special"]
        try:
            return AddedToken(**fields)
        except InvalidValueError as error:
            raise FileError(f"{self.path}: {error}") from None


def _prompts(model: Json, sentence_encoder: Json) -> list[str]:
    """Return the texts that a model's own configs put before its input, such as T5's "summarize: "."""
    tasks, named = model.get("task_specific_params"), sentence_encoder.get("prompts")
    tables = [model, *(tasks.values() if isinstance(tasks, dict) else ())]
    found = [table.get("prefix") for table in tables if isinstance(table, dict)]
    found += named.values() if isinstance(named, dict) else ()
    return sorted({prompt for prompt in found if prompt and isinstance(prompt, str)})


def read_object(path: Path) -> Json:
    """Return the JSON object in a file, or an empty one if there is no such file."""
    if not path.is_file():
        return {}
    data = read_text(path).encode()
    try:
        values: Json = decode_json(data, dict[str, Any], str(path), "")
    except FileError:
        # Python's json module, with which transformers writes these files, also knows Infinity and NaN.
        with suppress(ValueError, RecursionError):
            if (b"Infinity" in data or b"NaN" in data) and isinstance(values := json.loads(data), dict):
                return values
        raise
    return values


def template_files(folder: Path) -> dict[str, Path]:
    """Return the chat templates that have files, by name. If there is any, transformers disregards the key."""
    named = {path.stem: path for path in sorted((folder / TEMPLATE_FOLDER).glob("*.jinja"))}
    return {name: path for name, path in ({"default": folder / TEMPLATE_FILE} | named).items() if path.is_file()}


def _read_templates(folder: Path) -> str | list[Json]:
    files = template_files(folder)
    texts = {name: read_text(path).replace("\r\n", "\n").replace("\r", "\n") for name, path in files.items()}
    return texts["default"] if list(texts) == ["default"] else [{"name": n, "template": texts[n]} for n in texts]


def _content(value: Any) -> Any:
    return value.get("content") if isinstance(value, dict) else value
