"""Whether word counts belong to a tokenizer. Tokens that are learned from another pipeline's words never occur."""

import zlib
from collections.abc import Sequence

from lexigraft.base.errors import InvalidValueError, listed
from lexigraft.engine.added_vocabulary import PlacedTokens
from lexigraft.learning.counting.counter import WordCounter
from lexigraft.protocols.stages import flatten
from lexigraft.protocols.word_counts import WordCounts
from lexigraft.tokenizer import Tokenizer

# Saved counts hold a digest of the words of this text, so it must never change.
_PROBE = "The  naïve cafe\u0301 ﬁrst; IT'S 1234567.89 camelCase a_b (x+=y)?!\r\n\n\t/Привет 世界です नमस्ते ² 🙂 \xa0end "
_SAMPLE = 500


def _words(tokenizer: Tokenizer, texts: Sequence[str]) -> WordCounts:
    counter = WordCounter(tokenizer._evolve(added_vocabulary=PlacedTokens()))
    counter.add(texts)
    return counter.drain()


def pipeline_of(tokenizer: Tokenizer) -> str:
    """The names of the stages that make words, and then a digest that is equal for stages that cut alike."""
    stages = [type(stage).__name__ for stage in (tokenizer.normalizer, tokenizer.pre_tokenizer) if flatten(stage)]
    digest = zlib.crc32(ascii(list(_words(tokenizer, [_PROBE]).items())).encode())
    return f"{' + '.join(stages) or 'no stages'} {digest:08x}"


def check_origin(tokenizer: Tokenizer, counts: WordCounts) -> None:
    """Refuse counts that name another pipeline or, if they name none, whose words this one would not make."""
    remedy = "pass the texts themselves, or count them with this tokenizer (count_words, or `lexigraft count`)"
    if counts.pipeline is not None:
        if counts.pipeline.rpartition(" ")[2] != (own := pipeline_of(tokenizer)).rpartition(" ")[2]:
            raise InvalidValueError(
                f"these counts were made by the pipeline {counts.pipeline}, and this tokenizer's is {own}, "
                f"which cuts text into other words; {remedy}"
            )
        return
    respelling = tokenizer.respelling
    foreign = [word for word in counts if respelling and respelling.to_bytes(word) is None]
    if not foreign:
        sample = list(counts)[:: len(counts) // _SAMPLE + 1]
        texts = [(respelling.to_bytes(w) or b"").decode(errors="ignore") for w in sample] if respelling else sample
        made = "\ud800".join(_words(tokenizer, texts))
        foreign = [word for word in sample if word not in made]
        if 20 * len(foreign) <= len(sample):  # a few words come out otherwise when they stand alone
            return
    raise InvalidValueError(
        f"these counts hold words that this tokenizer's pipeline never makes, such as {listed(foreign, 3)}; {remedy}"
    )
