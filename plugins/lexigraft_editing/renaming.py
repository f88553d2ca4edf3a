"""Giving reserved tokens a use."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from lexigraft import AddedToken, InvalidValueError, Tokenizer
from lexigraft.plugin import checked, near_matches, quoted
from lexigraft_editing.chat_templates import rewritten, sample_chats, templates_of


@checked
def rename(tokenizer: Tokenizer, names: Mapping[str, str]) -> Tokenizer:
    """Give some tokens new names, at the same ids.

    Flags, roles, the post-processor, the padding and the chat templates follow; if a template cannot, nothing is
    renamed. A token can be renamed if it is an added token, or an entry that no text produces, such as "[unused0]";
    that one becomes a special added token.

    Args:
        names: The new name for each old one.
    """
    _check_names(tokenizer, names)
    names = {old: new for old, new in names.items() if old != new}
    replace = _Replacer(names, tokenizer.added_vocabulary.ids)
    templates = {template: rewritten(template, replace) for template in templates_of(tokenizer)}

    def follow(value: Any, is_template: bool) -> Any:
        if isinstance(value, Mapping):
            return {key: follow(member, is_template) for key, member in value.items()}
        if isinstance(value, list | tuple):
            return [follow(member, is_template) for member in value]
        if not isinstance(value, str):
            return value
        return templates.get(value, value) if is_template else replace.in_setting(value)

    settings = {key: follow(value, key == "chat_template") for key, value in tokenizer.settings.items()}
    renamed = tokenizer.relabel(names).replace(settings=settings)
    for old, new in templates.items():
        _check_template(sample_chats(old, tokenizer), sample_chats(new, renamed), replace)
    return renamed


class _Replacer:
    """Puts new names in a text. Of the tokens that start at one place the longest counts, as it does in encoding."""

    def __init__(self, names: Mapping[str, str], added: Iterable[str]) -> None:
        self._names, self._tokens = names, {*names, *added}
        self._lengths: dict[str, list[int]] = {}
        for first, length in sorted({(token[0], len(token)) for token in self._tokens}, reverse=True):
            self._lengths.setdefault(first, []).append(length)

    def __call__(self, text: str, escape: Callable[[str], str] = str) -> str:
        pieces, at = [], 0
        while at < len(text):
            candidates = (text[at : at + length] for length in self._lengths.get(text[at], ()))
            piece = next(filter(self._tokens.__contains__, candidates), text[at])
            pieces.append(escape(self._names[piece]) if piece in self._names else piece)
            at += len(piece)
        return "".join(pieces)

    def in_setting(self, value: str) -> str:
        """A value that is a plain word, such as the name of a class, is not searched for tokens."""
        return self._names.get(value) or (value if value.isidentifier() else self(value))


def _check_template(before: list[str | None], after: list[str | None], replace: _Replacer) -> None:
    for old, new in zip(before, after, strict=True):
        if old is None or new == (wanted := replace(old)):
            continue
        if new is None:
            fault = "it would fail"
        else:
            same = next((at for at, pair in enumerate(zip(wanted, new, strict=False)) if pair[0] != pair[1]), 0)
            near = slice(max(same - 15, 0), same + 30)
            fault = f"it would write {quoted(new[near])} in place of {quoted(wanted[near])}"
        raise InvalidValueError(
            f"cannot rename, because the chat template does not follow: {fault}. It builds a name from parts, or uses "
            "it in its code. Rename without the template, and then give the tokenizer one that writes the new names"
        )


def _check_names(tokenizer: Tokenizer, names: Mapping[str, str]) -> None:
    given: dict[str, str] = {}
    for old, new in names.items():
        AddedToken(old), AddedToken(new)  # both must be fit to be tokens
        if (token_id := tokenizer.token_to_id(old)) is None:
            hint = f"; {near_matches(old, added)}" if len(added := tokenizer.added_vocabulary.ids) > 0 else ""
            raise InvalidValueError(f"cannot rename {quoted(old)}: it is not in the vocabulary{hint[:200]}")
        if (taken := tokenizer.token_to_id(new)) is not None and new not in names:
            raise InvalidValueError(f"cannot rename {quoted(old)} to {quoted(new)}, which is the token with id {taken}")
        if given.setdefault(new, old) != old:
            raise InvalidValueError(f"cannot rename both {quoted(given[new])} and {quoted(old)} to {quoted(new)}")
        if _is_in_use(tokenizer, old, token_id):
            raise InvalidValueError(
                f"cannot rename {quoted(old)}: it is not reserved, since the model uses it for ordinary text. "
                "Use with_tokens or fold to add a token, and prune to remove one"
            )


def _is_in_use(tokenizer: Tokenizer, token: str, token_id: int) -> bool:
    if token not in tokenizer.model.vocab or token == getattr(tokenizer.model, "unk_token", None):
        return False
    if token in tokenizer.added_vocabulary.ids:
        return not tokenizer.added_tokens[token_id].special and len(token) == 1
    # Its text, as decoding gives it, may be a word, the end of one, or a part of a character.
    alone, inside = tokenizer.decode([token_id]), tokenizer.decode([token_id, token_id])
    texts = [alone, f"a {alone}", f"a{alone}", inside, f"a{inside[len(alone) :]}"]
    return (
        "\ufffd" in alone
        or token_id in tokenizer.encode_batch(texts, None, False, truncation=None, padding=None).flat_ids
    )
