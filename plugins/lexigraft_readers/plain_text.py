"""Text files, by line or whole."""

import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain, filterfalse, islice

from lexigraft.plugin import warn
from lexigraft_readers.source import Source, universal_newlines

_JSON_RECORD = re.compile(r'\{ *"\w+" *:')


class TextReader:
    """A document is a line without its end, or a file. A blank one is none, unless newlines are kept."""

    suffixes = (".txt", ".text", ".md", ".rst", ".py")

    def read(self, source: Source) -> Iterator[str]:
        return chain.from_iterable(_whole(source) if source.unit == "file" else _lines(source))

    def split(self, source: Source, size: int) -> list[int]:
        return source.line_bounds(size) if source.unit == "line" else []


class PresumedTextReader(TextReader):
    """For standard input, and for a file whose name tells no format."""

    def read(self, source: Source) -> Iterator[str]:
        documents = super().read(source)
        first = list(islice(documents, 1))
        if first and not source.start and _JSON_RECORD.match(first[0]):
            warn(
                f'{source.name}: this looks like JSON Lines, but is read as plain text; set format to "jsonl" or "text"'
            )
        return chain(first, documents)


def _lines(source: Source) -> Iterator[Iterable[str]]:
    for text in source.text_blocks():
        if source.keep_newlines:
            yield io.StringIO(text, newline="")  # str.splitlines would also cut at form feeds and U+2028
        else:
            yield _not_blank(universal_newlines(text).split("\n"))


def _whole(source: Source) -> Iterator[Iterable[str]]:
    blocks, size = [], 0
    for block in source.text_blocks():
        blocks.append(block)
        source.check_length(size := size + len(block), 1)
    text = "".join(blocks)
    del blocks
    yield filter(None, [text]) if source.keep_newlines else _not_blank([universal_newlines(text)])


def _not_blank(texts: list[str]) -> Iterator[str]:
    return filterfalse(str.isspace, filter(None, texts))
