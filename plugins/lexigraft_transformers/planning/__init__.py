"""Deciding whether to adapt a model and with how many tokens, from its config and its tokenizer alone."""
