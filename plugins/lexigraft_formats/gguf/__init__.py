"""GGUF, the format of llama.cpp: its tokenizers, and a way to convert a model whose vocabulary has changed."""
