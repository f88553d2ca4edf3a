"""Adding tokens, swapping the model and declaring roles."""

from collections.abc import Collection, Iterable, Mapping
from typing import TypeVar, get_args

from attrs import evolve

from lexigraft.added_token import AddedToken
from lexigraft.added_vocabulary import with_vocab
from lexigraft.errors import InvalidTypeError, InvalidValueError, check_choice, quoted
from lexigraft.pipeline import Pipeline
from lexigraft.protocols import AddedVocabulary, Model, Place
from lexigraft.roles import CONVENTIONS
from lexigraft.vocab import Vocab

P = TypeVar("P", bound=Pipeline)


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


def check_spelling(tokenizer: Pipeline, contents: Collection[str]) -> None:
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


def arranged(tokenizer: P, model: Model, added: AddedVocabulary) -> P:
    """A tokenizer with this model, and the added tokens in their places around it."""
    added, vocab = added.arrange(model.vocab)
    if vocab != dict(model.vocab.items()) or Vocab.of(model.vocab).row_count != len(vocab):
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
    # transformers makes every token with a role special, so doing it here keeps the ids the same there.
    declared = with_tokens(tokenizer, [as_special(tokenizer, token) for token in ordinary], "end")
    return declared._evolve(_roles={**tokenizer._roles, **roles})


def as_special(tokenizer: Pipeline, token: str | AddedToken) -> AddedToken:
    """The token marked special, with its other flags if it is already added."""
    if not isinstance(token, AddedToken):
        added = tokenizer.added_vocabulary
        token = added.tokens[added.ids[token]] if token in added.ids else AddedToken(token)
    return evolve(token, special=True)
