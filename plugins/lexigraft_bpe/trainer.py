"""Learning merges from word counts."""

from array import array
from collections import Counter
from collections.abc import Container, Sequence
from itertools import chain, islice, product
from typing import Any

from attrs import evolve, field, frozen
from attrs.validators import optional

from lexigraft import AddedToken, InvalidValueError, WordCounts
from lexigraft.plugin import Training, Vocab, abilities, check_count, must_be
from lexigraft_bpe.learning import Indexer, MergeRule, best_merges, take_merges
from lexigraft_bpe.merges import Merges
from lexigraft_bpe.model import BPE
from lexigraft_bpe.pairs import index_pairs, index_words
from lexigraft_bpe.segments import Segments, count_characters
from lexigraft_bpe.spelling import BYTE_TOKENS, Markers, byte_lookalikes
from lexigraft_text.trainer_options import as_alphabet, as_special_tokens


@frozen(kw_only=True)
class BpeTrainer:
    """Starts from the characters, and merges the most frequent pair of neighbours until the vocabulary is full.

    >>> model = BpeTrainer(vocab_size=5).train(WordCounts({"low": 5, "lol": 2}), Training())
    >>> list(model.merges)
    [('l', 'o'), ('lo', 'w')]
    """

    vocab_size: int = field(default=30_000, validator=must_be(int))
    """The most tokens there may be, added ones included."""
    min_frequency: int = field(default=0, validator=must_be(int))
    """A pair that is rarer is not merged."""
    show_progress: bool = field(default=True, validator=must_be(bool))
    special_tokens: tuple[str | AddedToken, ...] = field(default=(), converter=as_special_tokens)
    limit_alphabet: int | None = field(default=None, validator=optional(must_be(int)))
    """The most characters to keep; the rarest go first."""
    initial_alphabet: tuple[str, ...] = field(default=(), converter=as_alphabet)
    """Characters to keep even if the text lacks them. Of a longer string, the first character counts."""
    continuing_subword_prefix: str | None = field(default=None, validator=optional(must_be(str)))
    """None keeps that of the model that is being replaced, as for the suffix."""
    end_of_word_suffix: str | None = field(default=None, validator=optional(must_be(str)))
    max_token_length: int | None = field(default=None, validator=optional(must_be(int, least=1)))
    """The most characters that a token may have, not counting its prefix and suffix."""
    split_digits: bool = field(default=False, validator=must_be(bool))
    """Whether each digit stays a token of its own."""

    def train(self, words: WordCounts, job: Training) -> BPE:
        """A model whose tokens are, in order: the unknown token, the bytes, the alphabet, and the merges' results."""
        return self._train(words, job)

    def _train(self, words: WordCounts, job: Training, indexer: Indexer | None = None) -> BPE:
        blank = self._blank(job)
        markers = blank._markers
        fixed = [] if blank.unk_token is None else [blank.unk_token]
        fixed += BYTE_TOKENS if blank.byte_fallback else ()
        alphabet = self._alphabet(words, markers, job.respelling)
        tokens = list(dict.fromkeys(fixed + alphabet))
        room = job.room(self.vocab_size, tokens)

        # Like `tokenizers`, drop what `limit_alphabet` left out, so that its neighbours meet.
        speller = evolve(blank, vocab=Vocab.from_rows(tokens), unk_token=None, ignore_merges=False)
        names = dict(enumerate(tokens))
        has_rules = self.max_token_length is not None or self.split_digits or blank.byte_fallback
        rule = self._rule(markers, job.respelling)._replace(
            fixed={speller.vocab[token] for token in fixed} if has_rules else (),
            forbidden=job.reserved.union(byte_lookalikes() if blank.byte_fallback else ()),
        )
        with job.progress("Learning merges", room) as advance:
            index = indexer(speller, words, names) if indexer else index_words(speller, words)
            ids, _, vocab = take_merges(
                index, names, Vocab(), tokens, room, rule, min_frequency=self.min_frequency, advance=advance
            )
        return evolve(blank, vocab=vocab, merges=Merges(ids, vocab, markers.prefix))

    def _blank(self, job: Training) -> BPE:
        """A model with no tokens, and the options that the result will have."""
        options: dict[str, Any] = {"vocab": {}, "merges": ()}
        for name in ("continuing_subword_prefix", "end_of_word_suffix"):
            if getattr(self, name) is not None:
                options[name] = getattr(self, name)
        if isinstance(job.model, BPE):
            return evolve(job.model, **options)
        # Text that a model of another kind could not spell must not start to vanish.
        unk_token, byte_fallback = getattr(job.model, "unk_token", None), getattr(job.model, "byte_fallback", False)
        return BPE(unk_token=unk_token, byte_fallback=byte_fallback, **options)

    def _alphabet(self, words: WordCounts, markers: Markers, respelling: abilities.Respelling | None) -> list[str]:
        """The characters by code point, and then their marked forms."""
        seen = count_characters(words, markers)
        counts: Counter[str] = Counter()
        for (char, _, _), count in seen.items():
            counts[char] += count
        closed = set(respelling.alphabet if respelling else ())
        initial = set(self.initial_alphabet)
        ranked = sorted({*counts, *initial} - closed, key=lambda char: (char not in initial, -counts[char], char))
        chars = closed.union(
            ranked if self.limit_alphabet is None else ranked[: max(self.limit_alphabet - len(closed), 0)]
        )
        if not any(markers):
            return sorted(chars)
        places = chain((place for place in seen if place[0] in chars), product(closed, (False, True), (False, True)))
        return sorted(chars) + sorted({markers.write(*place) for place in places} - chars)

    def _rule(self, markers: Markers, respelling: abilities.Respelling | None) -> MergeRule:
        """The merges that the options allow."""

        def keeps_digits_apart(text: str) -> bool:
            if respelling:
                # Of a digit that takes several bytes, the bytes may join, but nothing else may join them.
                text = (respelling.to_bytes(text) or b"").decode(errors="replace")
            return len(text) == 1 or not any(map(str.isdecimal, text))

        return MergeRule(markers, (), (), self.max_token_length, keeps_digits_apart if self.split_digits else None)

    @staticmethod
    def learn_merges(
        words: Sequence[Sequence[str]],
        counts: Sequence[int],
        *,
        new_tokens: int,
        prefix: str = "",
        forbidden: Container[str] = (),
        keep: Sequence[Sequence[str]] = (),
        min_frequency: int = 1,
        max_token_length: int | None = None,
        places: Sequence[int] | None = None,
    ) -> list[tuple[str, str]]:
        """Up to `new_tokens` merges for words that are already cut into tokens, the most frequent first.

        A merge makes its left token followed by what comes after `prefix` in its right one. Each makes a different
        token, which is in no word, is not `forbidden`, and has at most `max_token_length` characters after the prefix.
        Neighbours in a word of `keep` are never merged. Nor is a pair that stands in only one place, if `places` has a
        number from `WordCounter.places_of` for each word.

        >>> BpeTrainer.learn_merges([["un", "##do"], ["un", "##do", "##ne"]], [3, 1], new_tokens=5, prefix="##")
        [('un', '##do'), ('undo', '##ne')]
        """
        check_count("new_tokens", new_tokens)
        if len(words) != len(counts) or (len(counts) and not 0 <= min(counts) <= max(counts) < 1 << 63):
            raise InvalidValueError("counts must hold one number from 0 to 2**63 - 1 for each word")
        if places and (len(places) != len(words) or not 0 <= min(places) <= max(places) < 1 << 32):
            raise InvalidValueError("places must hold one number from 0 to 2**32 - 1 for each word")
        origins = memoryview(array("Q", places)) if places else None
        names = dict(enumerate(sorted({*chain.from_iterable(words), *chain.from_iterable(keep)})))
        ids = {token: symbol for symbol, token in names.items()}

        def allows(left: int, right: int, token: str) -> bool:
            fits = max_token_length is None or len(token.removeprefix(prefix)) <= max_token_length
            return fits and token not in ids

        merges = best_merges(
            index_pairs(Segments.of((map(ids.__getitem__, word) for word in words), counts), len(names), origins),
            names,
            len(names),
            prefix=prefix,
            taken=forbidden,
            min_frequency=min_frequency,
            allows=allows,
            keep=Segments.of((map(ids.__getitem__, word) for word in keep), [1] * len(keep)),
        )
        return [(names[left], names[right]) for _, left, right, _ in islice(merges, new_tokens)]
