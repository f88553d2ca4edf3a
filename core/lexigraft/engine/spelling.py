"""Which bytes a token stands for, and whether it starts or ends a word.

A vocabulary may write its text in an alphabet of bytes ("Ġthe"), write a space as a sign ("▁the"), or leave spaces out
and mark the tokens that continue a word ("##ing") or end one ("the</w>"). Here they are all brought to one form.
"""

import re
from collections.abc import Callable, Container, Sequence
from typing import Any, NamedTuple

from lexigraft.base.errors import InvalidValueError
from lexigraft.base.lazy import cached
from lexigraft.engine.cutting.native import word_cutter
from lexigraft.engine.cutting.plan import CuttingPlan
from lexigraft.protocols.stages import Model, Respelling

_BYTE_TOKEN = re.compile(r"<0x([0-9A-F]{2})>")


class TokenText(NamedTuple):
    """What a token stands for. A flag is None if the vocabulary does not say."""

    data: bytes
    """UTF-8 that need not be whole characters. It has a space in front if the token starts a word."""
    starts_word: bool | None = None
    ends_word: bool | None = None


class Spelling:
    """How one tokenizer writes its tokens.

    A model declares its markers with the attributes `continuing_subword_prefix` and `end_of_word_suffix`. If it has
    any, its method `spell(token)` should give the ids for a token that is written with them.

    >>> import lexigraft
    >>> bert = lexigraft.retrain(lexigraft.Tokenizer.preset("bert"), ["a b"]).spelling
    >>> bert.read("sun").data, bert.read("##set")
    (b' sun', TokenText(data=b'set', starts_word=False, ends_word=None))
    """

    def __init__(self, model: Model, plan: CuttingPlan, respelling: Respelling | None, added: Container[str]) -> None:
        self._model, self._plan, self._respelling, self._added = model, plan, respelling, added
        self._cut = word_cutter([*plan.normalizers, *plan.pre_tokenizers])
        self._has_byte_tokens = respelling is None or bool(getattr(model, "byte_fallback", False))
        self._stands_apart: dict[str, bool] = {}
        self.prefix: str = getattr(model, "continuing_subword_prefix", None) or ""
        """The marker of a token that continues a word."""
        self.suffix: str = getattr(model, "end_of_word_suffix", None) or ""
        """The marker of a token that ends a word."""
        between = re.search("(?is)a(.*)b", "".join(self.words(["a b"])[0]))
        self.space = between[1] if between else ""
        """What the model is given for a space; nothing if spaces only separate words."""
        self._space_bytes = self._to_bytes(self.space)

    def is_like(self, other: "Spelling") -> bool:
        """Whether a token that is not an added one stands for the same text in both."""
        return all(getattr(self, name) == getattr(other, name) for name in ("prefix", "suffix", "space", "_respelling"))

    def is_byte(self, token: str) -> bool:
        """Whether a token is one such as `<0xC3>`, which stands for a byte of a character that the model lacks."""
        return self._has_byte_tokens and _BYTE_TOKEN.fullmatch(token) is not None

    def stem(self, token: str) -> str:
        """A token of the model without its markers."""
        inner = token.removesuffix(self.suffix) or token
        return inner.removeprefix(self.prefix) or inner

    def continues(self, token: str) -> bool:
        """Whether a token of the model has the marker of one that continues a word."""
        return bool(self.prefix) and token.startswith(self.prefix + self.stem(token))

    def read(self, token: str) -> TokenText:
        """What a token stands for. An added token stands for its own text."""
        if token in self._added:
            return TokenText(token.encode())
        if self.is_byte(token):
            return TokenText(bytes.fromhex(token[3:5]))
        stem = self.stem(token)
        data = self._to_bytes(stem)
        ends = token.endswith(stem + self.suffix) if self.suffix else None
        if self.space:
            data = data.replace(self._space_bytes, b" ")
            return TokenText(data, data.startswith(b" "), ends)
        if not self.prefix:
            return TokenText(data, None, ends)
        continues = self.continues(token)
        return TokenText(data if continues else b" " + data, not continues, ends)

    def texts(self, token: str) -> list[bytes]:
        """What a token can stand for in running text, the likeliest first. Tokens of any two vocabularies match by it.

        Where spaces are left out, a token may or may not have one before it. One that ends a word is taken for a whole
        word, so "Ġthe", "▁the" and "the</w>" all give b" the" first.
        """
        data, starts, ends = self.read(token)
        if self.space or starts is False or token in self._added or self.is_byte(token):
            return [data]
        bare = data.removeprefix(b" ")
        if b"\x80" <= bare < b"\xc0":  # it starts inside a character
            return [bare]
        # Punctuation is a word of its own, although it seldom comes after a space.
        has_space = (ends is not False) != self._is_apart(bare.decode(errors="ignore")[:1])
        return [b" " + bare] if starts and has_space else [b" " + bare, bare] if has_space else [bare, b" " + bare]

    def split(self, token: str) -> list[int]:
        """The model's ids for a token that is written in its manner; none if it cannot encode that."""
        try:
            if hasattr(self._model, "spell"):
                return list(self._model.spell(token))
            return [token_id for token_id, _, _ in self._model.tokenize(token)] if token else []
        except InvalidValueError:
            return []

    def words(self, texts: Sequence[str]) -> list[list[str]]:
        """The words that the normalizer and the pre-tokenizer make of each text. Added tokens are not looked for."""
        words: Any = self._cut(list(texts))
        return list(words)

    def pieces(self, texts: Sequence[str]) -> list[list[str | None]]:
        """Like `words`, but added tokens are cut out first, as in encoding. None stands for one."""
        return self._cut_all(list(texts))

    @cached
    def _cut_all(self) -> Callable[[list[str]], list[list[str | None]]]:
        return word_cutter(self._plan.steps())

    def _to_bytes(self, text: str) -> bytes:
        return (self._respelling and self._respelling.to_bytes(text)) or text.encode()

    def _is_apart(self, char: str) -> bool:
        if char not in self._stands_apart:
            self._stands_apart[char] = len(self.words(["a" + char])[0]) > 1
        return self._stands_apart[char]
