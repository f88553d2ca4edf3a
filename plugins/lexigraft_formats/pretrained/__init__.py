"""The folders of transformers, on disk and on the hub."""
