"""Which neighbouring words may be joined into a run, as patterns that match between two characters."""

import string
from collections.abc import Collection, Iterable
from itertools import groupby, takewhile

from attrs import evolve

from lexigraft.plugin import abilities
from lexigraft_bpe.encoder import BpeEncoder
from lexigraft_bpe.spelling import absent_bytes

# The characters below this one are few enough to be listed one by one.
_LISTED = 0x2000


def free_joints(space: str, span_lines: bool) -> str:
    """Where a new vocabulary may join words: not at a number, nor at a space that starts a word after other spaces."""
    if span_lines:
        return rf"(?<!\p{{N}})(?!{space}?\p{{N}})(?!(?<=[\s{space}]){space})"
    return rf"(?<![\s{space}\p{{N}}])(?![\r\n]|{space}?\p{{N}})"


def safe_joints(model: BpeEncoder, respelling: abilities.Respelling | None, space: str, span_lines: bool) -> str:
    """For a trained model: only places that none of its merges can cross, so that it encodes a run word by word.

    These are before a space that starts a word, and between ASCII letters and punctuation.
    """
    breaks = "" if span_lines else r"\s"
    before_space = _before_space(model, respelling, space)
    joints = [rf"(?<![{breaks}{space}\p{{N}}{before_space}])(?={space}[^\s{space}\p{{N}}])"]
    if respelling:
        sides = [(string.ascii_letters, string.punctuation)]
        sides += [(string.ascii_letters, "\r\n"), (string.punctuation, "\r\n")] if span_lines else []
        spelt = {char: respelling.normalize(char) for char in string.printable}

        def apart(left: str, right: str) -> bool:
            left, right = spelt[left], spelt[right]
            return left in model.vocab and right in model.vocab and left + right not in model.merges.boundary_counts

        for chars, marks in sides:
            chars = "".join(char for char in chars if spelt[char] in model.vocab)
            if chars and (after := [mark for mark in marks if all(apart(char, mark) for char in chars)]):
                joints.append(f"(?<=[{_members(chars)}])(?=[{_members(after)}])")
            if chars and (before := [mark for mark in marks if all(apart(mark, char) for char in chars)]):
                joints.append(f"(?<=[{_members(before)}])(?=[{_members(chars)}])")
    return f"(?:{'|'.join(joints)})"


def _before_space(model: BpeEncoder, respelling: abilities.Respelling | None, space: str) -> str:
    """The characters that a merge might join to a space after them, as the inside of a regex character class."""
    spelt = respelling.normalize(space) if respelling else space
    ends = {boundary[0] for boundary in model.merges.boundary_counts if boundary[1] == spelt}
    if not ends:
        return ""
    # A character that the model drops lets its neighbours meet.
    if respelling is None:
        spells_all = model.unk_token is not None or (model.byte_fallback and not absent_bytes(model.vocab))
        known = (token for token in model.vocab if len(token) == 1)
        return _members(ends) + ("" if spells_all else f"[^{_members(known)}]")
    lefts = {left for left, right in model.merges if right.startswith(spelt)}
    lefts.update(char for char in respelling.alphabet if char not in model.vocab)
    chars, tails = set(), set()
    for left in lefts:
        data = respelling.to_bytes(left) or b""
        if data and all(0x80 <= byte < 0xC0 for byte in data):  # the end of any number of characters
            tails.add(data)
        elif (last := data[-4:].decode(errors="surrogateescape")[-1:]) and not "\udc80" <= last <= "\udcff":
            chars.add(last)
    if not tails:
        return _members(chars)
    chars.update(char for char in map(chr, range(_LISTED)) if char.encode().endswith(tuple(tails)))
    return _members(chars) + rf"\x{{{_LISTED:X}}}-\x{{10FFFF}}"


def unbuilt_words(model: BpeEncoder, respelling: abilities.Respelling | None) -> list[str]:
    """The texts that are one token only by `ignore_merges`. Inside a run, the merges would make several of them."""
    if not model.ignore_merges:
        return []
    merging = evolve(model, ignore_merges=False, unk_token=None)
    tokens = [token for token, token_id in model.vocab.items() if merging.spell(token) != [token_id]]
    if respelling is None:
        return sorted(tokens)
    spelt = filter(None, map(respelling.to_bytes, tokens))
    return sorted(text for data in spelt if (text := data.decode(errors="ignore")).encode() == data)


def any_prefix(texts: Collection[str]) -> str:
    """A pattern that matches where one of the texts starts. It branches like a trie, so a search is quick."""
    branches = []
    for _, group in groupby(sorted(texts), lambda text: text[:1]):
        members = list(group)
        columns = zip(members[0], members[-1], strict=False)  # sorted texts share what the first and the last do
        shared = "".join(first for first, _ in takewhile(lambda pair: pair[0] == pair[1], columns))
        rest = [text[len(shared) :] for text in members]
        branches.append("".join(map(_escaped, shared)) + (any_prefix(rest) if all(rest) else ""))
    return f"(?:{'|'.join(branches)})"


def _members(chars: Iterable[str]) -> str:
    ranges = []
    for _, group in groupby(enumerate(sorted(set(chars))), lambda entry: ord(entry[1]) - entry[0]):
        first, *others = (_escaped(char) for _, char in group)
        ranges.append(f"{first}-{others[-1]}" if others else first)
    return "".join(ranges)


def _escaped(char: str) -> str:
    return char if char.isascii() and char.isalnum() else rf"\x{{{ord(char):X}}}"
