"""Cutting documents into short passages, and drawing a repeatable sample of them."""

import hashlib
import heapq
from collections.abc import Collection, Iterable, Iterator

from lexigraft.plugin import batches, check_texts

PASSAGE_BYTES = 320
"""A few sentences. Longer passages cost more for each token, and meet fewer of the new tokens."""


def cut(text: str, size: int = PASSAGE_BYTES) -> Iterator[str]:
    """Passages that join up to the text. Each but the first starts at a space, if the text has spaces."""
    start = 0
    while start < len(text):
        window = text[start : start + size].encode(errors="replace")
        end = start + len(window[:size].decode(errors="ignore"))
        if end < len(text) and (space := text.rfind(" ", (start + end) // 2, end + 1)) > start:
            end = space
        yield text[start:end]
        start = end


def sample(texts: Iterable[str], count: int, seed: int) -> list[str]:
    """At most `count` different passages, in a random order that does not depend on the order of the texts.

    The texts are read once, and only the sample is held in memory.
    """
    check_texts(texts)
    heap: list[tuple[bytes, str]] = []
    held: set[str] = set()
    for _, documents in batches(texts, 1 << 20):
        for passage in (passage for document in documents for passage in cut(document)):
            if passage in held or passage.isspace():
                continue
            rank = hashlib.blake2b(f"{seed} {passage}".encode(errors="replace"), digest_size=8).digest()
            held.add(passage)
            if len(heap) < count:
                heapq.heappush(heap, (rank, passage))
            else:
                held.remove(heapq.heappushpop(heap, (rank, passage))[1])
    return [passage for _, passage in sorted(heap, reverse=True)]


def without(texts: Iterable[str], passages: Collection[str]) -> Iterator[str]:
    """The documents, less some passages. A document that held one comes as the parts before and after it."""
    for text in texts:
        run: list[str] = []
        for passage in cut(text):
            if passage not in passages:
                run.append(passage)
            elif run:
                yield "".join(run)
                run = []
        if run:
            yield "".join(run)
