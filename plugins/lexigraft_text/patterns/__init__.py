"""What `Split` and `Replace` look for: a literal string, or a `Regex` in the dialect of tokenizer.json."""

from lexigraft_text.patterns.pattern import Pattern, Regex, check_pattern, find_spans, read_pattern, write_pattern

__all__ = ["Pattern", "Regex", "check_pattern", "find_spans", "read_pattern", "write_pattern"]
