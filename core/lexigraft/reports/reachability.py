"""Which entries of a vocabulary no text produces."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from lexigraft.errors import InvalidValueError
from lexigraft.protocols import Model

if TYPE_CHECKING:
    from lexigraft.tokenizer import Tokenizer


def unreachable_tokens(tokenizer: "Tokenizer", seen: Collection[int] = ()) -> dict[int, str]:
    """The model's entries, by id, that it does not give for their own text. Ids in `seen` are known to occur."""
    model, added = tokenizer.model, tokenizer.added_tokens
    unknown = getattr(model, "unk_token", None)
    found = {
        token_id: token
        for token, token_id in model.vocab.items()
        if token_id not in seen and token_id not in added and token != unknown and _spell(model, token) != [token_id]
    }
    return dict(sorted(found.items()))


def _spell(model: Model, token: str) -> list[int]:
    try:
        if hasattr(model, "spell"):
            return list(model.spell(token))
        return [token_id for token_id, _, _ in model.tokenize(token)] if token else []
    except InvalidValueError:  # it needs an unknown token, and the model has none
        return []
