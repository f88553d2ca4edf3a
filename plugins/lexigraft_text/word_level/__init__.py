"""The word-level model, in which each word is one token, and its trainer."""

from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from lexigraft_text.word_level.model import WordLevel as WordLevel
    from lexigraft_text.word_level.trainer import WordLevelTrainer as WordLevelTrainer
else:
    __getattr__, __dir__, __all__ = lazy_loader.attach(
        __name__, submod_attrs={"model": ["WordLevel"], "trainer": ["WordLevelTrainer"]}
    )
