"""Which entries of a vocabulary the model does not give for their own text."""

from collections.abc import Collection

import numpy as np

from lexigraft import InvalidValueError, Tokenizer
from lexigraft.plugin import Model, abilities


def unreachable_tokens(tokenizer: Tokenizer, seen: Collection[int] = ()) -> dict[int, str]:
    """The model's entries, by id, that it does not give for their own text. Ids in `seen` are known to occur."""
    model, added = tokenizer.model, tokenizer.added_tokens
    unknown = unknown_token(model)
    entries = [
        (token_id, token)
        for token, token_id in model.vocab.items()
        if token_id not in seen and token_id not in added and token != unknown
    ]
    return {
        token_id: token
        for token_id, token in sorted(_doubtful(model, entries))
        if tokenizer.spelling.split(token) != [token_id]
    }


def _doubtful(model: Model, entries: list[tuple[int, str]]) -> list[tuple[int, str]]:
    """Those that are not their own encoding as whole words. One batch clears nearly all, far faster than `split`."""
    try:
        batch = Tokenizer(model).encode_batch([token for _, token in entries], seed=0)
    except InvalidValueError:  # some need an unknown token, and the model has none
        return entries
    firsts = np.concatenate([batch.flat_ids, [0]])[batch.row_starts[:-1]]
    wrong = (np.diff(batch.row_starts) != 1) | (firsts != [token_id for token_id, _ in entries])
    return [entries[at] for at in np.flatnonzero(wrong)]


def unknown_token(model: Model) -> str | None:
    return model.unk_token if abilities.can(model, abilities.HasUnknownToken) else None
