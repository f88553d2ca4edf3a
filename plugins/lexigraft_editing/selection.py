"""Finding the tokens that names, scripts or a pattern mean."""

from collections.abc import Iterable

import regex

from lexigraft import InvalidTypeError, InvalidValueError, Tokenizer
from lexigraft.plugin import listed, quoted, warn

# In UTF-8, the start of a character whose other bytes are missing.
_UNFINISHED = regex.compile(rb"(?:[\xC2-\xDF]|[\xE0-\xEF][\x80-\xBF]?|[\xF0-\xF4][\x80-\xBF]{0,2})\Z")
_SEARCH_SECONDS = 2


def select(tokenizer: Tokenizer, tokens: Iterable[str], scripts: Iterable[str], pattern: str | None) -> set[str]:
    """The entries that are named, that have a character of one of the scripts, or in which the pattern is found."""
    names, script_names = _strings("tokens", tokens), _strings("scripts", scripts)
    chosen = _named(tokenizer, names)
    if not script_names and pattern is None:
        return chosen
    spelling, added = tokenizer.spelling, tokenizer.added_vocabulary.ids
    texts = {token: spelling.read(token).data for token in tokenizer.model.vocab if token not in added}
    for script in script_names:
        chosen |= _reported(_of_script(texts, script), f"has a character of the script {quoted(script)}")
    if pattern is not None:
        # Added tokens were put there on purpose, so a pattern such as \d must not take them along with the others.
        found = _matching({token: _plain(data) for token, data in texts.items()}, pattern)
        chosen |= _reported(found or _matching(dict(zip(added, added, strict=True)), pattern), "matches the pattern")
    return chosen


def _strings(name: str, values: Iterable[str]) -> list[str]:
    if isinstance(values, str | bytes):
        raise InvalidTypeError(f"{name} must be a list, as in [{values!r}]")
    values = list(values)
    if wrong := [value for value in values if not isinstance(value, str)]:
        raise InvalidTypeError(f"{name} must hold only str, not {wrong[0]!r:.60}")
    return values


def _named(tokenizer: Tokenizer, names: list[str]) -> set[str]:
    """A name that is not an entry is taken as text, which must encode to one known token."""
    entries = {name for name in names if tokenizer.token_to_id(name) is not None}
    texts = [name for name in names if name not in entries]
    rows = tokenizer.encode_batch(texts, add_special_tokens=False, truncation=None, padding=None, seed=0)
    found = [tokenizer.id_to_token(row.ids[0]) if len(row) == 1 else None for row in rows]
    unknown = (None, getattr(tokenizer.model, "unk_token", None))
    if absent := [text for text, token in zip(texts, found, strict=True) if token in unknown]:
        raise InvalidValueError(f"cannot remove {listed(absent, 20)}: the vocabulary has no such token")
    return entries.union(filter(None, found))


def _reported(tokens: set[str], condition: str) -> set[str]:
    if not tokens:
        warn(f"no token {condition}")
    return tokens


def _of_script(texts: dict[str, bytes], script: str) -> set[str]:
    try:
        if not regex.fullmatch(r"[\w -]+", script):
            raise regex.error("not a name")
        search = regex.compile(rf"\p{{Script={script}}}").search
    except regex.error:
        raise InvalidValueError(
            f'Unicode has no script {quoted(script)}; some are "Latin", "Cyrillic", "Arabic", "Han", "Hiragana", '
            '"Katakana" and "Hangul"'
        ) from None

    def has_script(data: bytes) -> bool:
        if search(data.decode(errors="ignore")):
            return True
        # The start of a character counts if the first and the last character that it can become are of the script.
        start = _UNFINISHED.search(data)
        return start is not None and all(
            search((start[0] + end * 3).decode(errors="ignore")) for end in (b"\x80", b"\xbf")
        )

    return {token for token, data in texts.items() if has_script(data)}


def _plain(data: bytes) -> str:
    """A token's text, without the space that only says that it starts a word."""
    return (data.removeprefix(b" ") if data.strip() else data).decode(errors="replace")


def _matching(texts: dict[str, str], pattern: str) -> set[str]:
    try:
        search = regex.compile(pattern).search
        return {token for token, text in texts.items() if search(text, timeout=_SEARCH_SECONDS)}
    except regex.error as error:
        raise InvalidValueError(f"the pattern {quoted(pattern)} is not a regular expression: {error}") from None
    except TimeoutError:
        raise InvalidValueError(f"the pattern {quoted(pattern)} takes too long on one token; simplify it") from None
