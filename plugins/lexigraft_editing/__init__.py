"""Editing a vocabulary: removing tokens, borrowing them from another tokenizer, and taking in a list of terms."""

from lexigraft.plugin import HOOK_API

LEXIGRAFT_HOOK_API = HOOK_API

__all__: list[str] = []
