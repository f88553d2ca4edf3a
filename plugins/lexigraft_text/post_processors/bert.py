"""The fixed layouts of BERT and RoBERTa."""

from typing import Any, Self

import attrs

from lexigraft.plugin import Fields, component, must_be
from lexigraft_text.aliases import Layout, Lookup
from lexigraft_text.post_processors.byte_level import SpaceTrimming
from lexigraft_text.post_processors.fixed_token import FixedToken, as_fixed_token


@component
class _ClsAndSep:
    """A base for post-processors that put a `cls` token before the input and a `sep` token after each text."""

    sep: FixedToken = attrs.field(converter=as_fixed_token)
    cls: FixedToken = attrs.field(converter=as_fixed_token)

    def __reduce__(self) -> tuple[type[Self], tuple[object, ...]]:
        """Pickle the arguments of the constructor as plain values, so that no internal class is named."""
        sep, cls, *flags = attrs.astuple(self, recurse=False)
        return type(self), (tuple(sep), tuple(cls), *flags)

    @property
    def roles(self) -> dict[str, str]:
        return {"cls": self.cls.token, "sep": self.sep.token}

    def rebind(self, lookup: Lookup) -> Self:
        return attrs.evolve(self, sep=self.sep.rebind(lookup), cls=self.cls.rebind(lookup))

    @staticmethod
    def from_fields(fields: Fields) -> "_ClsAndSep":
        sep, cls = (fields.get(key, str | tuple[str, int]) for key in ("sep", "cls"))
        flags = ["trim_offsets", "add_prefix_space"]
        # In a file, `tokenizers` tells the two classes apart by their keys alone. In a config, the type decides.
        if fields.strict:
            is_roberta = fields.get("type", str, "") == "RobertaProcessing"
        else:
            is_roberta = all(flag in fields for flag in flags)
        if is_roberta:
            return RobertaProcessing(sep, cls, *(fields.get(flag, bool, True) for flag in flags))
        return BertProcessing(sep, cls)

    def to_fields(self) -> dict[str, Any]:
        tokens = {"sep": [self.sep.token, self.sep.known_id()], "cls": [self.cls.token, self.cls.known_id()]}
        return attrs.asdict(self, recurse=False) | tokens


@component
class BertProcessing(_ClsAndSep):
    """Lays out one text as `cls A sep`, and a pair as `cls A sep B sep`.

    Each of the two tokens is given as a string, or as a string and its id.
    """

    def arrange(self, layout: Layout, add_special_tokens: bool) -> Layout:
        if not add_special_tokens:
            return layout
        return [
            [*group, self.sep.slot(1)] if at else [self.cls.slot(0), *group, self.sep.slot(0)]
            for at, group in enumerate(layout)
        ]


@component
class RobertaProcessing(_ClsAndSep, SpaceTrimming):
    """Lays out one text as `cls A sep`, and a pair as `cls A sep sep B sep`.

    Every token has the type id 0. Offsets are trimmed as by `ByteLevel`.
    """

    trim_offsets: bool = attrs.field(default=True, validator=must_be(bool))
    add_prefix_space: bool = attrs.field(default=True, validator=must_be(bool))

    @property
    def roles(self) -> dict[str, str]:
        return super().roles | {"bos": self.cls.token, "eos": self.sep.token}

    def arrange(self, layout: Layout, add_special_tokens: bool) -> Layout:
        layout = [[slot._replace(type_id=0) for slot in group] for group in layout]
        if not add_special_tokens:
            return layout
        return [[(self.sep if at else self.cls).slot(0), *group, self.sep.slot(0)] for at, group in enumerate(layout)]
