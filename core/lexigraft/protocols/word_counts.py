"""How often each word occurs: all that a trainer learns from."""

import math
import numbers
import operator
from array import array
from collections import Counter
from collections.abc import ItemsView, Iterable, Iterator, Mapping
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, Self

import msgspec

from lexigraft.base.arguments import checked
from lexigraft.base.errors import FileError, InvalidTypeError, InvalidValueError, quoted
from lexigraft.base.files import StrPath, is_other_json, read_utf8, write_atomically
from lexigraft.base.kernels import native_module
from lexigraft.base.lazy import cached
from lexigraft.base.parsing import decode_json

_MAX_COUNT = (1 << 63) - 1
_FORMAT = "lexigraft word counts"


class PackedCounts(NamedTuple):
    """Word counts as kernels take them, in no particular order."""

    text: bytes
    """The words in UTF-8, end to end, and then 64 bytes of padding."""
    starts: bytes
    """uint64: where each word starts, and then where the last ends."""
    counts: bytes
    """uint64"""

    def words(self) -> list[str]:
        return [self.text[start:end].decode() for start, end in pairwise(memoryview(self.starts).cast("Q"))]


class _File(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    format: str
    version: int
    dropped_up_to: int
    pipeline: str | None = None
    """Since version 2."""
    counts: msgspec.Raw


class WordCounts(Mapping[str, int]):
    """An immutable mapping from pre-tokenized word to count, which iterates in sorted order.

    >>> dict(WordCounts({"b": 1}) + WordCounts({"a": 2, "b": 1}))
    {'a': 2, 'b': 2}
    """

    dropped_up_to: int
    """0 if every word is here. Otherwise a memory budget dropped words, each seen at most this often."""
    pipeline: str | None = None
    """The stages that cut the words and a digest of how they cut, if `count_words` made these counts."""

    def __init__(self, counts: Mapping[str, int] | None = None, *, dropped_up_to: int = 0) -> None:
        if not isinstance(counts, Mapping | None):
            raise InvalidTypeError(f"counts must map words to numbers, not be {counts!r:.60}")
        for word, count in (counts or {}).items():
            if not isinstance(word, str) or not hasattr(count, "__index__") or not 0 <= count <= _MAX_COUNT:
                raise (InvalidValueError if isinstance(count, int) else InvalidTypeError)(
                    f"word counts map a str to a number from 0 to 2**63 - 1, not {word!r:.60} to {count!r:.60}; "
                    'of a table of texts, pass one column, as in table["text"]'
                )
            if not word.isprintable() and any("\ud800" <= char <= "\udfff" for char in word):
                raise InvalidValueError(f"the word {quoted(word)} has a lone surrogate")
        self._counts = {word: operator.index(n) for word, n in sorted((counts or {}).items()) if word and n}
        self.dropped_up_to = dropped_up_to

    @classmethod
    def from_packed(cls, packed: tuple[bytes, bytes, bytes], *, dropped_up_to: int = 0) -> Self:
        """Distinct, non-empty words laid out as in `packed`. Python strings are made only if asked for."""
        self = cls.__new__(cls)
        self.packed, self.dropped_up_to = PackedCounts(*packed), dropped_up_to
        return self

    @cached
    def packed(self) -> PackedCounts:
        """For kernels: the words in UTF-8 and 64 bytes of padding, then their bounds and their counts as uint64."""
        words = list(map(str.encode, self._counts))
        starts = array("Q", accumulate(map(len, words), initial=0))
        return PackedCounts(
            b"".join([*words, bytes(64)]), starts.tobytes(), array("Q", self._counts.values()).tobytes()
        )

    @cached
    def _counts(self) -> dict[str, int]:
        return dict(sorted(zip(self.packed.words(), memoryview(self.packed.counts).cast("Q"), strict=True)))

    def __getitem__(self, word: str) -> int:
        return self._counts[word]

    def __iter__(self) -> Iterator[str]:
        return iter(self._counts)

    def __len__(self) -> int:
        return len(self.packed.counts) // 8 if "packed" in vars(self) else len(self._counts)

    def items(self) -> ItemsView[str, int]:
        return self._counts.items()

    def __add__(self, other: "WordCounts") -> "WordCounts":
        if not isinstance(other, WordCounts):
            return NotImplemented
        return WordCounts.sum([self, other])

    def __radd__(self, other: object) -> "WordCounts":
        return self if other == 0 else NotImplemented  # so that sum() works

    def __mul__(self, weight: float) -> "WordCounts":
        """Every count times a weight. A fraction is rounded, but never so that a word is lost."""
        if not isinstance(weight, numbers.Real) or not 0 <= weight < math.inf:
            raise InvalidValueError(f"a weight must be a number that is not negative, not {weight!r:.60}")
        counts = {word: max(round(count * weight), 1) for word, count in self.items()} if weight else {}
        weighted = WordCounts(counts, dropped_up_to=math.ceil(self.dropped_up_to * weight))
        weighted.pipeline = self.pipeline
        return weighted

    __rmul__ = __mul__

    def __getstate__(self) -> dict[str, Any]:
        return {"packed": tuple(self.packed), "dropped_up_to": self.dropped_up_to, "pipeline": self.pipeline}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, packed=PackedCounts(*state["packed"]))

    def __repr__(self) -> str:
        dropped = f", words seen up to {self.dropped_up_to} times dropped" if self.dropped_up_to else ""
        return f"WordCounts({len(self)} words{dropped})"

    @checked
    def save(self, path: StrPath) -> None:
        """Write the counts as JSON, atomically. They never take the place of JSON of another kind."""
        if is_other_json(path, _FORMAT):
            raise FileError(f"{path}: it holds no word counts, and would be overwritten; choose another name")
        counts = msgspec.Raw(msgspec.json.encode(self._counts))
        document = _File(
            format=_FORMAT, version=2, dropped_up_to=self.dropped_up_to, pipeline=self.pipeline, counts=counts
        )
        write_atomically(path, msgspec.json.format(msgspec.json.encode(document), indent=1) + b"\n")

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Read what `save` wrote."""
        document = decode_json(read_utf8(path, limit=None), _File, str(path), "")
        if document.format != _FORMAT or document.version not in (1, 2):
            raise FileError(
                f"{path}: this is version {document.version} of {quoted(document.format)}; "
                f"this lexigraft reads versions 1 and 2 of {quoted(_FORMAT)}"
            )
        counts = decode_json(document.counts, dict[str, int], str(path), "counts")
        try:
            loaded = cls(counts, dropped_up_to=document.dropped_up_to)
        except InvalidValueError as error:
            raise FileError(f"{path}: counts: {error}") from None
        loaded.pipeline = document.pipeline
        return loaded

    @staticmethod
    def sum(parts: Iterable["WordCounts"]) -> "WordCounts":
        """The sum of any number of counts, of which only one need be in memory at a time."""
        native = native_module("lexigraft")
        total: Any = native.Counter(native.Cutter([])) if native else Counter()
        dropped_up_to, pipelines = 0, set()
        for part in parts:
            pipelines.add(part.pipeline)
            dropped_up_to += part.dropped_up_to
            if not native:
                total.update(part._counts)
            elif not total.update(*part.packed):
                raise InvalidValueError("the sum of these word counts passes the limit of 2**63 - 1")
        known = sorted(filter(None, pipelines))
        if len({pipeline.rpartition(" ")[2] for pipeline in known}) > 1:
            raise InvalidValueError(f"counts that different pipelines made cannot be added: {' and '.join(known)}")
        summed = WordCounts.from_packed(PackedCounts(*total.drain())) if native else WordCounts(total)
        summed.dropped_up_to, summed.pipeline = dropped_up_to, known[0] if known and None not in pipelines else None
        return summed
