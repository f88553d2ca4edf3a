"""Finding the rows of a model's embeddings that training never met, from the weights alone.

A row that is only read gets no gradient unless its token occurs. It keeps its random start, or weight decay takes it
to zero. A row that also gives a logit is pushed away from every text, in step with the rows of all other tokens that
never occur. So untrained rows lie in a small ball, in which they differ by nothing but noise.

The ball is looked for among the rows that are likely to be in it: those of no token, of reserved tokens and of bytes
that text seldom or never has. Every row is then measured against it, in units of a usual row's distance from it.
"""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lexigraft_transformers.correspondence import Vocabulary
from lexigraft_transformers.grafting.initializers import Side
from lexigraft_transformers.grafting.rows import BLOCK_ROWS, as_floats
from lexigraft_transformers.grafting.tables import Shapes, Table

_PLACEHOLDER: Final = re.compile(r"<.{3,}>|\[.{3,}\]")
_LEAST_WIDTH: Final = 8  # with fewer numbers in a row, rows are close by chance
_SAMPLE: Final = 512
_MANY: Final = 8
_BLANK: Final = 0.01
"""Rows that differ by less than this are one row to the model."""
_NEAR_ZERO: Final = 0.05
_NEAR: Final = 0.25
"""A row this near to the ball has been met a few times at most."""
_TIGHT: Final = 0.35
"""No common word comes this near. A wider ball counts only if there is a gap around it."""
_LOOSEST: Final = 0.6


class Untrained(NamedTuple):
    """The untrained rows of one table."""

    distances: dict[int, float]
    """How far each is from a row that was surely never trained, by its id. It may have been met a few times."""
    untouched: set[int]
    """Those that show no trace of training."""
    blank: set[int]
    """Those that are zero, or the same as the row of another token."""


def embedding_tables(tables: Sequence[Table], shapes: Shapes) -> dict[Side, Table]:
    """The input and the output embeddings, among all the tensors that run over the vocabulary."""
    matrices = [table for table in tables if len(shapes[table.name]) == 2 and "per_layer" not in table.name]
    found = {table.side: table for table in reversed(matrices) if table.name.endswith("weight")}
    return {side: found.get(side) or next(iter(found.values())) for side in ("input", "output") if found}


def find_untrained(
    vocabulary: Vocabulary, tables: dict[Side, Table], read: Callable[[Table], Any]
) -> dict[Side, Untrained]:
    """The untrained rows of the input and of the output embeddings. One table is in memory at a time."""
    if not tables:
        return {side: Untrained({}, set(), set()) for side in ("input", "output")}
    found, norms, width = {}, {}, 0
    for table in dict.fromkeys([tables["output"], tables["input"]]):
        rows = read(table)
        norms[table], width = _distances(rows, 0), rows.shape[1]
        near = _in_table(rows, norms[table], _suspects(vocabulary, len(rows)))
        # Tuning for chat moves the rows of its markers only a little, and the model then relies on that little.
        found[table] = _only(near, near.distances.keys() - (vocabulary.added.keys() - near.untouched))
        del rows
    inputs, outputs = found[tables["input"]], found[tables["output"]]
    if inputs is outputs:
        return {"input": inputs, "output": outputs}
    # A token that is never written may well be read, as the one that starts a text is. It was not if its input row is
    # as long as those of the other tokens that are never written, which have kept their random start.
    lengths = norms[tables["input"]]
    unwritten = [at for at in outputs.distances if at < len(lengths)]
    usual = float(np.median(lengths[unwritten])) if unwritten else 0.0
    unread = {at for at in unwritten if abs(lengths[at] - usual) <= usual * _chance(width)}
    zero = {at for at in outputs.blank if not norms[tables["output"]][at] > 1e-6}
    return {
        "input": Untrained(
            {at: outputs.distances[at] for at in unread - zero} | inputs.distances,
            inputs.untouched | (unread & outputs.untouched) - zero,
            inputs.blank,
        ),
        "output": _only(outputs, unread | zero | inputs.distances.keys()),
    }


def _only(found: Untrained, ids: set[int]) -> Untrained:
    distances = {at: distance for at, distance in found.distances.items() if at in ids}
    return Untrained(distances, found.untouched & ids, found.blank & ids)


def _suspects(vocabulary: Vocabulary, rows: int) -> dict[int, bool]:
    """The rows that are likely to be untrained, each with whether it is that of no token or of a rare byte."""
    spelling, tokens = vocabulary.spelling, vocabulary.tokens
    names = {at for at, token in tokens.items() if _PLACEHOLDER.fullmatch(token)}  # such as <0xFF> and [unused1]
    short = {at: spelling.read(token).data for at, token in tokens.items() if len(token) == 1 or at in names}
    unused = {at for at, data in short.items() if len(data) == 1 and not b"\t" <= data < b"\xf5"}
    unused |= set(range(rows)) - tokens.keys()
    return {at: at in unused for at in sorted({*vocabulary.added, *names, *unused}) if at < rows}


def _in_table(rows: Any, norms: NDArray[Any], suspects: dict[int, bool]) -> Untrained:
    found = Untrained({}, set(), set())
    if rows.shape[1] < _LEAST_WIDTH or not (usual := _usual(norms)) > 0:
        return found

    def add(distances: NDArray[Any], radius: float, spread: float) -> None:
        for at in np.flatnonzero(~(distances > radius)).tolist():  # a row with NaN is of no use either
            distance = float(np.nan_to_num(distances[at]))
            found.distances[at] = min(distance, found.distances.get(at, 1.0))
            if distance <= max(spread, _BLANK):
                found.untouched.add(at)
            if distance <= _BLANK:
                found.blank.add(at)

    add(norms / usual, _NEAR_ZERO, _NEAR_ZERO)
    ids = [at for at in suspects if at not in found.distances]
    ids = ids[:: len(ids) // _SAMPLE + 1]
    sample, is_unused = as_floats(rows[ids]), np.array([suspects[at] for at in ids], bool)
    known = np.flatnonzero(np.isfinite(norms))
    for centre, members in _balls(sample, is_unused, as_floats(rows[known[:: len(known) // _SAMPLE + 1]]), usual):
        distances = _distances(rows, centre)
        unit = _usual(distances)
        if not unit > 0:
            continue
        distances /= unit
        spread = float(np.median(np.linalg.norm(members - centre, axis=1))) / unit
        if spread > _BLANK and not _is_noise(members - centre):  # a trained family, such as tokens for times
            continue
        spread *= (1 + _chance(rows.shape[1])) * math.sqrt((len(members) + 1) / (len(members) - 1))
        # Frequent tokens may have short rows, so little is taken for near where the centre is close to zero.
        radius = max(spread, min(_NEAR, float(np.linalg.norm(centre)) / unit))
        inside, at_edge = np.sum(distances <= radius), np.sum((distances > radius) & (distances < 1.1 * radius))
        if radius <= _TIGHT or (radius < 1.25 * _LOOSEST and at_edge <= inside // 20):
            add(distances, radius, spread)
    return found


def _balls(
    suspects: NDArray[Any], is_unused: NDArray[Any], others: NDArray[Any], usual_norm: float
) -> Iterator[tuple[Any, NDArray[Any]]]:
    """The centre and the members of each group of suspects that are close together, the tightest first."""
    if (is_short := np.linalg.norm(suspects, axis=1) < _LOOSEST * usual_norm).sum() > 1:
        yield np.float32(0), suspects[is_short]
    mean = others.mean(0)
    unit, shifted = _usual(np.linalg.norm(others - mean, axis=1)), (suspects - mean).astype(np.float64)
    squares = np.square(shifted).sum(1)
    apart = np.sqrt(np.maximum(squares[:, None] + squares - 2 * shifted @ shifted.T, 0))
    is_left = np.ones(len(suspects), bool)
    for reach, least in ((_BLANK, 2), (_NEAR, 3), (_TIGHT * 1.25, 3), (_LOOSEST * 1.5, _MANY)):
        is_near = (apart <= reach * unit) & is_left & is_left[:, None]
        for _ in range(3 if len(suspects) else 0):  # rows that were added after pretraining form another ball
            if (group := is_near[is_near.sum(1).argmax()].copy()).sum() < least:
                break
            is_near[group], is_near[:, group] = False, False
            is_left &= ~group
            # Reserved tokens may also be alike because they began as copies of a trained token, such as the end token.
            members, is_average = suspects[group], np.linalg.norm(shifted[group].mean(0)) <= _NEAR * unit
            if is_average or is_unused[group].any() or len(np.unique(members, axis=0)) >= _MANY:
                yield members.mean(0), members


def _is_noise(offsets: NDArray[Any]) -> bool:
    """Whether vectors point in unrelated directions, as random ones do."""
    count, width = offsets.shape
    directions = offsets / np.maximum(np.linalg.norm(offsets, axis=1, keepdims=True), 1e-30)
    cosines = (directions @ directions.T)[~np.eye(count, dtype=bool)]
    return bool(np.median(np.abs(cosines)) <= 1.5 / math.sqrt(width) + 1 / (count - 1))


def _chance(width: int) -> float:
    """By what share the lengths of random rows differ from their median: four standard deviations."""
    return 4 / math.sqrt(2 * width)


def _usual(distances: NDArray[Any]) -> float:
    """That of a trained row, even if most of the rows are untrained."""
    finite = distances[np.isfinite(distances)]
    return float(np.quantile(finite, 0.9)) if len(finite) else 0.0


def _distances(rows: Any, centre: Any) -> NDArray[Any]:
    blocks = (as_floats(rows[at : at + BLOCK_ROWS]) - centre for at in range(0, len(rows), BLOCK_ROWS))
    return np.concatenate([np.sqrt(np.einsum("ij,ij->i", block, block)) for block in blocks])
