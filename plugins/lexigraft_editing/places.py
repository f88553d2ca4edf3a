"""Finding the new tokens that come from only one place in a corpus, as a name or a password in one record does.

A vocabulary is published with its model, and anyone can read it.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, compress
from typing import TYPE_CHECKING, Final

from lexigraft import Tokenizer, WordCounts
from lexigraft.plugin import Vocab, WordCounter, batches, check_texts

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

MOST_CHARACTERS: Final = 4_000_000
"""The places are held in memory, so a larger corpus is judged by frequency alone."""
FEWEST_PLACES: Final = 10
"""With fewer, most words stand in only one."""
_PLACE_CHARACTERS: Final = 20_000
_LINE_BREAKS: Final = re.compile(r"([\n\r\v\f\x1c-\x1e\x85\u2028\u2029]+)")


def with_places(texts: Iterable[str]) -> tuple[Iterable[str], list[str]]:
    """The same texts, still unread, and their places; no places if there are too few or too many to be checked."""
    check_texts(texts)
    running = texts.running_text() if hasattr(texts, "running_text") else texts  # as a Corpus has
    stream = (batch for _, batch in batches(running, 1 << 16))
    documents: list[str] = []
    size = 0
    while size <= MOST_CHARACTERS and (batch := next(stream, None)):
        documents += batch
        size += sum(map(len, batch))
    can_be_reread = isinstance(texts, list | tuple) or is_on_disk(texts)  # and workers read files themselves
    unread = texts if can_be_reread else chain(documents, chain.from_iterable(stream))
    longest = min(size // 20, _PLACE_CHARACTERS)
    places = [] if size > MOST_CHARACTERS else [place for each in documents for place in _places(each, longest)]
    return unread, places if len(places) >= FEWEST_PLACES else []


def is_on_disk(texts: object) -> bool:
    """Whether this is a `Corpus` of files. Importing that class would take longer than extending on a small corpus."""
    return hasattr(texts, "total_bytes") and texts.total_bytes() is not None


def _places(document: str, longest: int) -> list[str]:
    """A document is one place. One that is long, or is a large share of its corpus, has a place for each line.

    A line takes the line breaks on both sides of it, so that it is cut into the words that it has in its document.
    """
    if len(document) <= longest:
        return [document] if document.strip() else []
    parts = ["", *_LINE_BREAKS.split(document), ""]
    lines = [parts[at - 1] + parts[at] + parts[at + 1] for at in range(1, len(parts), 2) if parts[at].strip()]
    return [line[at : at + _PLACE_CHARACTERS] for line in lines for at in range(0, len(line), _PLACE_CHARACTERS)]


def extended_across_places(
    extend: Callable[[WordCounts], Tokenizer],
    words: WordCounts,
    places: memoryview,
    new_ids: Sequence[int],
    *,
    are_spelled: bool,
) -> Tokenizer:
    """Extend again and again, each time without the words that use a new token which only one place has.

    This is for a model that does not heed places itself. `places` has a number for each word, from
    `WordCounter.places_of`, and `are_spelled` says whether the words are already in the alphabet of the model.
    """
    import numpy as np

    listed, numbers = words.packed.words(), np.asarray(places)
    tokenizer = extend(words)
    respelling = None if are_spelled else tokenizer.respelling
    spelled = list(map(respelling.normalize, listed)) if respelling else listed
    is_kept = np.ones(len(listed), bool)
    while True:
        batch, vocab = Tokenizer(tokenizer.model).encode_batch(spelled, seed=0), Vocab.of(tokenizer.model.vocab)
        at = np.flatnonzero(np.isin(batch.flat_ids, new_ids))
        used, users = batch.flat_ids[at], np.searchsorted(batch.row_starts, at, side="right") - 1
        # Of a token's places, the lowest and the highest number tell whether there is only one. 0 is for none.
        ids, slots = np.unique(used, return_inverse=True)
        found, highest = numbers[users], np.zeros(len(ids), np.uint64)
        np.maximum.at(highest, slots, found)
        lowest = highest.copy()
        np.minimum.at(lowest, slots[found > 0], found[found > 0])
        bounds = zip(lowest.tolist(), highest.tolist(), strict=True)
        local = set(compress(ids.tolist(), map(WordCounter.is_one_place, bounds)))
        names = {token_id: vocab.token(token_id) or "" for token_id in ids.tolist()}
        # A token that is seldom left standing may still be a step on the way to common ones.
        common = "\n".join(name for token_id, name in names.items() if token_id not in local)
        dropped = users[np.isin(used, [token_id for token_id in local if names[token_id] not in common])]
        if not is_kept[dropped].any():
            return tokenizer
        is_kept[dropped] = False
        tokenizer = extend(_chosen(words, is_kept))


def _chosen(words: WordCounts, is_kept: "NDArray[np.bool_]") -> WordCounts:
    import numpy as np

    text, starts, counts = words.packed
    sizes = np.diff(np.frombuffer(starts, np.uint64)).astype(np.int64)
    kept = np.frombuffer(text, np.uint8)[: sizes.sum()][np.repeat(is_kept, sizes)].tobytes() + text[sizes.sum() :]
    bounds = np.append(0, np.cumsum(sizes[is_kept]))
    return WordCounts.from_packed((kept, bounds.tobytes(), np.frombuffer(counts, np.uint64)[is_kept].tobytes()))
