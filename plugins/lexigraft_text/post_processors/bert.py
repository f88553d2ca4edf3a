"""The fixed layouts of BERT and RoBERTa."""

from typing import Any, Self

import attrs

from lexigraft.plugin import Fields, Layout, Lookup, is_flag
from lexigraft_text.post_processors.byte_level import SpaceTrimming
from lexigraft_text.post_processors.fixed_token import FixedToken, as_fixed_token


@attrs.frozen
class _Bracketing:
    """What the two share: a token that opens the input, and one that closes each sequence."""

    sep: FixedToken = attrs.field(converter=as_fixed_token)
    cls: FixedToken = attrs.field(converter=as_fixed_token)

    @property
    def roles(self) -> dict[str, str]:
        return {"cls": self.cls.token, "sep": self.sep.token}

    def rebind(self, lookup: Lookup) -> Self:
        return attrs.evolve(self, sep=self.sep.rebind(lookup), cls=self.cls.rebind(lookup))

    @staticmethod
    def from_fields(fields: Fields) -> "_Bracketing":
        sep, cls = (fields.get(key, str | tuple[str, int]) for key in ("sep", "cls"))
        flags = ["trim_offsets", "add_prefix_space"]
        # The reference tells the two apart by their keys alone, whatever the type says. A config means its type.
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


@attrs.frozen
class BertProcessing(_Bracketing):
    """`cls A sep` and `cls A sep B sep`. Each token is a string, or a string and its id."""

    def arrange(self, layout: Layout, add_special_tokens: bool) -> Layout:
        if not add_special_tokens:
            return layout
        return [
            [*group, self.sep.slot(1)] if at else [self.cls.slot(0), *group, self.sep.slot(0)]
            for at, group in enumerate(layout)
        ]


@attrs.frozen
class RobertaProcessing(_Bracketing, SpaceTrimming):
    """`cls A sep` and `cls A sep sep B sep`, all of type 0. It trims offsets as `ByteLevel` does."""

    trim_offsets: bool = attrs.field(default=True, validator=is_flag)
    add_prefix_space: bool = attrs.field(default=True, validator=is_flag)

    @property
    def roles(self) -> dict[str, str]:
        return super().roles | {"bos": self.cls.token, "eos": self.sep.token}

    def arrange(self, layout: Layout, add_special_tokens: bool) -> Layout:
        layout = [[slot._replace(type_id=0) for slot in group] for group in layout]
        if not add_special_tokens:
            return layout
        return [[(self.sep if at else self.cls).slot(0), *group, self.sep.slot(0)] for at, group in enumerate(layout)]
