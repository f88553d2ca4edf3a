"""A parsed pattern, as a tree whose leaves are sets of characters."""

from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from lexigraft_text.patterns.char_set import CharSet


class Series(NamedTuple):
    """Its items, one after another."""

    items: "tuple[Node, ...]"


class Choice(NamedTuple):
    """The first of its options with which the rest of the pattern matches."""

    options: "tuple[Node, ...]"


class Repeat(NamedTuple):
    body: "Node"
    least: int
    most: int | None
    manner: str = ""
    """Empty for a greedy repeat, "?" for a lazy one and "+" for a possessive one."""


class Look(NamedTuple):
    """A look-ahead or a look-behind. Anchors such as `$` are written with these."""

    body: "Node"
    behind: bool = False
    negated: bool = False


class Atomic(NamedTuple):
    body: "Node"


class Capture(NamedTuple):
    """A group. Groups capture only in a pattern that has a back-reference."""

    body: "Node"
    number: int


class Reference(NamedTuple):
    number: int
    any_case: bool


class SearchStart(NamedTuple):
    r"""The anchor `\G`."""


Node: TypeAlias = CharSet | Series | Choice | Repeat | Look | Atomic | Capture | Reference | SearchStart

# The parser gives these very objects for `(?m).`, `.`, `\A` and `^`, so they can be told from equal ones.
ANY, LINE_FEED = ~CharSet(), CharSet.of("\n")
DOT = ~LINE_FEED
TEXT_START = Look(ANY, behind=True, negated=True)
LINE_START = Choice((TEXT_START, Series((Look(LINE_FEED, behind=True), Look(ANY)))))


def children(node: Node) -> tuple[Node, ...]:
    match node:
        case Series(nodes) | Choice(nodes):
            return nodes
        case Repeat() | Look() | Atomic() | Capture():
            return (node.body,)
    return ()


def walk(node: Node) -> Iterator[Node]:
    """A node and all the nodes below it."""
    nodes = [node]
    while nodes:
        yield (node := nodes.pop())
        if not isinstance(node, CharSet):
            nodes += reversed(children(node))


def contains(node: Node, *kinds: type) -> bool:
    return any(isinstance(part, kinds) for part in walk(node))


def may_be_empty(node: Node) -> bool:
    """False if every match has at least one character."""
    match node:
        case CharSet():
            return False
        case Choice(options):
            return any(map(may_be_empty, options))
        case Look() | Repeat(least=0):
            return True
    return all(map(may_be_empty, children(node)))


def written_size(node: Node) -> int:
    """How many elements a pattern has once the repeats that must match are written out, as `regex` does."""
    if isinstance(node, CharSet):
        return 1
    size = sum(map(written_size, children(node))) or 1
    return size * (node.least + 1) if isinstance(node, Repeat) else size


def as_run(node: Node) -> tuple[CharSet, int] | None:
    """If a pattern only matches from one to n members of a set, greedily: that set and n, which is 0 for no limit."""
    match node:
        case CharSet():
            return node, 1
        case Repeat(CharSet() as members, 1, most, "" | "+"):
            return members, most or 0
    return None
