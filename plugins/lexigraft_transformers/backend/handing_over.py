"""What `tokenizers` takes only as an instance of its own classes, which cannot be subclassed."""

from functools import wraps
from typing import Any

import msgspec
import tokenizers

from lexigraft import Tokenizer
from lexigraft_transformers.backend import components
from lexigraft_transformers.backend.components import FLAGS


def their_encoding(encoding: Any) -> Any:
    """One of our rows as a `tokenizers.Encoding`. Anything else is returned as it is."""
    if components.is_theirs(encoding) or not hasattr(encoding, "sequence_ids"):
        return encoding
    theirs = tokenizers.Encoding()
    theirs.__setstate__(msgspec.json.encode(_state(encoding)))
    return theirs


def _state(encoding: Any) -> dict[str, Any]:
    ranges: dict[int, dict[str, int]] = {}
    for at, sequence in enumerate(encoding.sequence_ids):
        if sequence is not None:
            ranges.setdefault(sequence, {"start": at})["end"] = at + 1
    columns = ("ids", "type_ids", "tokens", "offsets", "special_tokens_mask", "attention_mask")
    rest = {"words": encoding.word_ids, "overflowing": [*map(_state, encoding.overflowing)], "sequence_ranges": ranges}
    return {name: getattr(encoding, name) for name in columns} | rest


def without_encoder(tokenizer: Tokenizer) -> Any:
    """A `tokenizers.Tokenizer` with only the vocabulary and the decoder, where it cannot hold a plugin's stages."""
    theirs = tokenizers.Tokenizer(tokenizers.models.WordLevel(tokenizer.get_vocab(), unk_token=""))
    added = tokenizer.added_tokens.values()
    theirs.add_tokens(
        [tokenizers.AddedToken(one.content, **{flag: getattr(one, flag) for flag in FLAGS}) for one in added]
    )
    if (decoder := components.stage_for_transformers("decoder", tokenizer)) is not None:
        theirs.decoder = decoder if components.is_theirs(decoder) else tokenizers.decoders.Decoder.custom(decoder)
    return theirs


def let_streams_take(backend_class: type[Any]) -> None:
    """Have `DecodeStream`, through which transformers, TRL and vLLM decode, accept a backend. Others pass through."""
    step = tokenizers.decoders.DecodeStream.step

    @wraps(step)
    def step_with_backend(stream: Any, tokenizer: Any, id: Any) -> Any:
        return step(stream, tokenizer.for_decoding if isinstance(tokenizer, backend_class) else tokenizer, id)

    tokenizers.decoders.DecodeStream.step = step_with_backend  # type: ignore[method-assign]
