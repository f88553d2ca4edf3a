"""Parity-aware BPE: the language that is compressed worst chooses each merge."""
