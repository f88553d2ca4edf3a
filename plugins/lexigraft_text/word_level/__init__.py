"""The word-level model, in which each word is one token, and its trainer."""

from typing import TYPE_CHECKING

from lexigraft.plugin import lazy_names

if TYPE_CHECKING:
    from lexigraft_text.word_level.model import WordLevel
    from lexigraft_text.word_level.trainer import WordLevelTrainer

__all__ = ["WordLevel", "WordLevelTrainer"]

__getattr__ = lazy_names(__name__, {"WordLevel": "model", "WordLevelTrainer": "trainer"})
