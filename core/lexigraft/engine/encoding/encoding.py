"""The result of encoding one text or one pair."""

from collections.abc import Sequence
from typing import Any

import attrs

from lexigraft.engine.encoding.columns import Columns, columns_of, masks_of
from lexigraft.engine.encoding.request import Request, Text
from lexigraft.protocols.stages import Span


class Encoding:
    """Token ids, and on demand all that is known about each token. Every list has one entry per token."""

    __slots__ = ("_columns", "_first_index", "_layout", "_length", "_request", "_texts", "ids")

    ids: list[int]
    _texts: Sequence[Text] | str  # the native `encode` stores a single text as it is, which spares it a tuple
    _columns: Columns
    _layout: Columns

    def __init__(
        self, ids: list[int], texts: Sequence[Text], request: Request | None, first_index: int = 0, length: int = 0
    ) -> None:
        self.ids, self._texts, self._request = ids, texts, request
        self._first_index, self._length = first_index, length

    @property
    def texts(self) -> Sequence[Text]:
        """The text that was encoded, or the two of a pair."""
        return (self._texts,) if isinstance(self._texts, str) else self._texts

    @property
    def _details(self) -> Columns:
        if not hasattr(self, "_columns") and self._request:
            self._columns = columns_of(self._request, self.texts, self._first_index, self._length)
        return self._columns

    @property
    def _masks(self) -> Columns:
        """The columns that need no second look at the text. A batch sets them for the rows that it assembles."""
        if not hasattr(self, "_layout"):
            self._layout = masks_of(self._request.whole_runs(self._length)) if self._request else self._columns
        return self._layout

    @property
    def n_sequences(self) -> int:
        """1 for one text, and 2 for a pair."""
        return len(self.texts)

    @property
    def tokens(self) -> list[str]:
        return self._details.tokens

    @property
    def offsets(self) -> list[Span]:
        """The characters of its text that each token was made from; (0, 0) for one that the pipeline added."""
        return self._details.offsets

    @property
    def word_ids(self) -> list[int | None]:
        """The word of its text that each token is part of."""
        return self._details.word_ids

    @property
    def type_ids(self) -> list[int]:
        return self._masks.type_ids

    @property
    def sequence_ids(self) -> list[int | None]:
        """0 for a token of the first text, 1 for one of the second, None for one that the pipeline added."""
        return self._masks.sequence_ids

    @property
    def attention_mask(self) -> list[int]:
        """0 for padding."""
        return self._masks.attention_mask

    @property
    def special_tokens_mask(self) -> list[int]:
        """1 for a token that the post-processor or the padding added."""
        return self._masks.special_tokens_mask

    @property
    def overflowing(self) -> list["Encoding"]:
        """What truncation cut off, as further windows."""
        return [_finished(columns.ids, self.texts, columns) for columns in self._details.overflowing]

    def token_to_sequence(self, token: int) -> int | None:
        return self.sequence_ids[token] if 0 <= token < len(self.sequence_ids) else None

    def token_to_chars(self, token: int) -> Span | None:
        return None if self.token_to_sequence(token) is None else self.offsets[token]

    def token_to_word(self, token: int) -> int | None:
        return None if self.token_to_sequence(token) is None else self.word_ids[token]

    def char_to_token(self, char: int, sequence_index: int = 0) -> int | None:
        """The first token that covers a character."""
        spans = enumerate(zip(self.offsets, self.sequence_ids, strict=True))
        return next((at for at, ((start, end), of) in spans if start <= char < end and of == sequence_index), None)

    def char_to_word(self, char: int, sequence_index: int = 0) -> int | None:
        token = self.char_to_token(char, sequence_index)
        return None if token is None else self.word_ids[token]

    def word_to_tokens(self, word: int, sequence_index: int = 0) -> Span | None:
        """The first token of a word, and the one after its last."""
        owners = enumerate(zip(self.word_ids, self.sequence_ids, strict=True))
        tokens = [at for at, owner in owners if owner == (word, sequence_index)]
        return (tokens[0], tokens[-1] + 1) if tokens else None

    def word_to_chars(self, word: int, sequence_index: int = 0) -> Span | None:
        tokens = self.word_to_tokens(word, sequence_index)
        return tokens and (self.offsets[tokens[0]][0], self.offsets[tokens[1] - 1][1])

    def __len__(self) -> int:
        return len(self.ids)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Encoding) and self.ids == other.ids and self._details == other._details

    def __getstate__(self) -> tuple[Any, ...]:
        row, *windows = (attrs.asdict(one, recurse=False) for one in [self._details, *self._details.overflowing])
        return self.ids, self.texts, row | {"overflowing": windows}

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.ids, self._texts, row = state
        self._request = None
        self._columns = Columns(**row | {"overflowing": [Columns(**window) for window in row["overflowing"]]})

    def __repr__(self) -> str:
        more = ", ..." if len(self) > 12 else ""
        return f"Encoding({len(self)} tokens: {', '.join(map(repr, self.tokens[:12]))}{more})"

    def _repr_html_(self) -> str:
        from lexigraft.engine.encoding.notebook import coloured

        return coloured(self.texts, self.tokens, self.ids, self.offsets, self.sequence_ids)


def _finished(ids: list[int], texts: Sequence[Text], columns: Columns) -> Encoding:
    encoding = Encoding(ids, texts, None)
    encoding._columns = columns
    return encoding
