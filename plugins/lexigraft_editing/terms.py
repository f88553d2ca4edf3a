"""Making one token of each term of a list, in whichever way this tokenizer allows."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from enum import IntEnum
from typing import Final

from attrs import frozen

from lexigraft import AddedToken, InvalidTypeError, InvalidValueError, Tokenizer
from lexigraft.plugin import check_text, checked, listed, quoted, warn
from lexigraft_editing.folding import fold_forms, forms_of
from lexigraft_editing.protection import intruders, protected_texts
from lexigraft_editing.whole_words import is_unspaced

_FRAMES: Final = ("{}", "{} a", "a {}", "a {} a", "a {}, a", "a ({}) a", "a\n{}\na")
"""Where a term is tried. Only the letter a stands around it, since a small vocabulary may lack other words."""


class _Way(IntEnum):
    """The ways to make a token of a term, in the order in which they are tried."""

    ADDED_UNSPACED = 0
    FOLDED = 1
    ADDED = 2
    FOLDED_AFTER_A_SPACE = 3
    ADDED_AFTER_A_SPACE = 4


@frozen
class TermsReport:
    """What `add_terms` did with each term."""

    folded: tuple[str, ...]
    """The terms that became words of the model."""
    added: tuple[str, ...]
    """The terms that became added tokens."""
    present: tuple[str, ...]
    """The terms that were one token already."""
    erased: tuple[str, ...]
    """The terms that were left out, because the tokenizer's normalizer or pre-tokenizer leaves nothing of them."""
    left_out: tuple[str, ...] = ()
    """Those that were left out because one token would not decode rightly, or would change protected text."""
    after_a_space: tuple[str, ...] = ()
    """Those of the terms that are one token only after a space. At the start of a line they keep their old tokens."""

    def __setstate__(self, state: dict[str, tuple[str, ...]]) -> None:
        TermsReport.__init__(self, **state)  # an older pickle lacks the fields that have defaults

    def __str__(self) -> str:
        groups = {
            "folded": self.folded,
            "added as whole words": self.added,
            "already one token": self.present,
            "one token only after a space": self.after_a_space,
            "left out, since the tokenizer erases them": self.erased,
            "left out, since one token would not decode rightly or would change the model's prompts": self.left_out,
        }
        return "\n".join(
            f"{label}: {len(terms):,} ({', '.join(map(quoted, terms))})" for label, terms in groups.items() if terms
        )


@checked
def add_terms(
    tokenizer: Tokenizer, terms: Iterable[str], *, report: Callable[[TermsReport], object] | None = None
) -> Tokenizer:
    """The tokenizer with each term as one token, together with the space before it. No id moves.

    A term is folded into the model if it can be. Any other, such as one that the pre-tokenizer cuts at a space or a
    hyphen, becomes an added token. Each is then tried in sentences, and is left out if the text does not come back.

    Args:
        terms: A list, or a `Corpus` of a text file or of a table's column. White space around a term is dropped.
        report: Is called with what was done. Without it, a warning names the terms that were left out.
    """
    given = _distinct(terms)
    erased = {term for term, words in zip(given, tokenizer.spelling.pieces(given), strict=True) if not words}
    trial = _Trial(tokenizer)
    missing = trial.failing(tokenizer, {term: _Way.FOLDED for term in given if term not in erased})
    missing = [term for term in missing if term not in tokenizer.added_vocabulary.ids]
    ways = {term: _Way.ADDED_UNSPACED if is_unspaced(term[0]) else _Way.FOLDED for term in missing}
    while True:
        result, refused = trial.apply(ways)
        if not (failed := refused or trial.failing(result, ways)):
            break
        for term in failed:
            if (way := ways.pop(term)) < max(_Way):
                ways[term] = _Way(way + 1)

    def those(*wanted: _Way) -> tuple[str, ...]:
        return tuple(term for term in given if ways.get(term) in wanted)

    unchanged = set(given).difference(missing, erased)
    spaced = dict.fromkeys(those(_Way.FOLDED_AFTER_A_SPACE, _Way.ADDED_AFTER_A_SPACE), _Way.FOLDED)
    done = TermsReport(
        folded=those(_Way.FOLDED, _Way.FOLDED_AFTER_A_SPACE),
        added=those(_Way.ADDED_UNSPACED, _Way.ADDED, _Way.ADDED_AFTER_A_SPACE),
        present=tuple(term for term in given if term in unchanged),
        erased=tuple(term for term in given if term in erased),
        left_out=tuple(term for term in missing if term not in ways),
        after_a_space=tuple(trial.failing(result, spaced)),
    )
    if report:
        report(done)
    elif lost := done.erased + done.left_out:
        warn(f"these terms cannot be one token in this tokenizer, and are left out: {listed(lost, 20)}")
    return result


def _distinct(terms: Iterable[str]) -> list[str]:
    if isinstance(terms, str | bytes):
        raise InvalidTypeError(f"terms must be a list of terms, as in [{terms!r:.60}]")
    ordered = sorted(terms) if isinstance(terms, set | frozenset) else terms
    given = [part for term in ordered for part in (getattr(term, "parts", [term]) if isinstance(term, str) else [term])]
    for index, term in enumerate(given):
        check_text(term, index)
    return list(dict.fromkeys(filter(None, map(str.strip, given))))


class _Trial:
    """Builds a tokenizer with some terms, and finds those that do not work in it."""

    def __init__(self, base: Tokenizer) -> None:
        self._base, self._protected = base, protected_texts(base)
        plain = [frame.format("a") for frame in _FRAMES]
        self._frames = [frame for frame, back in zip(_FRAMES, _come_back(base, plain), strict=True) if back]

    def apply(self, ways: dict[str, _Way]) -> tuple[Tokenizer, list[str]]:
        """The tokenizer with the terms, or else the terms that stand in the way of making it."""
        folded = [term for term, way in ways.items() if way in (_Way.FOLDED, _Way.FOLDED_AFTER_A_SPACE)]
        pieces = self._base.spelling.pieces(folded)
        can_fold = hasattr(self._base.model, "fold")
        refused = [term for term, words in zip(folded, pieces, strict=True) if len(words) > 1 or not can_fold]
        refused += [
            term for term, way in ways.items() if way in (_Way.ADDED_UNSPACED, _Way.ADDED) and self._garbles(term)
        ]
        if refused:
            return self._base, refused
        if result := self._built(ways):
            return result, []
        accepted: dict[str, _Way] = {}
        waiting = [list(ways)]
        while waiting:  # only building can tell, so a list that fails is halved
            terms = waiting.pop()
            if self._built(more := accepted | {term: ways[term] for term in terms}):
                accepted = more
            elif half := len(terms) // 2:
                waiting += terms[half:], terms[:half]
        return self._base, [term for term in ways if term not in accepted]

    def _garbles(self, text: str) -> bool:
        """Other libraries decode an added token such as "Barré" as bytes, if each of its characters names a byte."""
        respelling = self._base.respelling
        return respelling is not None and respelling.to_bytes(text) not in (None, text.encode())

    def _built(self, ways: dict[str, _Way]) -> Tokenizer | None:
        base, targets = self._base, []
        with suppress(InvalidValueError), warnings.catch_warnings(action="ignore"):
            for way in (_Way.FOLDED, _Way.FOLDED_AFTER_A_SPACE):
                words = [term for term in ways if ways[term] is way]
                for forms in forms_of(base, words, inside=way is _Way.FOLDED).values():
                    targets += forms if way is _Way.FOLDED else forms[-1:]
            result = fold_forms(base, targets) if targets else base
            if added := list(self._added(ways)):
                result = result.with_tokens(added)
            return None if intruders(base, result, self._protected) else result
        return None

    def _added(self, ways: dict[str, _Way]) -> Iterator[AddedToken]:
        """`single_word` looks at the character before a token, so a token that starts with a space cannot have it."""
        base, seen = self._base, set()
        terms = [term for term, way in ways.items() if way not in (_Way.FOLDED, _Way.FOLDED_AFTER_A_SPACE)]
        for term, words in zip(terms, base.spelling.words(terms), strict=True):
            if tuple(words) in seen:
                continue  # the normalizer makes it equal to an earlier term
            seen.add(tuple(words))
            if ways[term] is not _Way.ADDED_AFTER_A_SPACE:
                yield AddedToken(term, single_word=not (is_unspaced(term[0]) or is_unspaced(term[-1])))
            if base.spelling.space:
                yield AddedToken(f" {term}")

    def failing(self, tokenizer: Tokenizer, ways: dict[str, _Way]) -> list[str]:
        """The terms that are not one known token, with their space, or around which the text does not come back."""
        terms, failed = list(ways), set()
        unknown = tokenizer.token_to_id(tokenizer.roles.get("unk", ""))
        [letter] = _encoded(tokenizer, ["a"])
        for frame in ("{}", "a {}", "a {} a", "a {}, a"):
            [around] = _encoded(tokenizer, [frame.replace(" {}", "").replace("{}", "")])
            at = 0 if frame == "{}" else len(letter)
            for term, ids in zip(terms, _encoded(tokenizer, map(frame.format, terms)), strict=True):
                is_one = len(ids) > at and ids[at] != unknown and ids[:at] + ids[at + 1 :] == around
                if not (is_one or (frame == "{}" and ways[term] >= _Way.FOLDED_AFTER_A_SPACE)):
                    failed.add(term)
        # A script without spaces has its terms in the middle of a run of letters.
        unspaced = [term for term in terms if is_unspaced(term[0])]
        for term, ids in zip(unspaced, _encoded(tokenizer, (f"a{term}{term}" for term in unspaced)), strict=True):
            failed.update([term] if len(ids) != len(letter) + 2 else [])
        for frame in self._frames:
            texts = [frame.format(term) for term in terms]
            failed.update(term for term, back in zip(terms, _come_back(tokenizer, texts), strict=True) if not back)
        return [term for term in terms if term in failed]


def _encoded(tokenizer: Tokenizer, texts: Iterable[str]) -> list[list[int]]:
    batch = tokenizer.encode_batch(list(texts), add_special_tokens=False, truncation=None, padding=None, seed=0)
    return [encoding.ids for encoding in batch]


def _come_back(tokenizer: Tokenizer, texts: list[str]) -> list[bool]:
    """Whether each text decodes to itself, but for what the normalizer and the pre-tokenizer drop from any text."""
    decoded = tokenizer.decode_batch(_encoded(tokenizer, texts), skip_special_tokens=False)
    return list(map(list.__eq__, tokenizer.spelling.words(decoded), tokenizer.spelling.words(texts)))
