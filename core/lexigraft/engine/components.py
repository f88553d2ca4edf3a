"""A tokenizer's components, and all that is derived from them on first use. `Tokenizer` builds on this."""

import copy
from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Protocol, Self

from attrs import evolve, field, fields, frozen

from lexigraft.base import limits
from lexigraft.base.errors import InvalidTypeError, InvalidValueError, check_choice, quoted
from lexigraft.base.forks import collector_paused
from lexigraft.base.kernels import native_module
from lexigraft.base.lazy import cached
from lexigraft.engine.added_vocabulary import PlacedTokens, with_stored_tokens
from lexigraft.engine.cutting.plan import CuttingPlan
from lexigraft.engine.decoding.decoding import Decoding
from lexigraft.engine.encoding.columns import trimmers_of
from lexigraft.engine.encoding.engine import PythonEngine, WordEncoder
from lexigraft.engine.encoding.native_engine import NativeEngine
from lexigraft.engine.encoding.padding import Padding
from lexigraft.engine.encoding.request import Engine
from lexigraft.engine.encoding.truncation import Truncation
from lexigraft.protocols.abilities import HasUnknownToken, Rebinding, can
from lexigraft.protocols.added_token import AddedToken
from lexigraft.protocols.roles import CONVENTIONS, infer_roles
from lexigraft.protocols.stages import (
    AddedVocabulary,
    Composite,
    Decoder,
    Lookup,
    Model,
    Normalizer,
    PostProcessor,
    PreTokenizer,
    Respelling,
    flatten,
)
from lexigraft.protocols.vocab import Vocab
from lexigraft.registry.catalog import Registry, default_registry

if TYPE_CHECKING:
    from lexigraft.engine.spelling import Spelling

_METHODS = {
    "normalizer": ("normalize",),
    "pre_tokenizer": ("split", "normalize"),
    "post_processor": ("arrange",),
    "decoder": ("decode",),
}


class Inserting(Protocol):
    @property
    def inserts(self) -> Iterable[str]:
        """The strings that a normalizer writes. A special token among them is matched after normalization."""


def _copy(mapping: Mapping[str, Any]) -> Mapping[str, Any]:
    return copy.deepcopy(dict(mapping))


@frozen(slots=False, eq=False, repr=False)
class Components:
    _model: Model = field(alias="model")
    normalizer: Normalizer | Composite | None = None
    pre_tokenizer: PreTokenizer | Composite | None = None
    post_processor: PostProcessor | Composite | None = None
    decoder: Decoder | Composite | None = None
    added_vocabulary: AddedVocabulary = field(factory=PlacedTokens, kw_only=True)
    _roles: Mapping[str, str | None] = field(alias="roles", factory=dict, kw_only=True, converter=_copy)
    truncation: Truncation | None = field(default=None, kw_only=True)
    padding: Padding | None = field(default=None, kw_only=True)
    _settings: Mapping[str, Any] = field(alias="settings", factory=dict, kw_only=True, converter=_copy)
    _former_names: Mapping[str, tuple[str, ...]] = field(
        alias="former_names", factory=dict, kw_only=True, converter=_copy
    )
    registry: Registry = field(factory=default_registry, kw_only=True)

    def __attrs_post_init__(self) -> None:
        self._check()
        vars(self).update(self._rebound(self._entry))

    def _check(self) -> None:
        if isinstance(self._model, type) or not (hasattr(self._model, "tokenize") and hasattr(self._model, "vocab")):
            raise InvalidTypeError(f"the model must be an object with `tokenize` and `vocab`, not {self._model!r:.80}")
        for kind, methods in _METHODS.items():
            component = getattr(self, kind)
            steps = [component] if isinstance(component, type) else flatten(component)
            if len(steps) > limits.MAX_STEPS:
                raise InvalidValueError(f"the {kind} has {len(steps)} steps; the limit is {limits.MAX_STEPS}")
            for step in steps:
                if isinstance(step, type | str | bytes) or not any(hasattr(step, method) for method in methods):
                    raise InvalidTypeError(
                        f"the {kind} must be an object with the method `{methods[0]}`, not {step!r:.80}"
                    )
        for kind, cls in ("truncation", Truncation), ("padding", Padding):
            if not isinstance(getattr(self, kind), cls | None):
                raise InvalidTypeError(f"{kind} must be a {cls.__name__} or None, not {getattr(self, kind)!r}")
        if isinstance(self.added_vocabulary, type) or not hasattr(self.added_vocabulary, "arrange"):
            raise InvalidTypeError(f"added_vocabulary must be an AddedVocabulary, not {self.added_vocabulary!r:.80}")
        for role in self._roles:
            check_choice("a role", role, CONVENTIONS)

    def __getstate__(self) -> dict[str, Any]:
        return {attribute.name: getattr(self, attribute.name) for attribute in fields(Components)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"_former_names": {}} | state)  # older pickles have none

    def _evolve(self, **changes: Any) -> Self:
        """A copy with other fields, unchecked, and with nothing derived."""
        new = object.__new__(type(self))
        vars(new).update(self.__getstate__(), **changes)
        return new

    def _entry(self, token: str) -> tuple[str, int] | None:
        token_id = self.added_vocabulary.ids.get(token)
        if token_id is None:
            token_id = self._model.vocab.get(token)
        return None if token_id is None else (token, token_id)

    def _rebound(self, lookup: Lookup) -> dict[str, Any]:
        """The components that refer to tokens, with the names and ids that `lookup` gives."""
        post_processor: object = self.post_processor
        padding = self.padding
        if can(post_processor, Rebinding):
            post_processor = post_processor.rebind(lookup)
        if padding and padding.pad_token is None and padding.pad_id is not None:
            padding = evolve(padding, pad_token=self._name(padding.pad_id))
        if padding and padding.pad_token is not None and (entry := lookup(padding.pad_token)):
            padding = evolve(padding, pad_token=entry[0], pad_id=entry[1])
        return {"post_processor": post_processor, "padding": padding}

    def _with_vocabulary(self, model: Model, added: AddedVocabulary) -> Self:
        """A copy with another vocabulary, in which references to tokens follow those that moved."""
        new = self._evolve(_model=model, added_vocabulary=added)
        vars(new).update(
            self._rebound(lambda token: new._entry(token) if new._entry(token) != self._entry(token) else None)
        )
        return new

    def _referenced(self) -> list[str]:
        """The tokens that a role, the post-processor or the padding needs."""
        tokens = [token for token in self._roles.values() if token is not None]
        self._rebound(tokens.append)
        return [token for token in dict.fromkeys(tokens) if self._entry(token)]

    def _completed(self, padding: Padding) -> Padding:
        """The padding with both its token and its id."""
        if padding.pad_id is not None:
            token = self._name(padding.pad_id) if padding.pad_token is None else padding.pad_token
            if token is None:
                raise InvalidValueError(f"pad_id is {padding.pad_id}, but no token has that id")
            return evolve(padding, pad_token=token)
        token = self.roles.get("pad") if padding.pad_token is None else padding.pad_token
        if token is None:
            raise InvalidValueError(
                "there is no token to pad with; pass Padding(pad_token=...) or use with_roles(pad=...)"
            )
        if not (entry := self._entry(token)):
            raise InvalidValueError(
                f"the padding token {quoted(token)} is not in the vocabulary; add it with with_tokens"
            )
        return evolve(padding, pad_token=token, pad_id=entry[1])

    def _name(self, token_id: int) -> str | None:
        token = self.added_vocabulary.tokens.get(token_id)
        return token.content if token else self._vocab.token(token_id)

    @cached
    def model(self) -> Model:
        """The model, with final ids. Its vocabulary also has any added tokens that a file must store there."""
        return with_stored_tokens(self._model, self.added_vocabulary.ids)

    @cached
    def _vocab(self) -> Vocab:
        return Vocab.of(self.model.vocab)

    @property
    def settings(self) -> Mapping[str, Any]:
        """What a pretrained model's folder says beside tokenizer.json, such as the chat template."""
        return MappingProxyType(self._settings)

    @property
    def former_names(self) -> Mapping[str, tuple[str, ...]]:
        """For each token that `rename` has named, the names that it had before, the oldest first."""
        return MappingProxyType(self._former_names)

    @property
    def declared_roles(self) -> Mapping[str, str | None]:
        return MappingProxyType(self._roles)

    @property
    def roles(self) -> dict[str, str]:
        """The token for each role that has one, as in `{"eos": "</s>"}`: declared, or else inferred."""
        unknown = self._model.unk_token if can(self._model, HasUnknownToken) else None
        stated = {"unk": unknown, "pad": self.padding.pad_token if self.padding else None}
        return infer_roles(
            self._roles, stated, self.post_processor, self._special, lambda token: bool(self._entry(token))
        )

    @cached
    def _special(self) -> frozenset[str]:
        return frozenset(token.content for token in self.added_vocabulary.tokens.values() if token.special)

    @cached
    def added_tokens(self) -> Mapping[int, AddedToken]:
        """The added tokens by id. The flag `normalized` is True or False here, and never None."""
        inserted = [text for step in flatten(self.normalizer) if can(step, Inserting) for text in step.inserts]

        def decided(token: AddedToken) -> AddedToken:
            if token.normalized is not None:
                return token
            return evolve(token, normalized=not token.special or any(token.content in text for text in inserted))

        return MappingProxyType({token_id: decided(token) for token_id, token in self.added_vocabulary.tokens.items()})

    @cached
    def id_limit(self) -> int:
        """The largest id plus one: the rows that an embedding matrix needs. With no gaps, the vocabulary's size."""
        return max(self._vocab.id_limit, max(self.added_vocabulary.ids.values(), default=-1) + 1)

    @property
    def respelling(self) -> Respelling | None:
        """The step that writes text in the model's own alphabet, as in byte-level tokenizers."""
        steps = [*flatten(self.normalizer), *flatten(self.pre_tokenizer)]
        return next((step for step in steps if hasattr(step, "to_bytes")), None)

    @cached
    def spelling(self) -> "Spelling":
        """Which bytes each token stands for, and whether it starts or ends a word."""
        from lexigraft.engine.spelling import Spelling

        return Spelling(self.model, self._plan, self.respelling, self.added_vocabulary.ids)

    @cached
    def _plan(self) -> CuttingPlan:
        return CuttingPlan(flatten(self.normalizer), flatten(self.pre_tokenizer), self.added_tokens)

    @cached
    def _steps(self) -> list[Any]:
        return self._plan.steps()

    @cached
    def _words(self) -> WordEncoder:
        return WordEncoder(self.model, self._vocab, self.added_tokens)

    @cached
    @collector_paused()
    def _engine(self) -> Engine:
        engine = NativeEngine if native_module("lexigraft") else PythonEngine
        return engine(self._steps, self._words, trimmers_of(flatten(self.post_processor)))

    @cached
    def _decoding(self) -> Decoding:
        decoder: Any = self.decoder
        # A form in a byte alphabet is not text, so then the tokens decode to their contents.
        respelt = any(step is self.respelling for step in self._plan.normalizers)
        return Decoding(self.model, self._vocab, self.added_tokens, {} if respelt else self._plan.normalized, decoder)
