"""The texts and chats on which a graft is proved. Most are made from the vocabulary, so they are in its languages."""

from collections.abc import Iterable, Sequence
from typing import Final, TypeVar

from lexigraft import InvalidValueError, Tokenizer
from lexigraft_transformers.correspondence import Correspondence, Vocabulary

Item = TypeVar("Item")

_FIXED: Final = (
    "The sun sets over the old house.",
    "It's 12345, isn't it? THEY'LL pay $6.70 (or 89%) by 2031-04-05... ``well-known'' e.g., a_b@c.org",
    " a space in front, two  inside,   three and one after ",
    "def f(x):\n    return  1\n\n\tx = [2,  34]\r\n",
    "Où est l'été à Zürich? Straße, İstanbul, Ångström, cafe\u0301, \ufb01n, \u2460, \uff21\uff22, a\xa0b",
    "東京都に住んでいます。今日はいい天気ですね、カタカナもある。我们明天去北京大学。",
    "Привет, мир! Καλημέρα. مرحبا بالعالم नमस्ते दुनिया 안녕하세요 สวัสดี 🙂",
)
CHATS: Final = (
    [{"role": "user", "content": "Hello"}],
    [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "What is 2 + 2?"}],
    [{"role": role, "content": text} for role, text in (("user", "Hi"), ("assistant", "Hello."), ("user", "Go on"))],
)
_TOKENS: Final = 240
_TOKENS_IN_A_TEXT: Final = 12


def ids_of(tokenizer: Tokenizer, text: str, pair: str | None = None, *, framed: bool = True) -> list[int] | None:
    """None for a text that the tokenizer cannot spell."""
    try:
        return list(tokenizer.encode(text, pair, framed, truncation=None, padding=None, seed=0).ids)
    except InvalidValueError:
        return None


def texts_for(vocabulary: Vocabulary, added: Iterable[str], new_ids: Iterable[int] = ()) -> list[str]:
    """Fixed texts that tell pipelines apart, tokens from all over the vocabulary and of `new_ids`, and `added` ones."""
    ordinary = sorted(vocabulary.tokens.keys() - vocabulary.added.keys())
    new = sorted(set(new_ids) - vocabulary.added.keys())
    spanning = [at for at in new if b" " in vocabulary.text(at).strip()]
    texts = [*_FIXED, *(text for ids in (ordinary, new, spanning) for text in _texts_of(vocabulary, ids))]
    return [*texts, *(f"{token}the {token} sun{token}{token}\nsets" for token in _spread(list(added), 24))]


def is_kept(tokens: Correspondence, text: str) -> bool:
    """Whether the new tokenizer cuts a text into the same tokens as the old one."""
    before, after = (ids_of(side.tokenizer, text, framed=False) for side in (tokens.old, tokens.new))
    return bool(before) and [tokens.moved.get(at) for at in before or ()] == after


def kept_texts(tokens: Correspondence) -> list[str]:
    """Texts whose tokens were kept. Of one that has others too, the words that are left."""

    def kept_part(text: str) -> str:
        part = ""
        for word in text.split():
            part = longer if is_kept(tokens, longer := f"{part} {word}".lstrip()) else part
        return part

    texts = [*_FIXED, *_texts_of(tokens.old, sorted(tokens.moved.keys() - tokens.old.added.keys()))[:10]]
    return list(dict.fromkeys(filter(None, (text if is_kept(tokens, text) else kept_part(text) for text in texts))))


def _texts_of(vocabulary: Vocabulary, ids: Sequence[int]) -> list[str]:
    """Each run of tokens is written as it is, and without spaces, as some scripts are."""
    pieces = [vocabulary.text(at).decode(errors="ignore") for at in _spread(ids, _TOKENS)]
    pieces = [piece for piece in pieces if piece.replace("\n", "").isprintable()]
    runs = ["".join(pieces[at : at + _TOKENS_IN_A_TEXT]) for at in range(0, len(pieces), _TOKENS_IN_A_TEXT)]
    return [text for text in (*runs, *(run.replace(" ", "") for run in runs[::4])) if text.strip()]


def _spread(items: Sequence[Item], most: int) -> Sequence[Item]:
    """Evenly spaced items, counted from the last."""
    return items[:: -(len(items) // most + 1)][::-1]
