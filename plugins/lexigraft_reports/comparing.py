"""Running two tokenizers over the same texts."""

from collections.abc import Iterable
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

import lexigraft
from lexigraft import InvalidValueError, Tokenizer
from lexigraft.plugin import batches, check_texts, progress_bar
from lexigraft_reports.comparison import Comparison, Entry, Example, Point, Side
from lexigraft_reports.curve import saving_curve
from lexigraft_reports.display import readable
from lexigraft_reports.reachability import unreachable_tokens

_BATCH_CHARS: Final = 1 << 21
_EXAMPLE_CHARS: Final = 70
_MOST_USED: Final = 100


def compare(
    old: Tokenizer, new: Tokenizer, texts: Iterable[str], *, examples: int = 5, show_progress: bool = False
) -> Comparison:
    """Report how `new` encodes some texts beside `old`, with no special tokens added, no truncation and no padding.

    The texts are read once, and memory does not grow with them. The first `examples` changed documents are quoted.
    """
    for name, tokenizer in (("old", old), ("new", new)):
        if not isinstance(tokenizer, Tokenizer):
            raise InvalidValueError(f"{name} must be a Tokenizer, not {tokenizer!r:.60}; lexigraft.load reads one")
    if type(examples) is not int or examples < 0:
        raise InvalidValueError(f"examples is {examples!r:.60}; it must be a whole number, 0 or more")
    check_texts(texts)
    before, after = _Tally(old), _Tally(new)
    renumbered = np.full(old.id_limit, -1, dtype=np.int64)
    for token, token_id in before.vocab.items():
        renumbered[token_id] = after.vocab.get(token, -1)

    documents = size = changed = 0
    quotes: list[Example] = []
    with progress_bar("Comparing", enabled=show_progress, unit="B") as advance:
        for first, batch in batches(texts, _BATCH_CHARS):
            (old_ids, old_lengths), (new_ids, new_lengths) = before.add(batch), after.add(batch)
            rows = _changed_rows(renumbered[old_ids], old_lengths, new_ids, new_lengths)
            for row in rows[: examples - len(quotes)].tolist():
                quotes.append(_example(first + row, batch[row], before.tokenizer, after.tokenizer))
            documents, changed = documents + len(batch), changed + len(rows)
            size += len("".join(batch).encode())
            advance(size)
    if not size:
        raise InvalidValueError("there is no text to compare the tokenizers on")

    added = sorted((token_id, token) for token, token_id in after.vocab.items() if token not in before.vocab)
    entries = [after.entry(token_id, token) for token_id, token in added]
    unreachable = after.unreachable()
    old_side, new_side = before.side(size, len(before.unreachable())), after.side(size, len(unreachable))
    return Comparison(
        documents=documents,
        bytes=size,
        changed_documents=changed,
        old=old_side,
        new=new_side,
        added=len(added),
        removed=len(before.vocab) + len(added) - len(after.vocab),
        moved=sum(after.vocab.get(token, token_id) != token_id for token, token_id in before.vocab.items()),
        most_used=tuple(sorted((entry for entry in entries if entry.count), key=lambda e: -e.count)[:_MOST_USED]),
        unused=tuple(entry for entry in entries if not entry.count),
        unreachable=tuple(after.entry(token_id, token) for token_id, token in unreachable.items()),
        examples=tuple(quotes),
        curve=_curve(old, new, entries, size, old_side.tokens, new_side.tokens),
    )


class _Tally:
    """How often one tokenizer has given each id."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer.replace(truncation=None, padding=None)
        self.vocab = tokenizer.get_vocab()
        self.counts = np.zeros(tokenizer.id_limit, dtype=np.int64)

    def add(self, texts: list[str]) -> tuple[NDArray[Any], NDArray[Any]]:
        """Also returns the ids of all the texts, and how many each has."""
        batch = self.tokenizer.encode_batch(texts, add_special_tokens=False)
        self.counts += np.bincount(batch.flat_ids, minlength=len(self.counts))
        return batch.flat_ids, np.diff(batch.row_starts).astype(np.int64)

    def unreachable(self) -> dict[int, str]:
        return unreachable_tokens(self.tokenizer, set(np.flatnonzero(self.counts).tolist()))

    def entry(self, token_id: int, token: str) -> Entry:
        return Entry(token_id, token, readable(self.tokenizer, token_id), int(self.counts[token_id]))

    def side(self, size: int, unreachable: int) -> Side:
        tokens = int(self.counts.sum())
        unknown = self.vocab.get(getattr(self.tokenizer.model, "unk_token", None) or "")
        return Side(
            vocab_size=len(self.vocab),
            tokens=tokens,
            bytes_per_token=size / tokens if tokens else 0.0,
            unknown=0 if unknown is None else int(self.counts[unknown]),
            unreachable=unreachable,
            unused=int(np.count_nonzero(self.counts[list(self.vocab.values())] == 0)),
        )


def _changed_rows(
    old_ids: NDArray[Any], old_lengths: NDArray[Any], new_ids: NDArray[Any], new_lengths: NDArray[Any]
) -> NDArray[np.intp]:
    """The rows whose ids differ. Those of equal length are laid side by side, and compared in one go."""
    alike = old_lengths == new_lengths
    differing = np.flatnonzero(old_ids[np.repeat(alike, old_lengths)] != new_ids[np.repeat(alike, new_lengths)])
    changed = ~alike
    changed[np.searchsorted(np.cumsum(old_lengths * alike), differing, side="right")] = True
    return np.flatnonzero(changed)


def _example(document: int, text: str, old: Tokenizer, new: Tokenizer) -> Example:
    """The passage around the first difference, cut where tokens of both start."""
    rows = [tokenizer.encode_batch([text], add_special_tokens=False) for tokenizer in (old, new)]
    old_ids, new_ids = (row.flat_ids for row in rows)
    old_starts, new_starts = (row.flat_offsets[:, 0].astype(np.int64) for row in rows)
    same = 0
    for old_id, new_id in zip(old_ids, new_ids, strict=False):
        if old.id_to_token(int(old_id)) != new.id_to_token(int(new_id)):
            break
        same += 1
    first = max(same - 3, 0)
    start = int(old_starts[first]) if first else 0
    cuts = np.append(np.intersect1d(old_starts, new_starts), len(text))
    least = max([start + _EXAMPLE_CHARS, *(old_starts[same : same + 1] + 1), *(new_starts[same : same + 1] + 1)])
    end = int(min(cuts[np.searchsorted(cuts, min(least, len(text)))], least + _EXAMPLE_CHARS))

    def passage(tokenizer: Tokenizer, ids: NDArray[Any], starts: NDArray[Any]) -> tuple[str, ...]:
        return tuple(readable(tokenizer, token_id) for token_id in ids[first:][starts[first:] < end].tolist())

    return Example(document, text[start:end], passage(old, old_ids, old_starts), passage(new, new_ids, new_starts))


def _curve(old: Tokenizer, new: Tokenizer, added: list[Entry], size: int, before: int, after: int) -> tuple[Point, ...]:
    if not (added and 0 < after < before):
        return ()
    parts = lexigraft.embedding_map(old, new)
    shares = saving_curve([parts[entry.id] for entry in added], [entry.count for entry in added])
    return tuple(Point(cut, size / (before - share * (before - after))) for cut, share in shares)
