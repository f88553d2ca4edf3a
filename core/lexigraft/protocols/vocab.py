"""A model's tokens and their ids."""

from array import array
from collections.abc import Collection, ItemsView, Iterator, KeysView, Mapping, Sequence, ValuesView
from itertools import accumulate
from typing import TYPE_CHECKING, Any, Protocol, Self, cast

import msgspec

from lexigraft.base import limits
from lexigraft.base.errors import InvalidTypeError, InvalidValueError, quoted
from lexigraft.base.kernels import native_module
from lexigraft.base.lazy import cached

if TYPE_CHECKING:
    from lexigraft import _native

# Up to here a native table answers look-ups itself; after that many, a dict is worth its cost.
_NATIVE_LOOKUPS = 20_000


class JsonObject(Protocol):
    """The part of `Fields` through which a vocabulary reads itself from a file."""

    def raw(self, key: str) -> msgspec.Raw: ...

    def get(self, key: str, kind: object) -> Any: ...

    def error(self, message: str) -> Exception: ...


class Vocab(Mapping[str, int]):
    """An immutable mapping from token to id that also answers the other way.

    Read from a file on the native path it is a table that kernels share, and no Python strings are made for it
    until someone iterates over it.

    >>> vocab = Vocab({"a": 0, "b": 2})
    >>> vocab.token(2), vocab.token(1), vocab.id_limit
    ('b', None, 3)
    """

    def __init__(self, ids: Mapping[str, int] | None = None) -> None:
        if not isinstance(ids, Mapping | None):
            raise InvalidTypeError(
                f"vocab must map tokens to ids, not be {ids!r:.60}; to read a file, use lexigraft.load"
            )
        entries = dict(ids or {})
        check_entries(list(entries), list(entries.values()))
        self._rows: tuple[Sequence[str], Sequence[int]] | None = (list(entries), list(entries.values()))
        self._table: _native.Vocab | None = None
        self._lookups = _NATIVE_LOOKUPS
        self._ids = entries

    @classmethod
    def of(cls, ids: Mapping[str, int]) -> "Vocab":
        """`ids` itself if it is a Vocab already; an attrs converter."""
        return ids if isinstance(ids, Vocab) else cls(ids)

    @classmethod
    def from_rows(cls, tokens: Sequence[str], ids: Sequence[int] | None = None) -> Self:
        """Tokens with these ids, or else numbered in order. A repeated token encodes to its last id."""
        ids = range(len(tokens)) if ids is None else ids
        check_entries(tokens, ids)
        return cls._wrap((tokens, ids), None)

    @classmethod
    def from_packed(cls, text: bytes, starts: bytes) -> Self:
        """For kernels: like `from_rows`, from valid UTF-8 and the uint32 start of each token, then the end."""
        table = _table_class().from_packed(text, starts, None, limits.MAX_ID, limits.MAX_TOKEN_BYTES)
        if table is None:
            bounds = memoryview(starts).cast("I")
            return cls.from_rows([text[bounds[at] : bounds[at + 1]].decode() for at in range(len(bounds) - 1)])
        return cls._wrap(None, table)

    @classmethod
    def read(cls, fields: JsonObject, key: str = "vocab") -> Self:
        """The JSON object under `key`."""
        if native_module("lexigraft"):
            table = _table_class().from_json(fields.raw(key), limits.MAX_ID, limits.MAX_TOKEN_BYTES)
            if table is not None:
                return cls._wrap(None, table)
        entries = fields.get(key, dict[str, int])
        try:
            return cls(entries)
        except InvalidValueError as error:
            raise fields.error(f"{key}: {error}") from None

    @classmethod
    def _wrap(cls, rows: tuple[Sequence[str], Sequence[int]] | None, table: "_native.Vocab | None") -> Self:
        self = cls.__new__(cls)
        self._rows, self._table, self._lookups = rows, table, 0 if rows is None else _NATIVE_LOOKUPS
        return self

    def rows(self) -> tuple[Sequence[str], Sequence[int]]:
        """Every token and every id, as stored. Only a vocabulary made of rows can repeat a token."""
        if self._rows is None:
            self._rows = self._shared_table().rows()
        return self._rows

    @cached
    def _ids(self) -> dict[str, int]:
        self._lookups = _NATIVE_LOOKUPS
        return dict(zip(*self.rows(), strict=True))

    @cached
    def _tokens(self) -> dict[int, str]:
        tokens, ids = self.rows()
        return dict(zip(ids, tokens, strict=True))

    def _ask_table(self) -> bool:
        self._lookups += 1
        return self._lookups < _NATIVE_LOOKUPS

    def get(self, token: str, default: Any = None) -> Any:
        if self._table is not None and self._ask_table():
            found = self._table.find(token)
            return default if found is None else found
        return self._ids.get(token, default)

    def __getitem__(self, token: str) -> int:
        found: int | None = self.get(token)
        if found is None:
            raise KeyError(token)
        return found

    def __contains__(self, token: object) -> bool:
        return isinstance(token, str) and self.get(token) is not None

    def __len__(self) -> int:
        return len(self._ids) if self._table is None else self._table.distinct

    def __iter__(self) -> Iterator[str]:
        return iter(self._ids)

    def keys(self) -> KeysView[str]:
        return self._ids.keys()

    def values(self) -> ValuesView[int]:
        return self._ids.values()

    def items(self) -> ItemsView[str, int]:
        return self._ids.items()

    def as_dict(self) -> Mapping[str, int]:
        """The same mapping as a plain dict, for loops with many look-ups. It must not be changed."""
        return self._ids

    def among(self, tokens: Collection[str]) -> dict[str, int]:
        """The entries for those of `tokens` that are here."""
        if self._table is not None:
            return self._table.among(tokens)
        return {token: self._ids[token] for token in tokens if token in self._ids}

    def token(self, token_id: int) -> str | None:
        """The token with an id, or None; the last one if several share it."""
        if not 0 <= token_id < self.id_limit:
            return None
        return self._table.token(token_id) if self._table and self._ask_table() else self._tokens.get(token_id)

    @cached
    def id_limit(self) -> int:
        """The largest id plus one."""
        return max(self.rows()[1], default=-1) + 1 if self._table is None else self._table.id_limit

    @cached
    def row_count(self) -> int:
        return len(self.rows()[1]) if self._table is None else self._table.row_count

    def shared_ids(self) -> dict[int, list[str]]:
        """The ids that more than one token has."""
        if (len(self._tokens) if self._table is None else self._table.distinct_ids) == self.row_count:
            return {}
        by_id: dict[int, list[str]] = {}
        for token, token_id in zip(*self.rows(), strict=True):
            by_id.setdefault(token_id, []).append(token)
        return {token_id: tokens for token_id, tokens in by_id.items() if len(tokens) > 1}

    def plus(self, more: Mapping[str, int]) -> "Vocab":
        """This vocabulary and some tokens that it lacks."""
        tokens, ids = list(more), list(more.values())
        check_entries(tokens, ids)
        if not more:
            return self
        if self._table is not None:
            return self._wrap(None, self._table.plus(*_pack(tokens, ids)))
        return self._wrap(([*self.rows()[0], *tokens], [*self.rows()[1], *ids]), None)

    def by_id(self) -> dict[str, int]:
        """A new dict in order of id, as files list it."""
        return dict(sorted(self._ids.items(), key=lambda entry: entry[1]))

    def capsule(self) -> object:
        """The table as an `lg_vocab`, for a kernel. Only on the native path."""
        return self._shared_table().capsule()

    def _shared_table(self) -> "_native.Vocab":
        if self._table is None:
            self._table = _table_class().from_packed(*_pack(*self.rows()), limits.MAX_ID, limits.MAX_TOKEN_BYTES)
        return cast("_native.Vocab", self._table)  # its entries were checked, so it was made

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Mapping) and self.items() == other.items())

    def __hash__(self) -> int:
        return hash((len(self), self.id_limit))

    def __reduce__(self) -> tuple[Any, ...]:
        tokens, ids = self.rows()
        return Vocab.from_rows, (list(tokens), list(ids))

    def __repr__(self) -> str:
        return f"Vocab({len(self)} tokens)"


def _table_class() -> "type[_native.Vocab]":
    from lexigraft import _native

    return _native.Vocab


def _pack(tokens: Sequence[str], ids: Sequence[int]) -> "tuple[bytes, array[int], array[int]]":
    encoded = list(map(str.encode, tokens))
    return b"".join(encoded), array("I", accumulate(map(len, encoded), initial=0)), array("I", ids)


def check_entries(tokens: Sequence[str], ids: Sequence[int]) -> None:
    """Refuse tokens and ids that no vocabulary can hold."""
    if not tokens:
        return
    try:
        "".join(tokens).encode()
        if max(map(len, tokens)) * 4 <= limits.MAX_TOKEN_BYTES and max(array("I", ids)) <= limits.MAX_ID:
            return
    except (TypeError, OverflowError, UnicodeEncodeError):
        pass
    for token, token_id in zip(tokens, ids, strict=True):
        check_token(token)
        check_id(token, token_id)


def check_token(token: object) -> None:
    if not isinstance(token, str):
        raise InvalidValueError(f"a token must be a str, not {token!r}")
    try:
        size = len(token.encode())
    except UnicodeEncodeError as error:
        raise InvalidValueError(f"the token {quoted(token)} has a lone surrogate at position {error.start}") from None
    if size > limits.MAX_TOKEN_BYTES:
        raise InvalidValueError(f"the token {quoted(token)} has {size} bytes; the limit is {limits.MAX_TOKEN_BYTES}")


def check_id(token: str, token_id: Any) -> None:
    if not (hasattr(token_id, "__index__") and 0 <= token_id <= limits.MAX_ID):
        raise InvalidValueError(
            f"the id of {quoted(token)} is {token_id!r}; ids are whole numbers from 0 to the limit of {limits.MAX_ID}"
        )
