r"""Where a shortcut in Oniguruma's search changes what a pattern finds.

If a pattern starts with `.*`, Oniguruma tries it only at the start of the search and of each line, since `.*` could
have reached any other start. It overlooks that an assertion before the `.*` may fail there and hold further on, so
`\b.*x` misses the match in " ax". Whether it takes the shortcut depends on its other optimizations.
"""

from lexigraft_text.patterns.char_set import CharSet
from lexigraft_text.patterns.tree import (
    ANY,
    DOT,
    LINE_START,
    TEXT_START,
    Atomic,
    Capture,
    Choice,
    Look,
    Node,
    Repeat,
    SearchStart,
    Series,
    children,
)


def skips_starts(tree: Node) -> bool:
    """Whether Oniguruma may pass over a place where the pattern matches."""
    return (assertions := _before_leading_dots(tree)) is not None and not all(map(_holds_at_first_try, assertions))


def _holds_at_first_try(node: Node) -> bool:
    """Whether an assertion holds only where Oniguruma tries anyway, or turns the shortcut off."""
    if isinstance(node, Look) and node.behind and not node.negated:
        return isinstance(node.body, CharSet) or (
            isinstance(node.body, Series) and any(isinstance(item, CharSet) for item in node.body.items)
        )
    return node is LINE_START or node is TEXT_START or isinstance(node, SearchStart)


def _before_leading_dots(node: Node) -> list[Node] | None:
    """The assertions before the `.*` that every match starts with, or None if there is no such repeat."""
    match node:
        case Repeat(body, _, None, "" | "+") if _is_dot(body):
            return []
        case Repeat(least=0):
            return None
        case Repeat() | Atomic() | Capture():
            return _before_leading_dots(node.body)
        case Choice(options):
            found = [before for option in options if (before := _before_leading_dots(option)) is not None]
            return [item for before in found for item in before] if len(found) == len(options) else None
        case Series(items):
            for at, item in enumerate(items):
                if (before := _before_leading_dots(item)) is not None:
                    return [*items[:at], *before]
                if _takes_text(item):
                    break
    return None


def _is_dot(node: Node) -> bool:
    """Oniguruma makes one repeat of a repeat of a repeat."""
    return node is DOT or node is ANY or (isinstance(node, Repeat) and _is_dot(node.body))


def _takes_text(node: Node) -> bool:
    if isinstance(node, Look) or (isinstance(node, Repeat) and node.most == 0):
        return False
    return isinstance(node, CharSet) or any(map(_takes_text, children(node)))
