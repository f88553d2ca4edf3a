"""Sizes past which input is refused, each far above real use, and the limit on threads."""

import os
from typing import Final

from lexigraft.base.errors import InvalidValueError

MAX_FILE_BYTES: Final = 1 << 30
MAX_ID: Final = (1 << 24) - 1
MAX_NESTING: Final = 32
MAX_STEPS: Final = 200
MAX_TOKEN_BYTES: Final = 1 << 16
MAX_TEXT_CHARS: Final = 500_000_000
MAX_PADDED_LENGTH: Final = 1 << 24
# Normalizers may make a text this many times longer, plus the slack; both count UTF-8 bytes.
MAX_EXPANSION: Final = 64
EXPANSION_SLACK: Final = 1 << 16
MAX_REWRITTEN_BYTES: Final = (1 << 31) - 1
# The characters of a regular expression, and its elements once counted repeats are written out.
MAX_PATTERN_SIZE: Final = 100_000
# The ranges of code points in all the classes of a regular expression.
MAX_PATTERN_RANGES: Final = 500_000
# A search may take this much processor time, and more for each character of its text. It is tried twice.
PATTERN_SECONDS: Final = 1.0
PATTERN_SECONDS_PER_CHAR: Final = 1e-5


def thread_count() -> int:
    """How many threads native work may use: `LEXIGRAFT_THREADS`, or the cores that this process may run on."""
    if setting := os.environ.get("LEXIGRAFT_THREADS"):
        if not (setting.isascii() and setting.isdigit() and 0 < int(setting) <= 1024):
            raise InvalidValueError(f"LEXIGRAFT_THREADS is {setting!r}; set it to a whole number from 1 to 1024")
        return int(setting)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
