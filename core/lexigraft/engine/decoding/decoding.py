"""Ids to tokens, and tokens through the decoder."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, SupportsIndex

from lexigraft.base.kernels import kernel_of, native_module
from lexigraft.base.lazy import cached
from lexigraft.engine.decoding.expansion import check_expansion
from lexigraft.engine.decoding.ids import as_id, as_row, iterate, unknown_id
from lexigraft.engine.decoding.spaces import Spaces
from lexigraft.engine.decoding.stream import DecodeStream
from lexigraft.protocols.abilities import Building, can
from lexigraft.protocols.stages import Decoder, LiteralToken, Model, flatten
from lexigraft.protocols.vocab import Vocab

if TYPE_CHECKING:
    from lexigraft.engine.decoding import _native
    from lexigraft.protocols.added_token import AddedToken


class Decoding:
    """The decoding half of a tokenizer. It is thread-safe.

    `vocab` is the model's, and `added` wins over it. An added token decodes to its entry in `normalized`, if it has
    one, and else to its content.
    """

    def __init__(
        self,
        model: Model,
        vocab: Vocab,
        added: Mapping[int, "AddedToken"],
        normalized: Mapping[int, str],
        decoder: Decoder | None,
    ) -> None:
        self._model, self._vocab, self._added, self._normalized = model, vocab, added, normalized
        self._steps = [Spaces()] if decoder is None else flatten(decoder)
        self._resolved: dict[int, tuple[str, bool]] = {}

    def decode(self, ids: Iterable[SupportsIndex], skip_special_tokens: bool, skip_unknown_ids: bool) -> str:
        return self._decode(ids, "ids", bool(skip_special_tokens), bool(skip_unknown_ids))

    def decode_batch(
        self, rows: Iterable[Iterable[SupportsIndex]], skip_special_tokens: bool, skip_unknown_ids: bool
    ) -> list[str]:
        skip_special, skip_unknown = bool(skip_special_tokens), bool(skip_unknown_ids)
        return [
            self._decode(ids, f"row {at}", skip_special, skip_unknown)
            for at, ids in enumerate(iterate(rows, "rows", "rows of token ids"))
        ]

    def stream(self, skip_special_tokens: bool, skip_unknown_ids: bool) -> DecodeStream:
        def find(value: object, position: int) -> str | None:
            return self._token(value, position, "the stream", skip_special_tokens, skip_unknown_ids)

        return DecodeStream(self._steps, find)

    def explain(self) -> list[tuple[str, bool]]:
        """The name of each step of the decoder, and whether it is native. Either all are or none is."""
        return [(type(s).__name__, self._table is not None) for s in self._steps if not isinstance(s, Spaces)]

    @cached
    def _table(self) -> "_native.Decoder | None":
        """The native decoder; None if a step has no kernel, or the steps come in an order that it cannot serve."""
        if not native_module("lexigraft.engine.decoding") or None in (kernels := [*map(kernel_of, self._steps)]):
            return None
        from lexigraft.engine.decoding import _native

        return _native.make_decoder(self._vocab.capsule(), list(self._added), kernels)

    def _decode(self, ids: object, name: str, skip_special: bool, skip_unknown: bool) -> str:
        row = as_row(ids, name)
        is_array = not isinstance(row, list | tuple)
        if self._table is not None:
            # The kernel gives None for whatever is unusual, errors included, and leaves it to the definition.
            plain = row.astype("int64", order="C", copy=False) if is_array else row
            text = self._table.decode(plain, skip_special, skip_unknown, self._resolve)
            if text is not None:
                return text
        found = (
            self._token(value, position, name, skip_special, skip_unknown)
            for position, value in enumerate(row.tolist() if is_array else row)
        )
        return self._join([token for token in found if token is not None])

    def _token(self, value: object, position: int, name: str, skip_special: bool, skip_unknown: bool) -> str | None:
        """The token for an id, or None if it is skipped."""
        token_id = value if type(value) is int else as_id(value, position, name)
        if token_id in self._added:
            text, special = self._resolve(token_id)
            return None if special and skip_special else text
        token = self._vocab.token(token_id)
        if token is None and not skip_unknown:
            raise unknown_id(token_id, position, name)
        return token

    def _resolve(self, token_id: int) -> tuple[str, bool]:
        """An added token as decoders get it, and whether it is special."""
        if token_id not in self._resolved:
            token = self._added[token_id]
            text = self._normalized.get(token_id, token.content)
            literal = not self._is_built(text, token_id)
            self._resolved[token_id] = (LiteralToken(text) if literal else text, token.special)
        return self._resolved[token_id]

    def _is_built(self, text: str, token_id: int) -> bool:
        """Whether an added token must decode as the model's own entry. `builds` may be slow, so it is asked last."""
        return (
            self._vocab.token(token_id) == text
            and can(self._model, Building)
            and self._join([text]) != self._join([LiteralToken(text)])
            and self._model.builds(text)
        )

    def _join(self, tokens: list[str]) -> str:
        given = sum(map(len, tokens)) + len(tokens)
        for step in self._steps:
            tokens = step.decode(tokens)
            check_expansion(step, sum(map(len, tokens)), given)
        return "".join(tokens)
