"""The versions of tokenizer.json, and reading and writing it."""
