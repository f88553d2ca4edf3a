"""The vocabularies that this process has fitted a model to in memory.

A graft may fill spare rows and change no size. Then nothing in the saved weights shows which tokenizer they belong to.
"""

import time
from pathlib import Path
from typing import Final

from lexigraft import Tokenizer
from lexigraft_formats.folders.contents import WEIGHTS, names_in

_CLOCK_TICK: Final = 0.01
"""In seconds. The times of files lag behind the clock by less than this."""
_times: dict[int, float] = {}


def note_graft(tokenizer: Tokenizer) -> None:
    """Allow this tokenizer to replace the one beside any weights that are saved from now on."""
    _times[_key(tokenizer)] = time.time() - _CLOCK_TICK


def was_saved_since_graft(folder: Path, tokenizer: Tokenizer) -> bool:
    since = _times.get(_key(tokenizer))
    files = [path for name in names_in(folder, WEIGHTS) if (path := folder / name).exists()]
    return since is not None and any(path.stat().st_mtime >= since for path in files)


def _key(tokenizer: Tokenizer) -> int:
    return hash(frozenset(tokenizer.get_vocab().items()))
