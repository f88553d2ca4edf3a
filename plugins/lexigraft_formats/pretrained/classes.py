"""What transformers keeps in its tokenizer classes and not in files.

The facts are in classes.json, which scripts/generate_tokenizer_classes.py records from transformers itself.
"""

from functools import cache
from pathlib import Path
from typing import Any, Final, TypeAlias

import msgspec

from lexigraft_formats.documents import Json

Choice: TypeAlias = dict[str, bool | None]
"""A value for each of some options. The option "rules" stands for whether the file has a `Precompiled` normalizer."""


class TokenizerClass(msgspec.Struct, frozen=True):
    """The defaults of a class, and what it puts in the place of a file's pipeline."""

    name: str = ""
    known: bool = True
    """False for a class that tokenizes in Python code of its own."""
    like: str | None = None
    """The class of which this one is only another name."""
    roles: dict[str, str] = {}
    flags: dict[str, list[str]] = {}
    """The flags, such as `lstrip`, that it sets on the token of a role that the config gives by its text alone."""
    forced_flags: dict[str, dict[str, bool]] = {}
    """The flags that it sets whatever the folder says: for each role, and under "listed" for other special tokens."""
    tokens: list[str] = []
    """More special tokens, which it adds unless the config lists some or it `always_adds_tokens`."""
    always_adds_tokens: bool = False
    extra_ids: int = 0
    """How many tokens such as `<extra_id_0>` it adds by default."""
    settings: Json = {}
    languages: dict[str, str] = {}
    """The defaults of `src_lang` and `tgt_lang`, which its templates may hold."""
    options: Choice = {}
    """The options that change its pipeline, with their defaults."""
    stages: dict[str, list[tuple[Choice, list[Any]]]] = {}
    """For each stage that it replaces, the steps or the two templates under each choice of options."""
    model: Json = {}
    """The type and the options of the model that it builds from the file's vocabulary."""
    fallback_template: list[str] | None = None
    """Its templates for a folder that has none."""
    frames: bool = False
    """Whether it obeys `add_bos_token` and `add_eos_token` in a folder with no tokenizer.json."""
    renumbers: bool = False
    """Whether it numbers the pieces of a SentencePiece model in its own way."""

    @property
    def is_specific(self) -> bool:
        """Whether transformers has this class, and it is not the one that uses tokenizer.json as it is."""
        return self.name in _table().classes


GENERIC: Final = TokenizerClass("PreTrainedTokenizerFast", frames=True)
"""The class that uses tokenizer.json as it is, in every version of transformers."""


class _Table(msgspec.Struct):
    forced: str
    """The model types for which AutoTokenizer disregards the class that a folder names."""
    model_types: dict[str, str]
    classes: dict[str, msgspec.Raw]


@cache
def _table() -> _Table:
    return msgspec.json.decode(Path(__file__).with_name("classes.json").read_bytes(), type=_Table)


def class_of(name: str | None, model_type: str | None, has_own_code: bool = False) -> TokenizerClass:
    """Find the class that AutoTokenizer takes for a folder. One that is not known has its name and no defaults."""
    table = _table()
    implied = next((owner for owner, types in table.model_types.items() if f" {model_type} " in f" {types} "), None)
    overrules = implied == GENERIC.name or model_type in table.forced.split()
    if name is None or (implied and overrules and not has_own_code):
        name = implied or GENERIC.name
    name = name.removesuffix("Fast")
    if name in ("PreTrainedTokenizer", "TokenizersBackend", "PythonBackend", "BloomTokenizer"):
        return GENERIC
    if name not in table.classes:
        return TokenizerClass(name, known=False, frames=True)
    facts = msgspec.json.decode(table.classes[name], type=TokenizerClass)
    return msgspec.structs.replace(class_of(facts.like, None) if facts.like else facts, name=name)
