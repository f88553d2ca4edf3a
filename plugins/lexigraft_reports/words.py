"""Which tokens no word can hold, because the normalizer or the pre-tokenizer never gives the model such a word.

A token is possible as soon as one text is found whose words hold it. We try its own text, alone and between a few
neighbours, since what a pipeline does to a character may depend on those beside it.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from itertools import product
from typing import Final, NamedTuple

from lexigraft import Tokenizer, count_words
from lexigraft.plugin import abilities, counted, listed
from lexigraft_reports.findings import Finding
from lexigraft_reports.reachability import unknown_token

# None stands for the token's own first character. The letters complete endings such as 'll and 're.
_BEFORE: Final = ("", "a", ".", " ", "1", None)
_AFTER: Final = ("", "s", "l", "e")
_LONGEST_LEAD: Final = 5
"""What a neighbour may put before a token in a word: a mark for the space, and the four bytes of a character."""

_PLACEHOLDER: Final = re.compile(r"<.+>|\[.+\]")
_PARTIAL_ENDS: Final = re.compile(rb"\A[\x80-\xbf]{1,3}|[\xc2-\xf4][\x80-\xbf]{0,2}\Z")
_FAULTY_SHARE: Final = 0.2


class _Probe(NamedTuple):
    text: str
    """What to give to the pipeline."""
    stem: str
    """What must then stand in a word."""
    continues: bool
    """Whether something must come before it in that word."""


def impossible_tokens(tokenizer: Tokenizer, known: Collection[int]) -> Iterator[tuple[bool, Finding]]:
    """The tokens that no word holds, as findings, each with whether it is a fault. `known` ids are passed over.

    Published files have such tokens too: placeholders, single characters, and strays among many sound tokens. Those
    are notes. They are a fault if no text can be spelt so, or if they crowd the end of the vocabulary, as they do
    after learning from the words of another pipeline.
    """
    model, spelling, respelling = tokenizer.model, tokenizer.spelling, tokenizer.respelling
    unknown, added = unknown_token(model), tokenizer.added_tokens
    tokens = {
        token_id: token
        for token, token_id in sorted(model.vocab.items(), key=lambda entry: entry[1])
        if token_id not in added and token_id not in known and token != unknown and not spelling.is_byte(token)
    }
    probes = {
        token_id: _probe(spelling.stem(token), spelling.continues(token), respelling)
        for token_id, token in tokens.items()
    }
    unseen = _never_seen(
        Tokenizer(model, tokenizer.normalizer, tokenizer.pre_tokenizer),
        {token_id: probe for token_id, probe in probes.items() if probe and probe.text},
    )
    suspects = {token_id for token_id, probe in unseen.items() if len(probe.text) > 1}
    suspects |= (unspellable := {token_id for token_id, probe in probes.items() if probe is None})
    suspects -= {token_id for token_id in suspects if _PLACEHOLDER.fullmatch(tokens[token_id])}
    faulty = suspects & (unspellable | _crowded_end(list(tokens), suspects))
    for is_fault, ids in ((True, faulty), (False, (unseen.keys() | unspellable) - faulty)):
        if names := tuple(tokens[token_id] for token_id in sorted(ids)):
            message = f"{counted(len(names), 'token')} that no word from the normalizer and pre-tokenizer can hold: "
            advice = "; learn tokens from texts, or from this tokenizer's own count_words" if is_fault else ""
            yield is_fault, Finding("unreachable", message + listed(names) + advice, names)


def _probe(stem: str, continues: bool, respelling: abilities.Respelling | None) -> _Probe | None:
    """How to look for a token, which is given without its markers; None if it spells no text at all."""
    if respelling is None:
        return _Probe(stem, stem, continues)
    if (data := respelling.to_bytes(stem)) is None:
        return None
    try:
        return _Probe(data.decode(), stem, continues)
    except UnicodeDecodeError:
        pass
    try:  # only the whole characters can be tried; a single byte belongs to the alphabet, used or not
        text = _PARTIAL_ENDS.sub(b"", data).decode() if len(data) > 1 else ""
    except UnicodeDecodeError:
        return None
    return _Probe(text, text and respelling.normalize(text), False)


def _never_seen(pipeline: Tokenizer, probes: Mapping[int, _Probe]) -> Mapping[int, _Probe]:
    """Counting words is the one native way to cut many texts, and any word that it finds is evidence."""
    for after, before in product(_AFTER, _BEFORE):
        if not probes:
            break
        texts = ((probe.text[0] if before is None else before) + probe.text + after for probe in probes.values())
        words = set(count_words(pipeline, texts))
        words |= {word[:-1] for word in words if after}
        leads = range(1, 1 + (_LONGEST_LEAD if before is None else 1 + len(before)))
        endings = {word[lead:] for lead in leads for word in words}
        probes = {
            token_id: probe
            for token_id, probe in probes.items()
            if probe.stem not in endings and (probe.continues or probe.stem not in words)
        }
    return probes


def _crowded_end(ids: list[int], suspects: Collection[int]) -> set[int]:
    """The longest end of `ids` of which suspects make up a large share."""
    found = longest = 0
    for length, token_id in enumerate(reversed(ids), 1):
        found += token_id in suspects
        if found >= _FAULTY_SHARE * length:
            longest = length
    return set(ids[len(ids) - longest :])
