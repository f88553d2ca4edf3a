"""Edits: how a rewritten text lines up with its source."""

from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence

from lexigraft.base import limits
from lexigraft.base.errors import InvalidValueError
from lexigraft.protocols.abilities import Aligning, can
from lexigraft.protocols.stages import Edit, Normalizer, Span

_WINDOW = 64


class Rewriter(ABC):
    """A base for normalizers that are defined by their edits."""

    __slots__ = ()

    @abstractmethod
    def edits(self, text: str) -> Iterable[Edit]:
        """What to replace, in order and not overlapping."""

    def normalize(self, text: str) -> str:
        return self.apply(text, text)

    def apply(self, text: str, original: str) -> str:
        """Normalize a text that earlier steps made of `original`, whose size limits how far they may all expand it."""
        return apply_edits(text, self.edits(text), expansion_limit(original)) if text else text


class Alignment:
    """Carries positions between a text and the result of its edits.

    >>> Alignment([(6, 8, "[NUM]")]).source(6, 11)
    (6, 8)
    """

    def __init__(self, edits: Sequence[Edit]) -> None:
        self._edits = edits
        self._starts: list[int] = []  # where each edit's text starts in the result
        shift = 0
        for start, end, replacement in edits:
            self._starts.append(start + shift)
            shift += len(replacement) - (end - start)

    def source(self, start: int, end: int) -> Span:
        """The characters that a span of the result was made from."""
        first, last = bisect_right(self._starts, start) - 1, bisect_left(self._starts, end) - 1
        empty = start == end
        if first >= 0:
            old_start, old_end, replacement = self._edits[first]
            past = start - self._starts[first] - len(replacement)
            start = old_start if past < 0 else old_end + past
        if last >= 0:
            _, old_end, replacement = self._edits[last]
            end = old_end + max(end - self._starts[last] - len(replacement), 0)
        return start, start if empty else end

    def lead(self, lead: int, anchor: str) -> int:
        """How many characters of the result count as the start of the input, given that `lead` did before the edits."""
        if anchor == "output":
            deleted = 0
            for start, end, replacement in self._edits:
                if start != deleted or replacement:
                    break
                deleted, lead = end, end + 1
        result = lead
        for (start, end, replacement), new_start in zip(self._edits, self._starts, strict=True):
            if start >= lead:
                break
            if end > lead and anchor == "end":
                return new_start
            result = new_start + len(replacement) + max(lead - end, 0)
        return result


def expansion_limit(text: str) -> int:
    """How many UTF-8 bytes normalizers may make of a text."""
    size = len(text.encode(errors="surrogatepass"))
    return min(size * limits.MAX_EXPANSION + limits.EXPANSION_SLACK, limits.MAX_REWRITTEN_BYTES)


def expansion_error() -> InvalidValueError:
    return InvalidValueError(
        f"the normalizer or pre-tokenizer makes this text more than {limits.MAX_EXPANSION} times longer, "
        "which is the limit"
    )


def apply_edits(text: str, edits: Iterable[Edit], limit: int) -> str:
    """The edited text; an error as soon as it is longer than `limit` bytes."""
    parts: list[str] = []
    done = inserted = 0
    for start, end, replacement in edits:
        if not done <= start <= end <= len(text):
            raise InvalidValueError(f"a normalizer's edit of characters {start} to {end} is out of order or of range")
        if (inserted := inserted + len(replacement)) > limit:
            raise expansion_error()
        parts += text[done:start], replacement
        done = end
    result = "".join(parts) + text[done:]
    if len(result) > limit // 4 and len(result.encode(errors="surrogatepass")) > limit:
        raise expansion_error()
    return result


def edits_of(step: Normalizer, text: str) -> Iterable[Edit]:
    """A normalizer's own edits or, if it declares none, edits inferred from its result."""
    if can(step, Aligning):
        return step.edits(text)
    result = step.normalize(text)
    if result == text:
        return ()
    alone = {char: step.normalize(char) for char in set(text)}
    if sum(len(alone[char]) for char in text) == len(result) and "".join(map(alone.__getitem__, text)) == result:
        return [(at, at + 1, alone[char]) for at, char in enumerate(text) if alone[char] != char]
    return _differences(text, result)


def _differences(old: str, new: str) -> Iterator[Edit]:
    """Edits that turn `old` into `new`. Comparing a window at a time keeps the time linear."""
    from difflib import SequenceMatcher

    i = j = 0
    while i < len(old) or j < len(new):
        before, after = old[i : i + _WINDOW], new[j : j + _WINDOW]
        if before == after:
            i, j = i + len(before), j + len(after)
            continue
        changes = SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
        if i + _WINDOW < len(old) or j + _WINDOW < len(new):
            # The windows end at arbitrary places, so only their first halves are trusted.
            changes = [change for change in changes if max(change[1], change[3]) < _WINDOW // 2]
        for tag, start, end, new_start, new_end in changes:
            if tag == "replace" and end - start == new_end - new_start:
                yield from ((i + start + k, i + start + k + 1, after[new_start + k]) for k in range(end - start))
            elif tag != "equal":
                yield i + start, i + end, after[new_start:new_end]
        i, j = i + changes[-1][2], j + changes[-1][4]
