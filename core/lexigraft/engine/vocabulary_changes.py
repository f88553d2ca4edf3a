"""Adding tokens, swapping the model and declaring roles."""

from collections.abc import Collection, Iterable, Mapping
from typing import Protocol, TypeVar, get_args

from attrs import evolve

from lexigraft.base.errors import InvalidTypeError, InvalidValueError, check_choice, listed, quoted, warn
from lexigraft.engine.added_vocabulary import relabelled, with_vocab
from lexigraft.engine.components import Components
from lexigraft.protocols.abilities import can
from lexigraft.protocols.added_token import AddedToken
from lexigraft.protocols.roles import CONVENTIONS
from lexigraft.protocols.stages import AddedVocabulary, Model, Place
from lexigraft.protocols.vocab import Vocab

P = TypeVar("P", bound=Components)


class Renaming(Protocol):
    def renamed(self, names: Mapping[str, str]) -> Model:
        """The model with some tokens under new names, in its options too."""


def with_tokens(tokenizer: P, tokens: Iterable[str | AddedToken], place: Place) -> P:
    if isinstance(tokens, str | bytes | AddedToken) or not hasattr(tokens, "__iter__"):
        raise InvalidTypeError(f"tokens must be a list of tokens, as in [{tokens!r}]")
    check_choice("place", place, get_args(Place))
    # A set has another order in every process, and ids must not.
    tokens = sorted(tokens, key=repr) if isinstance(tokens, set | frozenset) else list(tokens)
    before = tokenizer.added_vocabulary
    added = before.add(tokens, place, tokenizer._model.vocab)
    contents = [token if isinstance(token, str) else token.content for token in tokens]
    check_spelling(tokenizer, [content for content in contents if not content.isascii() and content not in before.ids])
    if place == "front":
        return arranged(tokenizer, tokenizer._model, added)
    return tokenizer._with_vocabulary(tokenizer._model, added)


def check_spelling(tokenizer: Components, contents: Collection[str]) -> None:
    """Refuse an added token that is also the byte-level spelling of other text: a file gives the two one id."""
    if not contents or (respelling := tokenizer.respelling) is None:
        return
    vocab = tokenizer._model.vocab
    for content in contents:
        spelled = respelling.to_bytes(content)
        if spelled not in (None, content.encode()) and (len(content) == 1 or content in vocab):
            raise InvalidValueError(
                f"cannot add {quoted(content)}: in this byte-level vocabulary that is the name of the token for "
                f"the bytes {spelled!r}, and a tokenizer.json cannot give two tokens one name. "
                "To make one token of that text, fold it instead"
            )


def with_model(tokenizer: P, model: Model) -> P:
    tokenizer._evolve(_model=model)._check()
    added = tokenizer.added_vocabulary
    lost = [token for token in tokenizer._referenced() if token not in added.ids and token not in model.vocab]
    return arranged(tokenizer, model, added.add([AddedToken(token, special=True) for token in lost], "end", {}))


def with_ids_kept(tokenizer: P, model: Model) -> P:
    """The tokenizer with a model that has grown or shrunk around the added tokens, which all keep their ids."""
    tokenizer._evolve(_model=model)._check()
    added, vocab, before = tokenizer.added_vocabulary, Vocab.of(model.vocab), tokenizer._vocab
    for content, token_id in added.ids.items():
        # A file may already give the id to two tokens, and that is not this change's doing.
        if (other := vocab.token(token_id)) not in (None, content, before.token(token_id)):
            raise InvalidValueError(
                f"the model gives {quoted(other or '')} the id {token_id}, which belongs to the added token "
                f"{quoted(content)}; number new tokens from the tokenizer's id_limit"
            )
    if lost := [token for token in tokenizer._referenced() if token not in added.ids and token not in vocab]:
        raise InvalidValueError(f"the model lacks {listed(lost)}, which a role, the post-processor or padding needs")
    at_end = [content for content in added.ids if added.place_of(content) == "end"]
    return tokenizer._with_vocabulary(model, added.add(at_end, None, {}))


def close_gaps(tokenizer: P, model: Model) -> P:
    """The tokenizer with a model that has lost tokens, and all ids closed up in their old order."""
    added = tokenizer.added_vocabulary
    closed = {old: new for new, old in enumerate(sorted({*model.vocab.values(), *added.ids.values()}))}
    return tokenizer._with_vocabulary(
        with_vocab(model, {token: closed[token_id] for token, token_id in model.vocab.items()}),
        relabelled(added, {content: (content, closed[token_id]) for content, token_id in added.ids.items()}),
    )


def relabel(tokenizer: P, names: Mapping[str, str | None]) -> P:
    """See `Tokenizer.relabel`."""
    new = {old: name for old, name in names.items() if name is not None}
    check_spelling(tokenizer, new.values())
    model = tokenizer.model if new else tokenizer._model
    if stored := {old: name for old, name in new.items() if old in tokenizer._vocab}:
        if can(model, Renaming):
            model = model.renamed(stored)
        else:
            model = with_vocab(model, {stored.get(token, token): at for token, at in model.vocab.items()})
    unused = [AddedToken(old, special=True) for old in new if old not in tokenizer.added_vocabulary.ids]
    added = tokenizer.added_vocabulary.add(unused, None, tokenizer._vocab)
    ids = added.ids
    former = {name: before for old, before in tokenizer.former_names.items() if (name := names.get(old, old))}
    return tokenizer._evolve(
        _model=model,
        added_vocabulary=relabelled(
            added, {old: (name, at) for old, at in ids.items() if (name := names.get(old, old))}
        ),
        # An inferred role may have rested on the old name.
        _roles={**tokenizer._roles, **{role: new[token] for role, token in tokenizer.roles.items() if token in new}},
        _former_names=former | {name: (*tokenizer.former_names.get(old, ()), old) for old, name in new.items()},
        **tokenizer._rebound(lambda token: (new[token], ids[token]) if token in new else None),
    )


def arranged(tokenizer: P, model: Model, added: AddedVocabulary) -> P:
    """A tokenizer with this model, and the added tokens in their places around it."""
    added, vocab = added.arrange(model.vocab)
    is_same = vocab is model.vocab or vocab == dict(model.vocab.items())
    if not is_same or Vocab.of(model.vocab).row_count != len(vocab):
        model = with_vocab(model, vocab)
    return tokenizer._with_vocabulary(model, added)


def with_roles(tokenizer: P, roles: Mapping[str, str | None]) -> P:
    ordinary = []
    for role, token in roles.items():
        check_choice("a role", role, CONVENTIONS)
        if token is None:
            continue
        if not isinstance(token, str):
            raise InvalidTypeError(f"the role {role} takes a token's text or None, not {token!r}")
        if not tokenizer._entry(token):
            raise InvalidValueError(
                f"{quoted(token)} cannot have the role {role}, because it is not in the vocabulary; "
                f"add it first: with_tokens([AddedToken({quoted(token)}, special=True)])"
            )
        if token not in tokenizer._special:
            ordinary.append(token)
    # Model libraries make every token with a role special, so doing it here keeps the ids the same there.
    declared = with_tokens(tokenizer, [as_special(tokenizer, token) for token in ordinary], "end")
    result = declared._evolve(_roles={**tokenizer._roles, **roles})
    written: list[str] = []
    result._rebound(written.append)
    for role, old in tokenizer.roles.items():
        if (new := roles.get(role)) and old in written and old not in result.roles.values():
            warn(
                f"the {role} token is now {quoted(new)}, but the post-processor or the padding still writes "
                f"{quoted(old)}; replace that stage too, or rename {quoted(old)} instead"
            )
    return result


def as_special(tokenizer: Components, token: str | AddedToken) -> AddedToken:
    """The token marked special, with its other flags if it is already added."""
    if not isinstance(token, AddedToken):
        added = tokenizer.added_vocabulary
        token = added.tokens[added.ids[token]] if token in added.ids else AddedToken(token)
    return evolve(token, special=True)
