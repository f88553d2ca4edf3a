"""The post-processor that lays out texts and special tokens by a template."""

from functools import cached_property
from typing import Any, Self

import attrs

from lexigraft import InvalidValueError
from lexigraft.plugin import Fields, component
from lexigraft_text.aliases import Layout, Lookup
from lexigraft_text.post_processors.fixed_token import FixedToken
from lexigraft_text.post_processors.template_parts import SpecialToken, Template, as_special_tokens, as_template


def _as_pair(template: Any) -> Template:
    pieces = as_template("$A $B:1" if template is None else template)
    # A file may leave one out, as the reference allows, but in a string that is a slip which would lose text.
    if isinstance(template, str) and {piece.name for piece in pieces if piece.kind == "Sequence"} != {"A", "B"}:
        raise InvalidValueError("the template for a pair must have both $A and $B")
    return pieces


def _as_single(template: Any) -> Template:
    pieces = as_template("$A" if template is None else template)
    sequences = {piece.name for piece in pieces if piece.kind == "Sequence"}
    if "B" in sequences or (isinstance(template, str) and not sequences):
        raise InvalidValueError("the template for a single text must have $A, and cannot have $B")
    return pieces


def _saved(template: Template) -> list[object]:
    """A template in the form that tokenizer.json gives it."""
    return [{kind: {"id": name, "type_id": type_id}} for kind, name, type_id in template]


@component
class TemplateProcessing:
    """Lays out one text by `single` and two by `pair`. `$A` and `$B` are the texts, and `:1` sets a type id.

    `special_tokens` may give ids, as in `[("[SEP]", 102)]`. A tokenizer looks up those that it does not give.

    >>> TemplateProcessing("[CLS] $A [SEP]", "[CLS] $A [SEP] $B:1 [SEP]:1").roles
    {'cls': '[CLS]', 'sep': '[SEP]'}
    """

    single: Template = attrs.field(default=None, converter=_as_single)
    pair: Template = attrs.field(default=None, converter=_as_pair)
    special_tokens: tuple[SpecialToken, ...] = attrs.field(default=None, converter=as_special_tokens)

    def __reduce__(self) -> tuple[type[Self], tuple[object, ...]]:
        """Pickle the arguments of the constructor as plain values, so that no internal class is named."""
        special_tokens = [
            {"id": name, "ids": [fixed.id for fixed in tokens], "tokens": [fixed.token for fixed in tokens]}
            for name, tokens in self.special_tokens
        ]
        return type(self), (_saved(self.single), _saved(self.pair), special_tokens)

    @cached_property
    def _tokens(self) -> dict[str, tuple[FixedToken, ...]]:
        """The tokens that each name stands for. A name that is not in `special_tokens` stands for itself."""
        used = [piece.name for piece in self.single + self.pair if piece.kind == "SpecialToken"]
        return {name: (FixedToken(name),) for name in used} | dict(self.special_tokens)

    def arrange(self, layout: Layout, add_special_tokens: bool) -> Layout:
        if len(layout) not in (1, 2):
            raise InvalidValueError("a TemplateProcessing cannot follow another that adds tokens; join the two in one")
        groups = []
        for kind, name, type_id in self.single if len(layout) == 1 else self.pair:
            if kind == "Sequence":
                groups.append([slot._replace(type_id=type_id) for slot in layout["AB".index(name)]])
            elif add_special_tokens:
                groups.append([fixed.slot(type_id) for fixed in self._tokens[name]])
        return groups

    @property
    def roles(self) -> dict[str, str]:
        """The roles that can be inferred from where the tokens stand.

        In `x $A y` the tokens may be `cls` and `sep`, or `bos` and `eos`. The template for a pair decides.
        """
        match self._between_sequences(self.single), self._between_sequences(self.pair):
            case [[opener], [closer]], [_, middle, _] if middle == [closer, opener] and opener != closer:
                return {"bos": opener, "eos": closer}
            case [[opener], [closer]], [_, middle, _] if closer in middle:
                return {"cls": opener, "sep": closer}
            case [[opener], []], _:
                return {"bos": opener}
            case [[], [closer]], _:
                return {"eos": closer}
            case [_, [closer]], [_, [], [last]] if last == closer:
                return {"eos": closer}
        return {}

    def _between_sequences(self, template: Template) -> list[list[str]]:
        stretches: list[list[str]] = [[]]
        for kind, name, _ in template:
            if kind == "Sequence":
                stretches.append([])
            else:
                stretches[-1] += [fixed.token for fixed in self._tokens[name]]
        return stretches

    def rebind(self, lookup: Lookup) -> Self:
        tokens = {name: tuple(fixed.rebind(lookup) for fixed in old) for name, old in self._tokens.items()}
        # A name that equals its token is renamed with that token, unless two names would then collide.
        names = {
            name: tokens[name][0].token if [fixed.token for fixed in old] == [name] else name
            for name, old in self._tokens.items()
        }
        if len(set(names.values())) < len(names):
            names = {name: name for name in names}

        def renamed(template: Template) -> Template:
            return tuple(
                piece if piece.kind == "Sequence" else piece._replace(name=names[piece.name]) for piece in template
            )

        special_tokens = [SpecialToken(names[name], tokens[name]) for name in tokens]
        return type(self)(renamed(self.single), renamed(self.pair), special_tokens)

    @classmethod
    def from_fields(cls, fields: Fields) -> Self:
        arguments = {}
        for field in attrs.fields(cls):
            # Only a config may leave a key out: in a file that would quietly change the ids.
            value = fields.get(field.name, Any, None) if fields.strict else fields.get(field.name, Any)
            try:
                arguments[field.name] = field.converter(value)
            except InvalidValueError as error:
                raise fields.error(f"{field.name}: {error}") from None
        return cls(**arguments)

    def to_fields(self) -> dict[str, Any]:
        special_tokens = {
            name: {
                "id": name,
                "ids": [fixed.known_id() for fixed in tokens],
                "tokens": [fixed.token for fixed in tokens],
            }
            for name, tokens in sorted(self._tokens.items())
        }
        return {"single": _saved(self.single), "pair": _saved(self.pair), "special_tokens": special_tokens}
