"""The object that takes the place of a `tokenizers.Tokenizer` inside a transformers tokenizer."""

import copy
import sys
from collections.abc import Callable, Iterable, Sequence
from os import PathLike
from typing import Any, Self

import attrs
import tokenizers

from lexigraft import InvalidValueError, Padding, Tokenizer, Truncation
from lexigraft.plugin import Slot, abilities
from lexigraft_transformers.backend import components
from lexigraft_transformers.backend.batches import let_batches_through
from lexigraft_transformers.backend.components import FLAGS, STAGES
from lexigraft_transformers.backend.handing_over import let_streams_take, their_encoding, without_encoder
from lexigraft_transformers.backend.rows import Encode, Row, WholeTexts, encode_rows


class Backend:
    """The mutable interface of `tokenizers.Tokenizer`, over an immutable lexigraft one.

    Encoding, decoding and the vocabulary are lexigraft's. Any other method goes to `reference`. A component that was
    handed out or assigned can still be changed in place, so each is looked at again before every use.
    """

    def __init__(self, tokenizer: Tokenizer, reference: Any = None) -> None:
        if "transformers" in sys.modules:
            let_batches_through(Backend)
        self._ours = tokenizer.replace(truncation=None, padding=None) if _has_lengths(tokenizer) else tokenizer
        self._truncation, self._padding = tokenizer.truncation, None
        self._reference = reference
        self._for_decoding: tuple[Tokenizer, Any] | None = None
        self._watched: dict[str, tuple[Any, Any]] = {}
        self.encode_special_tokens = bool(reference and reference.encode_special_tokens)
        if (padding := tokenizer.padding) is not None:
            token = padding.pad_token or tokenizer.roles.get("pad", "")
            pad_id = tokenizer.token_to_id(token) if padding.pad_id is None else padding.pad_id
            self._padding = attrs.evolve(padding, pad_token=token, pad_id=pad_id)

    @property
    def tokenizer(self) -> Tokenizer:
        """The lexigraft tokenizer as it is now, without truncation and padding."""
        for kind, (component, state) in list(self._watched.items()):
            if components.state_of(kind, component) != state:
                self._assign(kind, component)
        return self._ours

    @property
    def reference(self) -> Any:
        """The same tokenizer in `tokenizers`, for code that needs that very class. Change the backend, not this."""
        if self._reference is None:
            try:
                self._reference = tokenizers.Tokenizer.from_str(self._ours.to_str())
            except Exception as error:  # `tokenizers` raises no narrower class
                raise InvalidValueError(f"`tokenizers` cannot load this tokenizer: {error}") from None
            for kind, (component, _) in self._watched.items():
                setattr(self._reference, kind, component)
        return self._with_settings(self._reference)

    @property
    def for_decoding(self) -> Any:
        """A `tokenizers.Tokenizer` that decodes as this one does. There is one even where there is no `reference`."""
        if self._reference is not None:
            return self._reference
        tokenizer = self.tokenizer
        if self._for_decoding is None or self._for_decoding[0] is not tokenizer:
            self._for_decoding = tokenizer, without_encoder(tokenizer)
        return self._for_decoding[1]

    def _with_settings(self, theirs: Any) -> Any:
        theirs.enable_truncation(**self.truncation) if self.truncation else theirs.no_truncation()
        theirs.enable_padding(**self.padding) if self.padding else theirs.no_padding()
        theirs.encode_special_tokens = self.encode_special_tokens
        return theirs

    # Encoding and decoding

    def encode_batch(self, input: Iterable[Any], is_pretokenized: bool = False, add_special_tokens: bool = True) -> Any:
        encode = self._encoder(add_special_tokens, is_pretokenized)
        if self._samples():  # it must encode only once
            return list(map(Row, encode(list(input), self._truncation, self._padding)))
        return encode_rows(encode, list(input), self._truncation, self._padding)

    def _encoder(self, add_special_tokens: bool, is_pretokenized: bool) -> Encode:
        tokenizer, flags = self.tokenizer, (add_special_tokens, bool(self.encode_special_tokens), is_pretokenized)
        return lambda inputs, truncation, padding: tokenizer.encode_batch(inputs, None, *flags, truncation, padding)

    def _samples(self) -> bool:
        return abilities.can(self._ours.model, abilities.Sampling) and bool(self._ours.model.samples)

    def _whole_texts(self, texts: list[str], add_special_tokens: bool) -> tuple[WholeTexts, list[Slot]] | None:
        """The texts before truncation and padding, and the layout of a row, if the rows follow from those."""
        slots = self.tokenizer.layout(1, add_special_tokens)
        if self._samples() or "encode_batch" in vars(self) or sum(slot.sequence is not None for slot in slots) != 1:
            return None
        return WholeTexts(self._encoder(add_special_tokens, False), texts, self._truncation, self._padding), slots

    encode_batch_fast = encode_batch

    def encode(
        self, sequence: Any, pair: Any = None, is_pretokenized: bool = False, add_special_tokens: bool = True
    ) -> Any:
        return self.encode_batch([sequence if pair is None else (sequence, pair)], is_pretokenized, add_special_tokens)[
            0
        ]

    def post_process(self, encoding: Any, pair: Any = None, add_special_tokens: bool = True) -> Any:
        """Truncate, add the special tokens and pad. This is left to `tokenizers`, and gives an encoding of its own."""
        theirs = tokenizers.Tokenizer(tokenizers.models.BPE())
        if (processor := self.post_processor) is not None:
            if not components.is_theirs(processor):
                name = type(processor).__name__
                raise InvalidValueError(f"lexigraft leaves `post_process` to `tokenizers`, which cannot run {name}")
            theirs.post_processor = processor
        return self._with_settings(theirs).post_process(
            their_encoding(encoding), their_encoding(pair), add_special_tokens
        )

    def decode(self, ids: Sequence[int], skip_special_tokens: bool = True) -> str:
        try:
            return self.tokenizer.decode(ids, skip_special_tokens)
        except InvalidValueError:
            # A model may have more rows than tokens, so transformers relies on such ids being dropped.
            text = self.tokenizer.decode(ids, skip_special_tokens, skip_unknown_ids=True)
            if min(ids) < 0:
                raise OverflowError(f"the id {min(ids)} is negative; replace masked labels before decoding") from None
            return text

    def decode_batch(self, sequences: Iterable[Sequence[int]], skip_special_tokens: bool = True) -> list[str]:
        return [self.decode(ids, skip_special_tokens) for ids in sequences]

    def num_special_tokens_to_add(self, is_pair: bool) -> int:
        return sum(slot.sequence is None for slot in self.tokenizer.layout(1 + is_pair))

    # Truncation and padding

    @property
    def truncation(self) -> dict[str, Any] | None:
        return attrs.asdict(self._truncation) if self._truncation else None

    @property
    def padding(self) -> dict[str, Any] | None:
        return attrs.asdict(self._padding) if self._padding else None

    def enable_truncation(self, max_length: int, **options: Any) -> None:
        self._truncation = Truncation(max_length, **options)

    def enable_padding(self, *, pad_id: int = 0, pad_token: str = "[PAD]", **options: Any) -> None:
        self._padding = Padding(pad_id=pad_id, pad_token=pad_token, **options)

    def no_truncation(self) -> None:
        self._truncation = None

    def no_padding(self) -> None:
        self._padding = None

    # The vocabulary

    def token_to_id(self, token: str) -> int | None:
        return self._ours.token_to_id(token)

    def id_to_token(self, id: int) -> str | None:
        return self._ours.id_to_token(id)

    def get_vocab(self, with_added_tokens: bool = True) -> dict[str, int]:
        return self._ours.get_vocab() if with_added_tokens else dict(self._ours.model.vocab.items())

    def get_vocab_size(self, with_added_tokens: bool = True) -> int:
        return self._ours.get_vocab_size() if with_added_tokens else len(self._ours.model.vocab)

    def get_added_tokens_decoder(self) -> dict[int, Any]:
        return {
            token_id: tokenizers.AddedToken(token.content, **{flag: getattr(token, flag) for flag in FLAGS})
            for token_id, token in self._ours.added_tokens.items()
        }

    def add_tokens(self, tokens: Sequence[Any]) -> int:
        return self._add(tokens, special=False)

    def add_special_tokens(self, tokens: Sequence[Any]) -> int:
        return self._add(tokens, special=True)

    def _add(self, tokens: Sequence[Any], special: bool) -> int:
        """Returns how many tokens are new or have other flags than before."""
        wanted = dict.fromkeys(components.added_token(token, special) for token in tokens if str(token))
        present = set(self._ours.added_tokens.values())
        if new := [token for token in wanted if token not in present]:
            self._ours = self.tokenizer.with_tokens(new)
            if (theirs := self._reference) is not None:
                (theirs.add_special_tokens if special else theirs.add_tokens)(list(tokens))
                if any(theirs.token_to_id(token.content) != self.token_to_id(token.content) for token in new):
                    self._reference = None
        return len(new)

    # Components, and all that is left to the reference

    def __getattr__(self, name: str) -> Any:
        if name in (*STAGES, "model"):
            return self._component(name)
        if name.startswith("_") or not hasattr(tokenizers.Tokenizer, name):
            raise AttributeError(f"the backend of lexigraft has no `{name}`, and `tokenizers` has none either")
        try:
            method = getattr(self.reference, name)
        except InvalidValueError as error:
            raise InvalidValueError(f"lexigraft leaves `{name}` to `tokenizers`, but {error}") from None
        return self._then_reload(method) if name.startswith("train") else method

    def __setattr__(self, name: str, value: Any) -> None:
        if name in (*STAGES, "model"):
            self._assign(name, value)
        else:
            super().__setattr__(name, value)

    def _component(self, kind: str) -> Any:
        if kind not in self._watched:
            if kind == "model":
                try:
                    component = self.reference.model
                except InvalidValueError:
                    component = self._ours.model
            elif self._reference is not None:
                component = getattr(self._reference, kind)
            else:
                component = components.stage_for_transformers(kind, self._ours)
            if not components.is_theirs(component):
                return component
            self._watched[kind] = component, components.state_of(kind, component)
        return self._watched[kind][0]

    def _assign(self, kind: str, component: Any) -> None:
        if component is not None and not components.is_theirs(component):
            self._ours, self._reference = self._ours.replace(**{kind: component}), None
            self._watched.pop(kind, None)
            return
        state = components.state_of(kind, component)
        if kind == "model":
            self.reference.model = component
            self._reload()
        else:
            self._ours = self._ours.replace(**{kind: components.stage_from_json(kind, state, self._ours.registry)})
            if self._reference is not None:
                setattr(self._reference, kind, component)
        self._watched[kind] = component, state

    def _reload(self) -> None:
        loaded = components.tokenizer_from_json(self._reference.to_str(), self._ours.registry)
        self._ours = loaded.replace(truncation=None, padding=None)

    def _then_reload(self, method: Callable[..., object]) -> Callable[..., None]:
        def call(*arguments: object, **options: object) -> None:
            method(*arguments, **options)
            self._watched.pop("model", None)
            self._reload()

        return call

    # Saving and copying

    def _whole(self) -> Tokenizer:
        if self._truncation is None and self._padding is None:
            return self.tokenizer
        return self.tokenizer.replace(truncation=self._truncation, padding=self._padding)

    def to_str(self, pretty: bool = False) -> str:
        return self._whole().to_str()

    def save(self, path: str | PathLike[str], pretty: bool = True) -> None:
        self._whole().save(path)

    def __reduce__(self) -> tuple[Any, ...]:
        return Backend, (self._whole(),), {"encode_special_tokens": self.encode_special_tokens}

    def __deepcopy__(self, memo: object) -> Self:
        return copy.copy(self)  # nothing that the copy shares can change

    def __repr__(self) -> str:
        return f"Backend({self._ours!r})"


let_streams_take(Backend)


def _has_lengths(tokenizer: Tokenizer) -> bool:
    return tokenizer.truncation is not None or tokenizer.padding is not None
