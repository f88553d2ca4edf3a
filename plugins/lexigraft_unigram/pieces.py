"""The pieces of a model with their scores, and their part of tokenizer.json."""

import math
from array import array
from collections.abc import Container, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import compress, count
from operator import ne
from typing import Any, Self

import msgspec
from attrs import field

from lexigraft import FileError, InvalidValueError
from lexigraft.plugin import Fields, Vocab, component, native_module, quoted
from lexigraft_unigram.scores import exact_number, score_value

_Row = tuple[str, int, bytes, float]
UNKNOWN_PENALTY = 10.0
_MAX_GAPS = 1 << 20


@component
class Pieces:
    """One score for each row of a vocabulary. Of a repeated piece, the last row is the one that encodes."""

    vocab: Vocab
    written: bytes = field(repr=False)
    """The scores as JSON numbers, with a space after each."""
    packed: bytes = field(eq=False, repr=False)
    """The `score_value` of each, as doubles. Only `exact` can leave another value here."""

    @classmethod
    def read(cls, fields: Fields) -> Self:
        """Read the array under the key "vocab"."""
        try:
            if native_module("lexigraft_unigram"):
                from lexigraft_unigram import _native

                if columns := _native.read_pieces(fields.raw("vocab")):
                    text, starts, written, packed = columns
                    return cls(Vocab.from_packed(text, starts), written, packed)
            rows = []
            for at, (piece, score) in enumerate(fields.get("vocab", list[tuple[str, msgspec.Raw]])):
                number = bytes(score).decode(errors="replace")
                if not (number[-1].isdigit() and math.isfinite(value := score_value(number))):
                    raise fields.error(f"vocab[{at}] gives {quoted(piece)} the score {number:.40}, not a finite number")
                rows.append((piece, at, number.encode(), value))
            return cls.from_rows(rows)
        except InvalidValueError as error:
            raise error if isinstance(error, FileError) else fields.error(f"vocab: {error}") from None

    @classmethod
    def from_rows(cls, rows: Sequence[_Row]) -> Self:
        tokens, ids, numbers, values = zip(*rows, strict=True) if rows else ((),) * 4
        return cls(Vocab.from_rows(tokens, ids), b" ".join([*numbers, b""]), array("d", values).tobytes())

    def _rows(self) -> Iterable[_Row]:
        return zip(*self.vocab.rows(), self.written.split(), self.values, strict=True)

    @property
    def values(self) -> Sequence[float]:
        """The score of each row."""
        return memoryview(self.packed).cast("d")

    @cached_property
    def scores(self) -> dict[str, float]:
        """The score of each piece that text can match."""
        return {piece: value for piece, value in zip(self.vocab.rows()[0], self.values, strict=True) if piece}

    @cached_property
    def lowest(self) -> float:
        return min(self.values, default=0.0)

    @property
    def unknown_score(self) -> float:
        """The score of a character that is not a piece."""
        return self.lowest - UNKNOWN_PENALTY

    def scores_within(self, alphabet: Iterable[str]) -> dict[str, float]:
        """The scores of these characters, known or not, and of every piece that consists only of them."""
        scores = dict.fromkeys(alphabet, self.unknown_score)
        spells = frozenset(scores).issuperset
        return scores | {piece: score for piece, score in self.scores.items() if spells(piece)}

    def entries(self) -> list[tuple[str, float]]:
        """Each piece with its score as written, in order of id."""
        return [(piece, float(number)) for piece, _, number, _ in self._rows()]

    def exact(self) -> Self:
        """Return these pieces with the nearest float for each score, in digits that `score_value` reads so too."""
        numbers = self.written.split()
        values = array("d", map(float, numbers))
        if not (missed := list(compress(count(), map(ne, values, self.values)))):
            return self
        for at in missed:
            numbers[at] = exact_number(values[at]) or numbers[at]
        return type(self)(self.vocab, b" ".join([*numbers, b""]), values.tobytes())

    def to_json(self) -> list[tuple[str, float | msgspec.Raw]]:
        """The array for a file, in which an entry's place is its id. An id that is not in use gets an empty piece."""
        if self.gaps > _MAX_GAPS or (self.gaps and "" in self.vocab):
            raise InvalidValueError(
                f"a Unigram file lists its pieces by id, and cannot skip the {self.gaps} ids that no token has here; "
                "fill the gaps, as extend(..., reuse_ids=True) does, or avoid them: prune without keep_ids, and pin "
                "no token past the end"
            )
        gap = "", msgspec.Raw(self._lowest_number() if self.gaps else b"0")
        entries: list[tuple[str, float | msgspec.Raw]] = []
        for piece, piece_id, number, value in self._rows():
            entries += [gap] * (piece_id - len(entries))
            shortest = repr(score := float(number))
            reads_back = shortest.encode() == number or score_value(shortest) == value
            entries.append((piece, score if reads_back else msgspec.Raw(number)))
        return entries

    @property
    def gaps(self) -> int:
        """How many ids below the largest have no piece."""
        return self.vocab.id_limit - self.vocab.row_count

    def without_gaps(self) -> Self:
        """Return these pieces without the empty ones that `to_json` wrote for unused ids."""
        return self.from_rows([row for row in self._rows() if row[0]])

    def _lowest_number(self) -> bytes:
        return self.written.split()[list(self.values).index(self.lowest)] if self.written else b"0.0"

    def renumbered(self, ids: Mapping[str, int]) -> Self:
        """Return exactly the tokens of `ids`, under those ids. A token that is new gets the lowest score."""
        ids = dict(ids.items())
        taken = set(ids.values())
        if len(taken) < len(ids):
            raise InvalidValueError("two pieces of a Unigram model cannot share an id")
        known, rows = self.vocab.as_dict(), []
        for piece, piece_id, number, value in self._rows():
            if piece in ids and known[piece] == piece_id:
                rows.append((piece, ids[piece], number, value))
            elif piece_id < ids.get(piece, 0) and piece_id not in taken:  # the earlier row of a repeated piece
                rows.append((piece, piece_id, number, value))
        if new := [piece for piece in ids if piece not in known]:
            number = self._lowest_number()
            rows += [(piece, ids[piece], number, self.lowest) for piece in new]
        return self.from_rows(sorted(rows, key=_id_of))

    def raised(self, tokens: Container[str | None]) -> Self:
        """Return these pieces, with none of `tokens` scored below all the others."""
        rows = list(self._rows())
        floor = min((row for row in rows if row[0] not in tokens), key=lambda row: row[3], default=None)
        return self.from_rows([(*row[:2], *floor[2:]) if floor and row[3] < floor[3] else row for row in rows])

    def renamed(self, names: Mapping[str, str]) -> Self:
        tokens, ids = self.vocab.rows()
        return type(self)(
            Vocab.from_rows([names.get(token, token) for token in tokens], ids), self.written, self.packed
        )

    def plus(self, entries: Iterable[tuple[str, float]], ids: Iterable[int]) -> Self:
        """Return these pieces and the new `entries`, which take their ids from `ids` in order."""
        return self.from_rows(sorted([*self._rows(), *map(_row, ids, entries)], key=_id_of))


def _id_of(row: _Row) -> int:
    return row[1]


def _row(at: int, entry: Any) -> _Row:
    try:
        piece, score = entry
        if isinstance(piece, str) and not isinstance(score, bool) and math.isfinite(score):
            number = repr(float(score))
            if math.isfinite(value := score_value(number)):
                return piece, at, number.encode(), value
    except (TypeError, ValueError, OverflowError):
        pass
    raise InvalidValueError(f"vocab[{at}] must be a pair of a str and a finite number, not {entry!r:.80}")


def as_pieces(entries: Pieces | Iterable[tuple[str, float]] | None) -> Pieces:
    """An attrs converter that takes pairs of a piece and its score, and numbers them in order."""
    if entries is None or isinstance(entries, Pieces):
        return entries or UNTRAINED
    if isinstance(entries, str | bytes | Mapping) or not isinstance(entries, Iterable):
        raise InvalidValueError(f"vocab must be a list of (piece, score) pairs, not a {type(entries).__name__}")
    return Pieces.from_rows([_row(at, entry) for at, entry in enumerate(entries)])


UNTRAINED: Pieces = as_pieces([("<unk>", 0.0)])
