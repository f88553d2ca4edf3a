"""Changing tokens that are named one by one: the operations `add` and `roles`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Final, Literal, TypeAlias

import lexigraft
from lexigraft import AddedToken, InvalidValueError, Tokenizer
from lexigraft.plugin import Documents, Operation, StepContext, near_matches, quoted
from lexigraft_editing.operations import check_model_can, check_renaming
from lexigraft_editing.terms import add_terms
from lexigraft_editing.whole_words import warn_of_cut_words

_FLAGS: Final = ("special", "single_word", "lstrip", "rstrip")
_ROLES: Final = ("unk", "bos", "eos", "pad", "cls", "sep", "mask")
_RoleToken: TypeAlias = str | Literal[False] | None


def add(
    tokenizer: Tokenizer,
    tokens: Sequence[str | AddedToken] = (),
    *,
    terms: Documents | None = None,
    fold: bool = False,
    special: bool = False,
    single_word: bool = False,
    lstrip: bool = False,
    rstrip: bool = False,
    normalized: bool | None = None,
    place: Literal["front", "end"] = "end",
    id: int | None = None,
    rename: Mapping[str, str] | None = None,
    role: str | Sequence[str] = (),
    report: Callable[[object], object] | None = None,
) -> Tokenizer:
    """Add tokens, fold words into the model, rename tokens, or give them roles.

    It renames first, then adds or folds, and declares roles last.

    Args:
        tokens: The tokens. In a pipeline, one may be a table of the arguments of `AddedToken`, with its own flags.
        terms: Files of terms. Each becomes one token with the space before it, or is named and left out.
        fold: Make the tokens words of the model's own vocabulary, and print the intermediate tokens that this takes.
        special: No trainer sees the tokens, and decoding skips them.
        single_word: Match the tokens only as whole words.
        lstrip: Let the tokens take the white space on their left.
        rstrip: Let the tokens take the white space on their right.
        normalized: Whether the tokens are matched after the normalizer has run. By default all but special ones are.
        place: Where the tokens go. At the front they move every other id.
        id: Pin the one token to this id.
        rename: An old name and a new one, for a token that keeps its id.
        role: ROLE=TOKEN declares unk, bos, eos, pad, cls, sep or mask. transformers finds roles only in a folder.
    """
    if rename:
        tokenizer = lexigraft.rename(tokenizer, rename)
    if tokens and fold:
        tokenizer = lexigraft.fold(tokenizer, _contents(tokens), report=report)
    elif tokens:
        flags: dict[str, Any] = dict(zip(_FLAGS, (special, single_word, lstrip, rstrip), strict=True))
        flags |= {"normalized": normalized, "id": id}
        added = [AddedToken(token, **flags) if isinstance(token, str) else token for token in tokens]
        warn_of_cut_words(tokenizer, added)
        tokenizer = tokenizer.with_tokens(added, place=place)
    if terms is not None:
        tokenizer = add_terms(tokenizer, terms, report=report)
    return roles(tokenizer, **_assigned(role)) if role else tokenizer


def _contents(tokens: Sequence[str | AddedToken]) -> list[str]:
    return [token.strip() if isinstance(token, str) else token.content for token in tokens]


def _assigned(assignments: str | Sequence[str]) -> dict[str, _RoleToken]:
    found: dict[str, _RoleToken] = {}
    for assignment in [assignments] if isinstance(assignments, str) else assignments:
        role, equals, token = assignment.partition("=")
        if role not in _ROLES:
            raise InvalidValueError(f"unknown role {quoted(role)}; {near_matches(role, _ROLES)}")
        if not equals or role in found:
            raise InvalidValueError(f"write {role}=TOKEN once, or {role}= to declare that there is none")
        found[role] = token or False
    return found


def _check_add(given: Any, context: StepContext) -> None:
    if not (given.tokens or given.terms is not None or given.rename or given.role):
        context.refuse("there is nothing to do: give tokens, a file, terms, a rename or a role")
    has_flags = any(getattr(given, flag) for flag in _FLAGS) or given.normalized is not None
    if (given.fold or not given.tokens) and (has_flags or given.place != "end" or given.id is not None):
        context.refuse("place, id and flags such as special are for tokens to add, and not for fold, terms or rename")
    if given.id is not None and (len(given.tokens) != 1 or given.place != "end"):
        context.refuse("id takes exactly one token, and no place")
    with context.key("rename"):
        check_renaming(given.rename or {}, context)
    if given.fold:
        check_model_can("fold", context)
    with context.key("tokens"):
        tokens = [AddedToken(token) if isinstance(token, str) else token for token in given.tokens]
    context.will_add([token.content for token in tokens], others=given.fold or given.terms is not None)
    with context.key("role"):
        try:
            _assigned(given.role)
        except InvalidValueError as error:
            context.refuse(str(error))


def roles(
    tokenizer: Tokenizer,
    *,
    unk: _RoleToken = None,
    bos: _RoleToken = None,
    eos: _RoleToken = None,
    pad: _RoleToken = None,
    cls: _RoleToken = None,
    sep: _RoleToken = None,
    mask: _RoleToken = None,
) -> Tokenizer:
    """Declare which token has which role or, with false, that none has it.

    Args:
        unk: The token for unknown text.
        bos: The token that starts a text.
        eos: The token that ends a text.
        pad: The token that pads.
        cls: The token whose output stands for the whole text.
        sep: The token between two texts.
        mask: The token that hides another.
    """
    given = dict(zip(_ROLES, (unk, bos, eos, pad, cls, sep, mask), strict=True))
    return tokenizer.with_roles(
        **{role: None if token is False else token for role, token in given.items() if token is not None}
    )


def _check_roles(given: Any, context: StepContext) -> None:
    context.will_add(())
    for role in _ROLES:
        if isinstance(token := getattr(given, role), str):
            with context.key(role):
                context.will_use(token)


ADD = Operation(add, check=_check_add)
ROLES = Operation(roles, check=_check_roles)
