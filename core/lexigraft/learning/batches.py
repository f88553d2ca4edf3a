"""Taking any iterable of texts in pieces of bounded size."""

import os
from collections.abc import Iterable, Iterator, Mapping

from lexigraft.base.errors import InvalidTypeError, InvalidValueError, quoted

_TEXT_OVERHEAD = 64
"""What a str costs beside its characters, so that a run of empty ones is bounded too."""


def check_texts(texts: object) -> None:
    """Refuse a corpus that would be iterated by character, by column, or not at all."""
    if isinstance(texts, str | bytes | os.PathLike):
        raise InvalidTypeError(
            f"texts must be an iterable of str, not one {type(texts).__name__}; "
            "pass [text] for one document, or lexigraft.Corpus(path) for a file"
        )
    if not (hasattr(texts, "__iter__") or hasattr(texts, "__getitem__")):
        raise InvalidTypeError(f"texts must be an iterable of str, not {type(texts).__name__}")
    if isinstance(texts, Mapping) or hasattr(type(texts), "columns") or hasattr(type(texts), "column_names"):
        raise InvalidTypeError('texts is a table or a mapping; pass the column with the text, as in table["text"]')
    if isinstance(texts, list | tuple) and texts and all(map(_names_a_file, texts)):
        raise InvalidValueError(
            f"every text names a file, such as {quoted(texts[0])}; to read the files, pass Corpus(paths), "
            "and to take the names themselves for text, pass iter(texts)"
        )


def _names_a_file(text: object) -> bool:
    return isinstance(text, str) and len(text) < 1000 and "." in text and os.path.isfile(text)


def batches(texts: Iterable[str], size: int, first_index: int = 0) -> Iterator[tuple[int, list[str]]]:
    """Some texts in lists of about `size` characters, each with the index of its first text."""
    batch: list[str] = []
    room = size
    for text in texts:
        if not isinstance(text, str):
            raise _not_text(text, first_index + len(batch))
        batch.append(text)
        room -= len(text) + _TEXT_OVERHEAD
        if room <= 0:
            yield first_index, batch
            first_index, batch, room = first_index + len(batch), [], size
    if batch:
        yield first_index, batch


def _not_text(item: object, index: int) -> InvalidTypeError:
    remedy = ""
    if isinstance(item, os.PathLike):
        remedy = "; to read files, pass lexigraft.Corpus(paths)"
    elif isinstance(item, list | tuple):
        remedy = "; flatten batches with itertools.chain.from_iterable"
    elif isinstance(item, bytes):
        remedy = "; decode it first"
    elif isinstance(item, dict):
        remedy = '; pick the field with the text, as in (row["text"] for row in rows)'
    return InvalidTypeError(f"text {index} is {type(item).__name__}, not str{remedy}")
