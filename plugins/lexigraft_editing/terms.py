"""Adding a list of terms as it comes, and noticing added tokens that would cut words."""

import re
import unicodedata
import warnings
from collections.abc import Callable, Iterable

from attrs import frozen

import lexigraft
from lexigraft import AddedToken, InvalidTypeError, InvalidValueError, Tokenizer
from lexigraft.plugin import check_text, checked, listed, quoted, warn

_UNSPACED_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN")


@frozen
class TermsReport:
    """What `add_terms` did with each term."""

    folded: tuple[str, ...]
    """The terms that became words of the model."""
    added: tuple[str, ...]
    """The terms that became added tokens, which match only as whole words."""
    present: tuple[str, ...]
    """The terms that were one token already."""
    erased: tuple[str, ...]
    """The terms that were left out, because the tokenizer's normalizer or pre-tokenizer leaves nothing of them."""

    def __str__(self) -> str:
        groups = {
            "folded": self.folded,
            "added as whole words": self.added,
            "already one token": self.present,
            "left out, since the tokenizer erases them": self.erased,
        }
        return "\n".join(
            f"{label}: {len(terms):,} ({', '.join(map(quoted, terms))})" for label, terms in groups.items() if terms
        )


@checked
def add_terms(
    tokenizer: Tokenizer, terms: Iterable[str], *, report: Callable[[TermsReport], object] | None = None
) -> Tokenizer:
    """The tokenizer with each term as one token. No id moves.

    A term is folded into the model if it can be. Any other, such as one that the pre-tokenizer cuts at a space or a
    hyphen, becomes an added token that matches only as a whole word.

    Args:
        terms: A list, or a `Corpus` of a text file or of a table's column. White space around a term is dropped.
        report: Is called with what was done.
    """
    if isinstance(terms, str | bytes):
        raise InvalidTypeError(f"terms must be a list of terms, as in [{terms!r:.60}]")
    given = sorted(terms) if isinstance(terms, set | frozenset) else list(terms)
    for index, term in enumerate(given):
        check_text(term, index)
    given = list(dict.fromkeys(filter(None, map(str.strip, given))))
    batch = tokenizer.encode_batch(given, add_special_tokens=False, truncation=None, padding=None)
    word_counts = {term: len(set(encoding.word_ids)) for term, encoding in zip(given, batch, strict=True)}

    words = [term for term in given if word_counts[term] == 1] if hasattr(tokenizer.model, "fold") else []
    reports: list[lexigraft.FoldReport] = []
    try:
        result = lexigraft.fold(tokenizer, words, report=reports.append) if words else tokenizer
    except InvalidValueError:
        with warnings.catch_warnings(action="ignore"):
            words = _foldable(tokenizer, words)
        result = lexigraft.fold(tokenizer, words, report=reports.append) if words else tokenizer
    present = {*(reports[0].present if reports else ()), *(token.content for token in tokenizer.added_tokens.values())}
    taken = present.union(words)
    others = [term for term in given if word_counts[term] and term not in taken]
    if others:
        result = result.with_tokens([AddedToken(term, single_word=True) for term in others])
    if report:
        folded = tuple(term for term in words if term not in present)
        erased = tuple(term for term in given if not word_counts[term])
        report(TermsReport(folded, tuple(others), tuple(term for term in given if term in present), erased))
    return result


def _foldable(tokenizer: Tokenizer, words: list[str]) -> list[str]:
    """Those of the words that the model accepts. Only `fold` can tell, so a list that it refuses is halved."""
    try:
        lexigraft.fold(tokenizer, words)
    except InvalidValueError:
        half = len(words) // 2
        return _foldable(tokenizer, words[:half]) + _foldable(tokenizer, words[half:]) if half else []
    return words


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
    return is_word_character and not unicodedata.name(character, "").startswith(_UNSPACED_SCRIPTS)
