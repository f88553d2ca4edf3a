"""Patterns: how they are checked, read from and written to tokenizer.json, and found in a text."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, TypeAlias

import attrs

from lexigraft import InvalidValueError
from lexigraft.plugin import Fields, component, native_module, quoted
from lexigraft_text.aliases import Span

if TYPE_CHECKING:
    from lexigraft_text.patterns._native import Searcher
    from lexigraft_text.patterns.compiled import CompiledPattern


def _check_text(name: str, text: str) -> None:
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise InvalidValueError(f"{name} {quoted(text)} has a lone surrogate at position {error.start}") from None


@component
class Regex:
    r"""A regular expression in Oniguruma's dialect. One that is wrong, or that we cannot run exactly, is refused.

    >>> from lexigraft_text.pre_tokenizers import Split
    >>> Split(Regex(r"\h+"), "removed", invert=True).split("a cab")
    [(0, 1), (2, 5)]
    """

    pattern: str

    def __attrs_post_init__(self) -> None:
        from lexigraft_text.patterns.families import family_of  # a literal pattern does not wait for it

        if not isinstance(self.pattern, str):
            raise InvalidValueError(f"Regex takes a string, not {type(self.pattern).__name__}")
        _check_text("the pattern", self.pattern)
        # Parsing checks the pattern. One from families.py is known to be valid, and has a scanner that needs no tree.
        if family_of(self.pattern) is None:
            from lexigraft_text.patterns.syntax import parse

            tree, parser = parse(self.pattern)
            if parser.references or not parser.is_far_within_limits(tree):
                _ = self.matcher

    @cached_property
    def matcher(self) -> "CompiledPattern":
        from lexigraft_text.patterns.compiled import compile_pattern

        return compile_pattern(self.pattern)


Pattern: TypeAlias = str | Regex


def check_pattern(_component: object, field: "attrs.Attribute[Pattern]", pattern: object) -> None:
    """An attrs validator for a field that holds a pattern."""
    if isinstance(pattern, str):
        _check_text(field.name, pattern)
    elif not isinstance(pattern, Regex):
        kind = f"{type(pattern).__module__}.{type(pattern).__qualname__}".removeprefix("builtins.")
        raise InvalidValueError(f"{field.name} must be a string or a lexigraft_text.Regex, not {kind}")


def read_pattern(fields: Fields, key: str) -> Pattern:
    """The pattern under `key`: `{"String": text}`, `{"Regex": text}`, or a bare string, which is literal."""
    match fields.get(key, str | dict[str, str]):
        case str(literal):
            return literal
        case {"String": str(literal), **others} if not others:
            return literal
        case {"Regex": str(expression), **others} if not others:
            return Regex(expression)
    raise fields.error(f'{key} must have one key, "String" or "Regex"')


def write_pattern(pattern: Pattern) -> dict[str, str]:
    """A pattern as tokenizer.json has it."""
    return {"Regex": pattern.pattern} if isinstance(pattern, Regex) else {"String": pattern}


def find_spans(pattern: Pattern, text: str) -> Iterator[Span]:
    """Find the matches from left to right. A match may be empty, but not at the end of the previous match.

    >>> list(find_spans(Regex("a*"), "baac"))
    [(0, 0), (1, 3), (4, 4)]
    """
    if not text:
        return iter(())
    return iter(pattern.matcher.find(text)) if isinstance(pattern, Regex) else _find_literal(pattern, text)


def native_searcher(pattern: Pattern) -> "Searcher | None":
    """The native twin of `find_spans`, which makes the kernels of `Split` and `Replace`. None without native code."""
    if not native_module("lexigraft_text.patterns"):
        return None
    if isinstance(pattern, str) and pattern:
        from lexigraft_text.patterns._native import Searcher

        return Searcher(pattern)
    from lexigraft_text.patterns.program import searcher_of

    return searcher_of(pattern.pattern if isinstance(pattern, Regex) else "")


def _find_literal(literal: str, text: str) -> Iterator[Span]:
    at = text.find(literal)
    while at >= 0:
        yield at, at + len(literal)
        at = text.find(literal, at + max(len(literal), 1))
