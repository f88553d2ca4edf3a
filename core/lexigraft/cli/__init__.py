"""The `lexigraft` command. Listing the commands imports their modules, so each imports what it needs only to run."""

from typing import TYPE_CHECKING

from lexigraft.lazy import lazy_names

if TYPE_CHECKING:
    from lexigraft.cli.program import main

__all__ = ["main"]
__getattr__ = lazy_names(__name__, {"main": "program"})
