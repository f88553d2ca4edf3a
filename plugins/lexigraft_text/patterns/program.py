"""Compiling a pattern's tree to the instructions that the native searcher runs. native/program.hpp describes them."""

from collections.abc import Sequence
from enum import IntEnum
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from lexigraft_text import unicode
from lexigraft_text.patterns import _native
from lexigraft_text.patterns.char_set import CharSet
from lexigraft_text.patterns.properties import case_pairs
from lexigraft_text.patterns.syntax import parse
from lexigraft_text.patterns.tree import (
    Atomic,
    Capture,
    Choice,
    Look,
    Node,
    Reference,
    Repeat,
    SearchStart,
    Series,
    children,
    contains,
    may_be_empty,
    walk,
)

Op = IntEnum(
    "Op", "MATCH CHAR PEEK FORK LOOK ATOMIC SAVE COPY RESET COUNT BELOW MOVED REFER SEARCH_START DEFER", start=0
)
_BACKWARD, _NEGATED, _ANY_CASE, _FAILS_ALIKE, _SUCCEEDS_ALIKE = 1, 2, 4, 8, 16

# A counted repeat is written out if that takes few instructions and the program is still short. Otherwise it counts in
# a register, which the automaton cannot do.
_LONGEST_REPEAT, _LONGEST_PROGRAM = 2000, 100_000
_FEW_OPTIONS, _DEEPEST_TRIE = 8, 24
_MATCH = 0  # the place of the instruction that ends the pattern, and each look-around and atomic group in it


class Instruction(NamedTuple):
    op: int
    then: int = _MATCH
    other: int = _MATCH
    operand: int = 0
    limit: int = 0
    flags: int = 0


class Compiler:
    """Compiles from the end of a pattern to its start, so the place of what follows a node is always known.

    In each method `then` is that place, `flags` say in which direction text is read and what the backtracker may
    remember, and the result is the place of the node's first instruction.
    """

    def __init__(self, tree: Node) -> None:
        self.code = [Instruction(Op.MATCH)]
        self.sets: dict[CharSet, int] = {}
        # Group n has three registers, from 3 n on: its start, its end, and where it was last opened.
        self.registers = 3 * (1 + max((node.number for node in walk(tree) if isinstance(node, Capture)), default=0))
        self._trie_depth = 0
        self.entry = self._node(tree, _MATCH, _memory_for(tree) & _FAILS_ALIKE)

    def _add(
        self, op: Op, then: int = _MATCH, other: int = _MATCH, operand: int = 0, *, limit: int = 0, flags: int = 0
    ) -> int:
        self.code.append(Instruction(int(op), then, other, operand, limit, flags))
        return len(self.code) - 1

    def _test(self, op: Op, members: CharSet, then: int, flags: int) -> int:
        return self._add(op, then, operand=self.sets.setdefault(members, len(self.sets)), flags=flags)

    def _node(self, node: Node, then: int, flags: int) -> int:
        match node:
            case CharSet():
                return self._test(Op.CHAR, node, then, flags)
            case Series(items):
                for item in items if flags & _BACKWARD else reversed(items):
                    then = self._node(item, then, flags)
                return then
            case Choice(options):
                return self._choice(options, then, flags)
            case Repeat():
                return self._repeat(node, then, flags)
            case Look(CharSet() as members, behind, negated):
                return self._test(Op.PEEK, members, then, _BACKWARD * behind | _NEGATED * negated)
            case Look(body, behind, negated):
                inner = self._node(body, _MATCH, _BACKWARD * behind | _memory_for(body))
                return self._add(Op.LOOK, then, inner, flags=_BACKWARD * behind | _NEGATED * negated)
            case Atomic(Repeat(CharSet(), manner="") as run):
                return self._repeat(run._replace(manner="+"), then, flags)
            case Atomic(body):
                return self._atomic(body, then, flags)
            case Capture(body, number):
                start, end, opened = range(3 * number, 3 * number + 3)
                near, far = (end, start) if flags & _BACKWARD else (start, end)
                close = self._add(Op.COPY, self._add(Op.SAVE, then, operand=far), operand=near, limit=opened)
                return self._add(Op.SAVE, self._node(body, close, flags), operand=opened)
            case Reference(number, any_case):
                return self._add(Op.REFER, then, operand=3 * number, flags=flags | _ANY_CASE * any_case)
            case SearchStart():
                return self._add(Op.SEARCH_START, then)

    def _first_of(self, places: list[int], flags: int) -> int:
        first = places[-1]
        for place in reversed(places[:-1]):
            first = self._add(Op.FORK, place, first, flags=flags)
        return first

    def _choice(self, options: Sequence[Node], then: int, flags: int) -> int:
        """A long list of words becomes a trie, so that a search does not try each word at each position."""
        if len(options) <= _FEW_OPTIONS or self._trie_depth == _DEEPEST_TRIE or flags & _BACKWARD:
            return self._first_of([self._node(option, then, flags) for option in options], flags)
        places = []
        self._trie_depth += 1
        for are_words, neighbours in groupby(options, lambda option: _first_character(option) is not None):
            if not are_words:
                places += [self._node(option, then, flags) for option in neighbours]
                continue
            # Options that start with different characters never compete, so their order does not matter.
            rests: dict[CharSet, list[Node]] = {}
            for option in neighbours:
                rests.setdefault(_first_character(option) or CharSet(), []).append(Series(children(option)[1:]))
            branches = [(first, self._choice(rest, then, flags)) for first, rest in rests.items()]
            places.append(self._dispatch(branches, flags))
        self._trie_depth -= 1
        return self._first_of(places, flags)

    def _dispatch(self, branches: list[tuple[CharSet, int]], flags: int) -> int:
        """Take one of many characters and go to its place, by halving the list."""
        if len(branches) <= _FEW_OPTIONS:
            return self._first_of([self._test(Op.CHAR, first, place, flags) for first, place in branches], flags)
        places = []
        for half in (branches[::2], branches[1::2]):
            firsts = CharSet.merged(first.ranges[0] for first, _ in half)
            places.append(self._test(Op.PEEK, firsts, self._dispatch(half, flags), flags))
        return self._first_of(places, flags)

    def _atomic(self, body: Node, then: int, flags: int) -> int:
        if then == _MATCH or not any(map(_has_alternatives, walk(body))):
            return self._node(body, then, flags)  # nothing can backtrack into it
        return self._add(Op.ATOMIC, then, self._node(body, _MATCH, flags & ~_SUCCEEDS_ALIKE))

    def _fork(self, repeat: Repeat, again: int, leave: int, flags: int) -> Instruction:
        first, second = (leave, again) if repeat.manner == "?" else (again, leave)
        return Instruction(int(Op.FORK), first, second, flags=flags)

    def _repeat(self, repeat: Repeat, then: int, flags: int) -> int:
        body, least, most, manner = repeat
        is_long = _written_out(repeat) > _LONGEST_REPEAT or len(self.code) > _LONGEST_PROGRAM
        counts = (is_long and (most or least) > 1) or (may_be_empty(body) and (most is None or most - least > 1))
        leave = then
        if manner == "+":
            if counts or not isinstance(body, CharSet):
                return self._atomic(repeat._replace(manner=""), then, flags)
            # A possessive run stops early only where it cannot go on, and the automaton can test that.
            leave = self._test(Op.PEEK, body, then, flags | _NEGATED)
        if counts:
            return self._counted(repeat, then, flags)
        if most is None:
            loop = self._add(Op.FORK)
            again = self._node(body, loop, flags)
            self.code[loop] = self._fork(repeat, again, leave, flags)
            then, least = (again, least - 1) if least else (loop, 0)
        else:
            for _ in range(most - least):
                self.code.append(self._fork(repeat, self._node(body, then, flags), leave, flags))
                then = len(self.code) - 1
        for _ in range(least):
            then = self._node(body, then, flags)
        return then

    def _counted(self, repeat: Repeat, then: int, flags: int) -> int:
        """A loop that counts its rounds in a register, and ends after an optional round that matched nothing."""
        count, began = self.registers, self.registers + 1
        self.registers += 2
        flags &= _BACKWARD  # inside the loop, what follows a place depends on the registers too
        loop = self._add(Op.BELOW)
        again = self._add(Op.COUNT, self._node(repeat.body, loop, flags), operand=count)
        self.code.append(self._fork(repeat, self._add(Op.SAVE, again, operand=began), then, flags))
        optional = len(self.code) - 1
        if repeat.most is not None:
            optional = self._add(Op.BELOW, optional, then, count, limit=repeat.most)
        # `regex` goes on after an empty round if that changed a group. The kernel leaves that case to it.
        after_empty = self._add(Op.DEFER) if contains(repeat.body, Capture) else then
        optional = self._add(Op.MOVED, optional, after_empty, began)
        self.code[loop] = Instruction(int(Op.BELOW), again, optional, count, repeat.least)
        return self._add(Op.RESET, loop, operand=count)


def _first_character(node: Node) -> CharSet | None:
    """The set of the one character that a node starts with, if it is a character or a series that starts with one."""
    first = node.items[0] if isinstance(node, Series) and node.items else node
    is_single = isinstance(first, CharSet) and len(first.ranges) == 1 and first.ranges[0][0] == first.ranges[0][1]
    return first if isinstance(first, CharSet) and is_single else None


def _memory_for(body: Node) -> int:
    """Which outcomes of the forks in a pattern, or in a look-around, depend only on the position in the text."""
    if contains(body, Reference, SearchStart):
        return 0
    return _FAILS_ALIKE if contains(body, Capture) else _FAILS_ALIKE | _SUCCEEDS_ALIKE


def _has_alternatives(node: Node) -> bool:
    return isinstance(node, Choice) or (isinstance(node, Repeat) and node.least != node.most)


def _written_out(node: Node) -> int:
    """About how many instructions a node takes if no repeat in it uses a register."""
    size = 1 + sum(map(_written_out, children(node)))
    return size * max(node.most or node.least, 1) if isinstance(node, Repeat) else size


@lru_cache(maxsize=32)
def searcher_of(pattern: str) -> _native.Searcher:
    tree, _ = parse(pattern)
    compiler = Compiler(tree)
    sets = [members.ranges for members in compiler.sets]
    spaces = unicode.ranges("onig_space")
    pairs = case_pairs() if any(isinstance(node, Reference) and node.any_case for node in walk(tree)) else []
    return _native.Searcher(compiler.code, compiler.entry, compiler.registers, sets, pairs, may_be_empty(tree), spaces)
