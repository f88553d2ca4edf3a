"""Between a vocabulary's tokens and the text that they stand for.

A vocabulary may write its text in an alphabet of bytes, write a space as a sign such as "▁", or leave spaces out and
mark the tokens that continue a word ("##") or end one ("</w>"). Here they are all brought to one form.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from lexigraft import Tokenizer, count_words

# Put before a text, so that the pipeline treats it as it would in the middle of a sentence.
_CONTEXT = "a"
_BYTE_TOKEN = re.compile(r"<0x([0-9A-F]{2})>")


class Fragment(NamedTuple):
    """What a token stands for."""

    data: bytes
    """UTF-8 that need not be whole characters. It has a space in front if the token starts a word."""
    ends_word: bool | None = None
    """None if the vocabulary does not say."""


class Spelling:
    """How one tokenizer writes its tokens.

    >>> import lexigraft
    >>> bert = Spelling(lexigraft.retrain(Tokenizer.preset("bert"), ["a b"]))
    >>> bert.read("sun").data, bert.read("##set").data
    (b' sun', b'set')
    >>> bert.write([Fragment(b" Sun"), Fragment(b"set"), Fragment(b" sun set")])
    [['sun'], ['##set'], []]
    """

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer, self._respelling = tokenizer, tokenizer.respelling
        self._prefix: str = getattr(tokenizer.model, "continuing_subword_prefix", None) or ""
        self._suffix: str = getattr(tokenizer.model, "end_of_word_suffix", None) or ""
        self._has_bytes = bool(getattr(tokenizer.model, "byte_fallback", False))
        alone, twice = ("".join(word for word, _ in tokenizer.pre_tokenize(text)) for text in ("a", "a a"))
        self.space = twice[len(alone) : -1]
        """What the model is given for a space; nothing if spaces only separate words."""

    def read(self, token: str) -> Fragment:
        """The text that an entry of the model stands for."""
        if self._has_bytes and (byte := _BYTE_TOKEN.fullmatch(token)):
            return Fragment(bytes.fromhex(byte[1]))
        inner = token.removeprefix(self._prefix) or token
        text = inner.removesuffix(self._suffix) or inner
        data = self._respelling.to_bytes(text) if self._respelling else None
        if data is None:
            data = (text.replace(self.space, " ") if self.space else text).encode()
        starts_word = not self.space and inner == token and (self._prefix or not self._suffix)
        return Fragment(b" " + data if starts_word else data, text != inner if self._suffix else None)

    def places(self, fragment: Fragment) -> list[Fragment]:
        """The fragment with a space in front and without, if the vocabulary does not tell the two apart."""
        if self.space:
            return [fragment]
        if not self._prefix:
            return [fragment._replace(data=space + fragment.data.lstrip(b" ")) for space in (b" ", b"")]
        # A sign or an ideograph is a word of its own, whether a space comes before it or not.
        text = fragment.data.decode(errors="replace")
        is_apart = len(text) == 2 and text[0] == " " and len(self._tokenizer.pre_tokenize(_CONTEXT + text[1])) > 1
        return [fragment._replace(data=fragment.data[1:]) if is_apart else fragment]

    def write(self, fragments: Sequence[Fragment]) -> list[list[str]]:
        """For each fragment, the tokens that would stand for it here; none if the pipeline cuts it or drops it."""
        texts = [fragment.data.decode(errors="ignore") for fragment in fragments]
        (*_, context), *cuts = self._cut([_CONTEXT, *(_CONTEXT + text for text in texts)])
        return [
            [*self._marked(words, context, fragment.ends_word)]
            if text.encode() == fragment.data
            else [*self._in_bytes(fragment, words, context)]
            for fragment, text, words in zip(fragments, texts, cuts, strict=True)
        ]

    def _marked(self, words: list[str], context: str, ends_word: bool | None) -> Iterator[str]:
        """The tokens for what follows the context in these words."""
        if len(words) == 2 and words[0] == context:
            token = words[1]
        elif len(words) == 1 and words[0].startswith(context) and words[0] != context:
            token = self._prefix + words[0].removeprefix(context)
        else:
            return
        if self._suffix and ends_word is not False:
            yield token + self._suffix
        if not (self._suffix and ends_word):
            yield token

    def _in_bytes(self, fragment: Fragment, words: list[str], context: str) -> Iterator[str]:
        """The token for text with a part of a character, which only a byte-level vocabulary can write."""
        fits = words == [context] or fragment.data.startswith(b" ") or any(self._marked(words, context, None))
        if self._respelling and fits and not (self._prefix or self._suffix):
            yield "".join(map(self._letters.__getitem__, fragment.data))

    @cached_property
    def _letters(self) -> dict[int, str]:
        respelling = self._respelling
        return {(respelling.to_bytes(char) or b"\0")[0]: char for char in respelling.alphabet} if respelling else {}

    def _cut(self, texts: list[str]) -> list[list[str]]:
        """The words of each text. A model that has them all as its tokens gives them far faster than `pre_tokenize`."""
        tokenizer, word_level = self._tokenizer, self._tokenizer.registry.get("model", "WordLevel")
        stages = Tokenizer(word_level(), tokenizer.normalizer, tokenizer.pre_tokenizer, registry=tokenizer.registry)
        words = list(count_words(stages, texts))
        batch = stages.with_model(word_level({word: at for at, word in enumerate(words)})).encode_batch(texts)
        flat = list(map(words.__getitem__, batch.flat_ids.tolist()))
        return [flat[start:end] for start, end in pairwise(batch.row_starts.tolist())]
