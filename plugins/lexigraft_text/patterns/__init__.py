"""What `Split` and `Replace` look for: a literal string, or a `Regex` in the dialect of tokenizer.json."""

from typing import TYPE_CHECKING

import lazy_loader

__all__ = ["Pattern", "Regex", "check_pattern", "find_spans", "read_pattern", "write_pattern"]

if TYPE_CHECKING:
    from lexigraft_text.patterns.pattern import Pattern, Regex, check_pattern, find_spans, read_pattern, write_pattern
else:
    __getattr__, __dir__, _ = lazy_loader.attach(__name__, submod_attrs={"pattern": __all__})
