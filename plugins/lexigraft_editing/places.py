"""Finding the new tokens that come from only one place in a corpus, as a name or a password in one record does.

A vocabulary is published with its model, and anyone can read it.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, Final

from lexigraft import Corpus, Tokenizer, WordCounts
from lexigraft.plugin import batches, check_texts

MOST_CHARACTERS: Final = 4_000_000
"""The places are held in memory and encoded several times, so a larger corpus is judged by frequency alone."""
FEWEST_PLACES: Final = 10
"""With fewer, most words stand in only one."""
_PLACE_CHARACTERS: Final = 20_000


def with_places(texts: Iterable[str]) -> tuple[Iterable[str], list[str]]:
    """The same texts, still unread, and their places; no places if there are too few or too many to be checked."""
    check_texts(texts)
    on_disk = texts.total_bytes() if isinstance(texts, Corpus) else None
    stream = (batch for _, batch in batches(texts.running_text() if isinstance(texts, Corpus) else texts, 1 << 16))
    documents: list[str] = []
    size = 0
    while size <= MOST_CHARACTERS and (batch := next(stream, None)):
        documents += batch
        size += sum(map(len, batch))
    unread = chain(documents, chain.from_iterable(stream)) if on_disk is None else texts  # workers read files
    longest = min(size // 20, _PLACE_CHARACTERS)
    places = [] if size > MOST_CHARACTERS else [place for each in documents for place in _places(each, longest)]
    return unread, places if len(places) >= FEWEST_PLACES else []


def _places(document: str, longest: int) -> Iterator[str]:
    """A document is one place. One that is long, or is a large share of its corpus, has a place for each line."""
    for line in [document] if len(document) <= longest else document.splitlines(keepends=True):
        if line.strip():
            yield from (line[at : at + _PLACE_CHARACTERS] for at in range(0, len(line), _PLACE_CHARACTERS))


def without_local_words(
    tokenizer: Tokenizer, new_ids: Sequence[int], words: WordCounts, places: list[str], *, are_spelled: bool
) -> WordCounts:
    """The counts, less the words that use a new token which only one place has; the same object if there is none.

    `are_spelled` says whether the words are already in the alphabet of the model.
    """
    import numpy as np

    def uses(encoder: Tokenizer, texts: list[str], ids: Sequence[int]) -> tuple[Any, Any]:
        """Each use of one of the ids: the id, and the index of the text."""
        batch = encoder.encode_batch(texts, add_special_tokens=False, truncation=None, padding=None, seed=0)
        at = np.flatnonzero(np.isin(batch.flat_ids, ids))
        return batch.flat_ids[at], np.searchsorted(batch.row_starts, at, side="right") - 1

    used, place = uses(tokenizer, places, new_ids)
    ids, first, inverse = np.unique(used, return_index=True, return_inverse=True)
    is_common = np.bincount(inverse, place != place[first][inverse], len(ids)) > 0
    # A token that is seldom left standing may still be a step on the way to common ones.
    name = tokenizer.id_to_token
    common = "\n".join(filter(None, map(name, ids[is_common].tolist())))
    if not (local := [token_id for token_id in ids[~is_common].tolist() if (name(token_id) or "") not in common]):
        return words
    counts, respelling = dict(words.items()), None if are_spelled else tokenizer.respelling
    listed = list(counts)
    spelled = list(map(respelling.normalize, listed)) if respelling else listed
    for row in set(uses(Tokenizer(tokenizer.model), spelled, local)[1].tolist()):
        del counts[listed[row]]
    return WordCounts(counts) if len(counts) < len(listed) else words
