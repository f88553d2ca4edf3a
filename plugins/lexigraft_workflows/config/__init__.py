"""Pipelines: a file that loads or composes a tokenizer and lists the steps to take with it."""
