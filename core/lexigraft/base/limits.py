"""Sizes past which input is refused. Each is far above real use; `docs/reference/limits.md` explains them."""

from typing import Final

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
