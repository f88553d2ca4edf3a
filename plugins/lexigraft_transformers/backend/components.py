"""Components, from the classes of `tokenizers` to ours and back. Both read and write the same JSON."""

from typing import Any, Final

import msgspec
import tokenizers

from lexigraft import AddedToken, InvalidValueError, Registry, Tokenizer
from lexigraft.plugin import Fields, abilities

STAGES: Final = ("normalizer", "pre_tokenizer", "post_processor", "decoder")
FLAGS: Final = ("single_word", "lstrip", "rstrip", "normalized", "special")
_MODEL_OPTIONS: Final = (
    *("dropout", "unk_token", "continuing_subword_prefix", "end_of_word_suffix", "fuse_unk", "byte_fallback"),
    *("ignore_merges", "max_input_chars_per_word", "alpha", "nbest_size"),
)


def state_of(kind: str, component: Any) -> Any:
    """All that can be changed in place in a component of `tokenizers`. For a stage, that is its JSON."""
    if kind == "model":
        return {name: getattr(component, name) for name in _MODEL_OPTIONS if hasattr(component, name)}
    try:
        return None if component is None else component.__getstate__()
    except Exception as error:  # `tokenizers` raises no narrower class
        raise InvalidValueError(
            f"lexigraft cannot run this {kind}, which `tokenizers` cannot save: {error}. Write it as a lexigraft plugin"
        ) from None


def stage_from_json(kind: str, state: bytes | None, registry: Registry) -> Any:
    values = state and msgspec.json.decode(state, type=dict[str, msgspec.Raw])
    return Fields(values, "the tokenizer", kind, registry).build(kind) if values else None


def stage_for_transformers(kind: str, tokenizer: Tokenizer) -> Any:
    """A stage as an object of `tokenizers`, or our own if that library has no such class."""
    component = getattr(tokenizer, kind)
    if component is None:
        return None
    try:
        empty = {"type": "WordLevel", "vocab": {}, "unk_token": ""}
        document = {kind: Fields.describe(kind, component, tokenizer.registry), "model": empty}
        return getattr(tokenizers.Tokenizer.from_buffer(msgspec.json.encode(document)), kind)
    except Exception:  # no plugin offers it, or `tokenizers` does not know it
        return _JoiningDecoder(component) if kind == "decoder" else component


def tokenizer_from_json(document: str, registry: Registry | None = None) -> Tokenizer:
    """What a `tokenizers.Tokenizer` wrote of itself. Scores stay the same to the last bit, which settles ties."""
    tokenizer = Tokenizer.from_str(document, registry=registry)
    exact = getattr(tokenizer.model, "with_exact_scores", None)
    return tokenizer.with_model(exact(), keep_ids=True) if exact else tokenizer


def is_theirs(component: object) -> bool:
    return type(component).__module__.partition(".")[0] == "tokenizers"


def added_token(token: Any, special: bool) -> AddedToken:
    """A string or an `AddedToken` of `tokenizers`, with the flags that its `add_tokens` would give it."""
    if isinstance(token, str):
        return AddedToken(token, special=special, normalized=not special)
    if special and not token.special:  # `normalized` follows `special` unless it was given
        token.special = True
    return AddedToken(token.content, **{flag: getattr(token, flag) for flag in FLAGS})


class _JoiningDecoder:
    """A third party's decoder, with the methods that transformers and `tokenizers` call."""

    def __init__(self, decoder: object) -> None:
        self._steps = abilities.flatten(decoder)

    def decode_chain(self, tokens: list[str]) -> list[str]:
        for step in self._steps:
            tokens = step.decode(list(tokens))
        return list(tokens)

    def decode(self, tokens: list[str]) -> str:
        return "".join(self.decode_chain(tokens))
