"""Streaming documents from the files that people have."""
