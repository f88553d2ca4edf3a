"""How the gain grows with the number of tokens added, estimated from one pass over the texts."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Final

from lexigraft import InvalidValueError, Tokenizer
from lexigraft_reports.comparison import Entry

_POINTS: Final = 20
_LONGEST: Final = 32


def old_parts(old: Tokenizer, new: Tokenizer, added: Sequence[Entry]) -> list[Sequence[int]]:
    """For each added token, the ids that `old` gives for its text, or none if the curve can do without them.

    Only the tokens that occur and the tokens inside them count, which are few beside a whole new vocabulary.
    """
    texts = [new.spelling.read(new.id_to_token(entry.id) or "").data for entry in added]
    rank_of = dict(zip(reversed(texts), reversed(range(len(texts))), strict=True))
    is_alike = type(old.model) is type(new.model) and old.spelling.is_like(new.spelling)

    def split(entry: Entry, text: bytes) -> list[int]:
        if is_alike and entry.id not in new.added_tokens:
            return old.spelling.split(entry.token)
        try:
            return list(old.encode(text.decode(errors="ignore"), add_special_tokens=False, seed=0).ids)
        except InvalidValueError:
            return []

    used = {rank: split(entry, texts[rank]) for rank, entry in enumerate(added) if entry.count}
    old_texts = {at: old.spelling.read(old.id_to_token(at) or "").data for ids in used.values() for at in ids}
    inner: dict[int, Sequence[int]] = {}
    for ids in used.values():
        for start in range(len(ids) if 2 < len(ids) <= _LONGEST else 0):
            text = old_texts[ids[start]]
            for end in range(start + 1, len(ids)):
                text += old_texts[ids[end]]
                if text in rank_of:
                    inner.setdefault(rank_of[text], ids[start : end + 1])
    return [used.get(rank) or inner.get(rank, ()) for rank in range(len(added))]


def saving_curve(parts: Sequence[Sequence[int]], counts: Sequence[int]) -> list[tuple[int, float]]:
    """For some numbers k from 0 to all: the share of the whole saving that the first k added tokens would bring.

    Added token number i stands for the old ids `parts[i]`, and occurs `counts[i]` times. With only the first k, its
    place would be taken by the fewest of those and of the old tokens that cover its parts.

    >>> saving_curve([(1, 2), (1, 2, 3)], [1, 1])
    [(0, 0.0), (1, 0.6666666666666666), (2, 1.0)]
    """
    ranks = {tuple(parts[rank]): rank for rank in reversed(range(len(parts))) if parts[rank]}
    savings = [0] * len(parts)
    for rank, (ids, count) in enumerate(zip(parts, counts, strict=True)):
        if count and len(ids) > 1:
            for helper, saved in _savings(tuple(ids), rank, ranks).items():
                savings[helper] += saved * count
    totals = list(accumulate(savings, initial=0))
    # The curve is steepest at the start, so the points crowd there.
    cuts = sorted({round(len(parts) * (at / _POINTS) ** 2) for at in range(_POINTS + 1)})
    return [(cut, totals[cut] / totals[-1]) for cut in cuts] if totals[-1] else []


def _savings(ids: tuple[int, ...], rank: int, ranks: Mapping[tuple[int, ...], int]) -> dict[int, int]:
    """By how many pieces each added token, as it arrives, shortens `ids`."""
    size = len(ids)
    spans = [
        (end, start, helper)
        for end in range(2, size + 1 if size <= _LONGEST else 0)
        for start in range(end - 1)
        if (helper := ranks.get(ids[start:end], rank)) < rank
    ]
    savings, pieces = {}, size
    for newest in sorted({helper for _, _, helper in spans}):
        saved = [0] * (size + 1)  # the most that can be saved before each position
        for end, start, helper in spans:
            if helper <= newest and (better := saved[start] + end - start - 1) > saved[end]:
                saved[end:] = [better] * (size + 1 - end)
        savings[newest], pieces = pieces - (size - saved[-1]), size - saved[-1]
    return savings | {rank: pieces - 1}
