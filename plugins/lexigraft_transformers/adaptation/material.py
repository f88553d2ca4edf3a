"""The texts on which a model is measured. Nothing learns from them."""

from collections.abc import Iterable, Sequence
from importlib.resources import files
from itertools import chain, islice, zip_longest
from typing import Final, NamedTuple

from lexigraft import InvalidValueError, Tokenizer
from lexigraft.plugin import read_text
from lexigraft_readers import Chat
from lexigraft_transformers.calibration import passages

_GENERAL: Final = files(__package__) / "general"
_NOTICEABLY_CHANGED: Final = 0.02


class Material(NamedTuple):
    sections: Sequence[str]
    """Stretches of running text, or chats."""
    effort: float = 1
    """How much of it to measure, as a share of what the corpus gets."""

    def passages(self, count: int, size: int = passages.PASSAGE_BYTES, chats_of: Tokenizer | None = None) -> list[str]:
        """Passages from all sections in turn. With `chats_of`, a chat is in the template of that tokenizer."""
        in_template = passages.for_causal_model(chats_of) if chats_of else None
        cuts = [
            in_template(each) if in_template and isinstance(each, Chat) else passages.cut(str(each), size)
            for each in self.sections
        ]
        found = dict.fromkeys(each for each in chain(*zip_longest(*cuts)) if each and each.strip())
        return list(islice(found, max(1, round(count * self.effort))))


def general_material(old: Tokenizer, new: Tokenizer) -> dict[str, Material]:
    """Everyday articles in English, and in the language whose tokens change most, which is likely the corpus's."""
    articles = {
        path.name.removesuffix(".txt"): read_text(str(path)).strip().split("\n\n")
        for path in sorted(_GENERAL.iterdir(), key=lambda path: path.name)
        if len(path.name) == len("en.txt")
    }

    def saving(language: str) -> float:
        before, after = (token_count(each, articles[language]) for each in (old, new))
        return 1 - after / before if before and after else 0.0

    other = max(sorted(articles.keys() - {"en"}), key=saving)
    languages = ["en", other] if saving(other) > max(_NOTICEABLY_CHANGED, saving("en")) else ["en"]
    return {f"general text ({each})": Material(articles[each], 0.5 if each == "en" else 0.75) for each in languages}


def chat_requests() -> list[str]:
    return read_text(str(_GENERAL / "chat.txt")).strip().splitlines()


def token_count(tokenizer: Tokenizer, texts: Iterable[str]) -> int:
    """0 if the tokenizer cannot spell the texts."""
    try:
        return sum(
            len(tokenizer.encode(text, add_special_tokens=False, truncation=None, padding=None, seed=0))
            for text in texts
        )
    except InvalidValueError:
        return 0
