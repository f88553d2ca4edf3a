"""Running two tokenizers over the same texts."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Final

import numpy as np
from numpy.typing import NDArray

from lexigraft import Corpus, InvalidValueError, Tokenizer
from lexigraft.plugin import batches, check_count, check_texts, progress_bar
from lexigraft_reports.comparison import Comparison, Entry, Example, FileRow, Point, Side
from lexigraft_reports.curve import old_parts, saving_curve
from lexigraft_reports.display import in_letters, readable, storable
from lexigraft_reports.reachability import unreachable_tokens
from lexigraft_reports.tally import BATCH_CHARS, Tally

_EXAMPLE_CHARS: Final = 70
_MOST_USED: Final = 100


def find_differences(
    old: Tokenizer, new: Tokenizer, texts: Iterable[str], examples: int, names: Sequence[str], show_progress: bool
) -> Comparison:
    check_count("examples", examples)
    check_texts(texts)
    if isinstance(names, str) or len(names) != 2 or not all(isinstance(name, str) for name in names):
        raise InvalidValueError(f"names must be two strings, for the old and the new tokenizer, not {names!r:.60}")
    before, after = Tally(old, names[0]), Tally(new, names[1])
    renumbered = np.full(old.id_limit, -1, dtype=np.int64)
    for token, token_id in before.vocab.items():
        renumbered[token_id] = after.vocab.get(token, -1)

    documents = size = 0
    quotes: list[Example] = []
    files = []
    with progress_bar("Comparing", enabled=show_progress, unit="B") as advance:
        for name, file in texts.running_text().by_file() if isinstance(texts, Corpus) else [("the texts", texts)]:
            figures = np.zeros(5, dtype=np.int64)
            for _, batch in batches(file, BATCH_CHARS):
                (old_ids, old_lengths), (new_ids, new_lengths) = before.add(batch, name), after.add(batch, name)
                rows = _changed_rows(renumbered[old_ids], old_lengths, new_ids, new_lengths)
                pair = before.tokenizer, after.tokenizer
                changed = ((row, text) for row in rows.tolist() for text in _changed_lines(batch[row], *pair))
                quotes += [
                    _example(documents + row, text, *pair) for row, text in islice(changed, examples - len(quotes))
                ]
                batch_size = len("".join(batch).encode())
                figures += (len(batch), batch_size, len(rows), len(old_ids), len(new_ids))
                documents, size = documents + len(batch), size + batch_size
                advance(size)
            files.append(FileRow(storable(name), *figures.tolist()))
    if not size:
        raise InvalidValueError("there is no text to compare the tokenizers on")

    added = _entries(after, {token_id: token for token, token_id in after.vocab.items() if token not in before.vocab})
    unreachable = _unreachable(after)
    old_side, new_side = _side(before, size, len(_unreachable(before))), _side(after, size, len(unreachable))
    return Comparison(
        documents=documents,
        bytes=size,
        changed_documents=sum(file.changed_documents for file in files),
        old=old_side,
        new=new_side,
        added=len(added),
        removed=len(before.vocab) + len(added) - len(after.vocab),
        moved=sum(after.vocab.get(token, token_id) != token_id for token, token_id in before.vocab.items()),
        most_used=tuple(sorted((entry for entry in added if entry.count), key=lambda e: -e.count)[:_MOST_USED]),
        unused=tuple(entry for entry in added if not entry.count),
        unreachable=tuple(_entries(after, unreachable)),
        examples=tuple(quotes),
        curve=_curve(before.tokenizer, after.tokenizer, added, size, old_side.tokens, new_side.tokens),
        names=(storable(names[0]), storable(names[1])),
        files=tuple(files) if isinstance(texts, Corpus) else (),
    )


def _unreachable(tally: Tally) -> dict[int, str]:
    return unreachable_tokens(tally.tokenizer, set(np.flatnonzero(tally.counts).tolist()))


def _entries(tally: Tally, tokens: Mapping[int, str]) -> list[Entry]:
    """The entries for some tokens, in order of id."""
    ids, added = sorted(tokens), tally.tokenizer.added_tokens
    names = [tokens[token_id] for token_id in ids]
    rows = zip(ids, names, in_letters(tally.tokenizer, names), tally.counts[ids].tolist(), strict=True)
    return [Entry(token_id, name, name if token_id in added else text, count) for token_id, name, text, count in rows]


def _side(tally: Tally, size: int, unreachable: int) -> Side:
    return Side(
        vocab_size=len(tally.vocab),
        tokens=tally.tokens,
        bytes_per_token=size / tally.tokens if tally.tokens else 0.0,
        unknown=tally.unknown,
        unreachable=unreachable,
        unused=int(np.count_nonzero(tally.counts[list(tally.vocab.values())] == 0)),
    )


def _changed_rows(
    old_ids: NDArray[np.int64],
    old_lengths: NDArray[np.int64],
    new_ids: NDArray[np.uint32],
    new_lengths: NDArray[np.int64],
) -> NDArray[np.intp]:
    """The rows whose ids differ. Those of equal length are laid side by side, and compared in one go."""
    alike = old_lengths == new_lengths
    differing = np.flatnonzero(old_ids[np.repeat(alike, old_lengths)] != new_ids[np.repeat(alike, new_lengths)])
    changed = ~alike
    changed[np.searchsorted(np.cumsum(old_lengths * alike), differing, side="right")] = True
    return np.flatnonzero(changed)


def _changed_lines(text: str, old: Tokenizer, new: Tokenizer) -> Iterator[str]:
    """The lines of a changed document that show a change, so that one file can give many examples; else all of it."""

    def differs(line: str) -> bool:
        one, other = (each.encode_batch([line], add_special_tokens=False, seed=0).flat_ids for each in (old, new))
        return list(map(old.id_to_token, one.tolist())) != list(map(new.id_to_token, other.tolist()))

    lines = filter(differs, text.split("\n"))
    yield next(lines, text)
    yield from lines


def _example(document: int, text: str, old: Tokenizer, new: Tokenizer) -> Example:
    """The passage around the first difference, cut where tokens of both start."""
    rows = [tokenizer.encode_batch([text], add_special_tokens=False, seed=0) for tokenizer in (old, new)]
    old_ids, new_ids = (row.flat_ids for row in rows)
    old_starts, new_starts = (row.flat_offsets[:, 0].astype(np.int64) for row in rows)
    same = 0
    for old_id, new_id in zip(old_ids, new_ids, strict=False):
        if old.id_to_token(int(old_id)) != new.id_to_token(int(new_id)):
            break
        same += 1
    first = max(same - 3, 0)
    start = int(old_starts[first]) if first else 0
    cuts = np.concatenate([np.intersect1d(old_starts, new_starts), [len(text)]])
    least = max([start + _EXAMPLE_CHARS, *(old_starts[same : same + 1] + 1), *(new_starts[same : same + 1] + 1)])
    end = int(min(cuts[np.searchsorted(cuts, min(least, len(text)))], least + _EXAMPLE_CHARS))

    def passage(tokenizer: Tokenizer, ids: NDArray[np.uint32], starts: NDArray[np.int64]) -> tuple[str, ...]:
        return tuple(readable(tokenizer, token_id) for token_id in ids[first:][starts[first:] < end].tolist())

    return Example(document, text[start:end], passage(old, old_ids, old_starts), passage(new, new_ids, new_starts))


def _curve(old: Tokenizer, new: Tokenizer, added: list[Entry], size: int, before: int, after: int) -> tuple[Point, ...]:
    if not (added and 0 < after < before):
        return ()
    shares = saving_curve(old_parts(old, new, added), [entry.count for entry in added])
    return tuple(Point(cut, size / (before - share * (before - after))) for cut, share in shares)
