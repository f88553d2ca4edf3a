"""lexigraft as the engine of a transformers tokenizer."""
