"""Cutting documents into short passages, and drawing a repeatable sample of them."""

import hashlib
import heapq
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import groupby

from lexigraft import Tokenizer
from lexigraft.plugin import batches
from lexigraft_editing import render_chat
from lexigraft_readers import Chat, running_text

PASSAGE_BYTES = 320
"""A few sentences."""
_LONG_BYTES = 1280
_SECTION_BYTES = 3200
_MOST_SECTIONS = 100
_FEWEST_PASSAGES = 40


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


def for_causal_model(tokenizer: Tokenizer) -> Callable[[str], Iterator[str]]:
    """Cuts a chat in the tokenizer's template, and half of any other text into passages that are a longer context."""

    def cutter(document: str) -> Iterator[str]:
        rendered = render_chat(tokenizer, document.messages, document.tools) if isinstance(document, Chat) else None
        if rendered is not None:
            yield from cut(rendered, _LONG_BYTES)
        for passage in cut(str(document), _LONG_BYTES) if rendered is None else ():
            yield from cut(passage) if zlib.crc32(passage.encode(errors="replace")) % 2 else [passage]

    return cutter


def sample(texts: Iterable[str], count: int, seed: int, cutter: Callable[[str], Iterable[str]] = cut) -> list[str]:
    """At most `count` different passages, in a random order that does not depend on the order of the texts.

    The texts are read once, and only the sample is held in memory.
    """
    heap: list[tuple[bytes, str]] = []
    held: set[str] = set()
    for _, documents in batches(running_text(texts), 1 << 20):
        for passage in (passage for document in documents for passage in cutter(document)):
            if passage in held or not passage.strip():
                continue
            rank = hashlib.blake2b(f"{seed} {passage}".encode(errors="replace"), digest_size=8).digest()
            held.add(passage)
            if len(heap) < count:
                heapq.heappush(heap, (rank, passage))
            else:
                held.remove(heapq.heappushpop(heap, (rank, passage))[1])
    return [passage for _, passage in sorted(heap, reverse=True)]


def sample_of_sections(texts: Iterable[str], seed: int, size: int = _SECTION_BYTES) -> list[str]:
    """Stretches of running text, and whole chats, from all over the texts."""
    return sample(texts, 20 * _MOST_SECTIONS, seed, partial(_sections, size=size))


def _sections(document: str, size: int) -> Iterator[str]:
    return iter([document]) if isinstance(document, Chat) else cut(document, size)


class SetAside:
    """A part of some texts from which nothing is to learn. Iterating gives the rest.

    It is made of sections, which are long enough to test a long context, unless the texts are too short for that.
    """

    def __init__(self, texts: Iterable[str], seed: int) -> None:
        self._texts, self._size = texts, _SECTION_BYTES
        found = sample_of_sections(texts, seed, self._size)
        self.least_bytes = sum(len(each.encode(errors="replace")) for each in found)
        """The size of the texts without repeats, or of a sample of thousands of sections if they have more."""
        if len(found) < _MOST_SECTIONS:
            self._size = PASSAGE_BYTES
            found = sample_of_sections(texts, seed, self._size)
        self.sample = found
        """Sections from all over the texts, in a random order. The first few are set aside."""
        is_short = self._size == PASSAGE_BYTES or all(len(each) < 2 * PASSAGE_BYTES for each in found[:20])
        self.sections = found[: max(1, len(found) // 20, min(_FEWEST_PASSAGES, len(found) // 10) * is_short)]

    def __iter__(self) -> Iterator[str]:
        """A document that held a section comes as the parts before and after it."""
        sections = set(self.sections)
        for text in running_text(self._texts):
            for is_aside, run in groupby(_sections(text, self._size), sections.__contains__):
                if not is_aside:
                    yield text if isinstance(text, Chat) else "".join(run)
