"""Short names for the plain types that the stages' methods take and give."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from lexigraft.plugin import Slot

Span: TypeAlias = tuple[int, int]
Edit: TypeAlias = tuple[int, int, str]
Layout: TypeAlias = Sequence[Sequence[Slot]]
Lookup: TypeAlias = Callable[[str], tuple[str, int] | None]
