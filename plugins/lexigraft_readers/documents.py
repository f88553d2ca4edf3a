"""Whatever a caller gives as texts, as documents."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from attrs import frozen

from lexigraft import InvalidTypeError, InvalidValueError
from lexigraft.plugin import check_texts
from lexigraft_readers.chats import is_chat
from lexigraft_readers.corpus import Corpus
from lexigraft_readers.records import document_of


def running_text(texts: Iterable[Any]) -> Iterable[str]:
    """The documents as a model will get them. The result can be read as often as `texts` can.

    Args:
        texts: A `Corpus`, or any iterable of strings, of lists of messages, or of rows such as a dataset has.

    >>> list(running_text(["Plain", [{"role": "user", "content": "Hi"}], {"prompt": "1+1", "completion": "2"}]))
    ['Plain', 'Hi', '1+1\\n2']
    """
    if isinstance(texts, Corpus):
        return texts.running_text()
    if not (hasattr(type(texts), "features") and not isinstance(texts, Mapping)):  # a dataset gives its rows
        check_texts(texts)
    return texts if isinstance(texts, _Documents) else _Documents([texts] if is_chat(texts) else texts)


@frozen
class _Documents:
    records: Iterable[Any]

    def __iter__(self) -> Iterator[str]:
        for index, record in enumerate(self.records):
            try:
                yield document_of(record, (), or_usual=True)
            except InvalidValueError as error:
                raise InvalidTypeError(f"text {index}: {error}") from None
