"""The word-level model, in which each word is one token, and its trainer."""

from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from lexigraft_text.word_level.model import WordLevel
    from lexigraft_text.word_level.trainer import WordLevelTrainer
else:
    __getattr__, __dir__, _ = lazy_loader.attach(
        __name__, submod_attrs={"model": ["WordLevel"], "trainer": ["WordLevelTrainer"]}
    )

__all__ = ["WordLevel", "WordLevelTrainer"]
