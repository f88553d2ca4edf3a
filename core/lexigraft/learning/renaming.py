"""Giving reserved tokens a use."""

from collections.abc import Mapping

from lexigraft.base.arguments import checked
from lexigraft.base.errors import InvalidValueError, near_matches, quoted
from lexigraft.engine.added_vocabulary import relabelled, with_vocab
from lexigraft.engine.vocabulary_changes import check_spelling
from lexigraft.learning.settings import renamed_settings
from lexigraft.protocols.abilities import HasUnknownToken, Renaming, can
from lexigraft.protocols.added_token import AddedToken
from lexigraft.protocols.stages import Model
from lexigraft.tokenizer import Tokenizer


@checked
def rename(tokenizer: Tokenizer, names: Mapping[str, str]) -> Tokenizer:
    """The tokenizer with some tokens under new names, at the same ids.

    Flags, roles, the post-processor and the padding follow. A token can be renamed if it is an added token, or an
    entry that no text produces, such as "[unused0]"; that one becomes a special added token.

    Args:
        names: The new name for each old one.
    """
    _check_names(tokenizer, names)
    names = {old: new for old, new in names.items() if old != new}
    check_spelling(tokenizer, names.values())
    model = _renamed(tokenizer.model, {old: new for old, new in names.items() if old in tokenizer._vocab})

    unused = [AddedToken(old, special=True) for old in names if old not in tokenizer.added_vocabulary.ids]
    added = tokenizer.added_vocabulary.add(unused, None, tokenizer._vocab)
    renamed = relabelled(added, {content: (names.get(content, content), at) for content, at in added.ids.items()})
    # An inferred role may have rested on the old name.
    roles = {**tokenizer._roles, **{role: names[token] for role, token in tokenizer.roles.items() if token in names}}
    references = tokenizer._rebound(lambda token: (names[token], added.ids[token]) if token in names else None)
    settings = renamed_settings(tokenizer.settings, names, tokenizer.added_vocabulary.ids)
    former = {names.get(token, token): earlier for token, earlier in tokenizer.former_names.items()}
    former |= {new: (*tokenizer.former_names.get(old, ()), old) for old, new in names.items()}
    return tokenizer._evolve(
        _former_names=former, _model=model, added_vocabulary=renamed, _roles=roles, _settings=settings, **references
    )


def _check_names(tokenizer: Tokenizer, names: Mapping[str, str]) -> None:
    given: dict[str, str] = {}
    for old, new in names.items():
        AddedToken(old), AddedToken(new)  # both must be fit to be tokens
        if not tokenizer._entry(old):
            hint = f"; {near_matches(old, added)}" if len(added := tokenizer.added_vocabulary.ids) > 0 else ""
            raise InvalidValueError(f"cannot rename {quoted(old)}: it is not in the vocabulary{hint[:200]}")
        if (entry := tokenizer._entry(new)) and new not in names:
            raise InvalidValueError(
                f"cannot rename {quoted(old)} to {quoted(new)}, which is the token with id {entry[1]}"
            )
        if given.setdefault(new, old) != old:
            raise InvalidValueError(f"cannot rename both {quoted(given[new])} and {quoted(old)} to {quoted(new)}")
        if _is_in_use(tokenizer, old):
            raise InvalidValueError(
                f"cannot rename {quoted(old)}: it is not reserved, since the model uses it for ordinary text. "
                "Use with_tokens or fold to add a token, and prune to remove one"
            )


def _is_in_use(tokenizer: Tokenizer, token: str) -> bool:
    model, token_id = tokenizer.model, tokenizer._vocab.get(token)
    if token_id is None or (can(model, HasUnknownToken) and token == model.unk_token):
        return False
    if token in tokenizer.added_vocabulary.ids:
        return token not in tokenizer._special and len(token) == 1
    # Its text, as decoding gives it, may be a word, the end of one, or a part of a character.
    alone, inside = tokenizer.decode([token_id]), tokenizer.decode([token_id, token_id])
    texts = [alone, f"a {alone}", f"a{alone}", inside, f"a{inside[len(alone) :]}"]
    return (
        "\ufffd" in alone
        or token_id in tokenizer.encode_batch(texts, None, False, truncation=None, padding=None).flat_ids
    )


def _renamed(model: Model, names: Mapping[str, str]) -> Model:
    if not names:
        return model
    if can(model, Renaming):
        return model.renamed(names)
    return with_vocab(model, {names.get(token, token): token_id for token, token_id in model.vocab.items()})
