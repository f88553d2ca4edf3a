"""Finding the new tokens that come from only one place in a corpus, as a name or a password in one record does.

A vocabulary is published with its model, and anyone can read it.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from typing import Final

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
    old: Tokenizer, new: Tokenizer, words: WordCounts, places: list[str], *, are_spelled: bool
) -> WordCounts:
    """The counts, less the words that use a new token which only one place has; the same object if there is none.

    `are_spelled` says whether the words are already in the alphabet of the model.
    """
    ids = {token_id: token for token, token_id in new.model.vocab.items() if token not in old.model.vocab}
    spread = Counter(chain.from_iterable(ids.keys() & row for row in _rows(new, places)))
    # A token that is seldom left standing may still be a step on the way to common ones.
    common = "\n".join(ids[token_id] for token_id, count in spread.items() if count > 1)
    local = {token_id for token_id, count in spread.items() if count == 1 and ids[token_id] not in common}
    if not local:
        return words
    spell = str if are_spelled or new.respelling is None else new.respelling.normalize
    listed = list(words)
    rows = _rows(Tokenizer(new.model), list(map(spell, listed)))
    gone = {word for word, row in zip(listed, rows, strict=True) if not local.isdisjoint(row)}
    return WordCounts({word: count for word, count in words.items() if word not in gone}) if gone else words


def _rows(tokenizer: Tokenizer, texts: list[str]) -> Iterator[list[int]]:
    batch = tokenizer.encode_batch(texts, add_special_tokens=False, truncation=None, padding=None, seed=0)
    ids = batch.flat_ids.tolist()
    return (ids[start:end] for start, end in pairwise(batch.row_starts.tolist()))
