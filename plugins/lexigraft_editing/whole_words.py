"""Noticing added tokens that would cut words."""

import re
import unicodedata
from collections.abc import Iterable

from lexigraft import AddedToken, Tokenizer
from lexigraft.plugin import listed, quoted, warn

_UNSPACED_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN")


def is_unspaced(character: str) -> bool:
    """Whether a character is of a script that is written without spaces between its words."""
    return unicodedata.name(character, "").startswith(_UNSPACED_SCRIPTS)


def warn_of_cut_words(tokenizer: Tokenizer, tokens: Iterable[AddedToken]) -> None:
    """Warn of tokens that are about to be added, and that will also match inside longer words."""
    known = {token.content for token in tokenizer.added_tokens.values()}
    cutting = [
        token.content
        for token in tokens
        if not token.single_word and token.content not in known and all(map(_is_in_spaced_word, token.content))
    ]
    if not cutting:
        return
    entries = "\n".join(tokenizer.decode_batch([token_id] for token_id in sorted(tokenizer.get_vocab().values())))
    holders = (
        (token, word)
        for token in cutting[:20]
        if token in entries
        for word in re.findall(rf"\b\w*{re.escape(token)}\w*", entries)
        if len(word) > len(token) + 2
    )
    example = next((f", such as {quoted(token)} in {quoted(word)}" for token, word in holders), "")
    warn(
        f"{listed(cutting)} will also match inside longer words, and cut them{example}. To leave such words whole, "
        "add with single_word (--single-word), or fold in place of adding (--fold)"
    )


def _is_in_spaced_word(character: str) -> bool:
    """Where no spaces are written, matching only whole words is no remedy, and matching anywhere is what is wanted."""
    is_word_character = unicodedata.category(character)[0] in "LMN"
    return is_word_character and not is_unspaced(character)
