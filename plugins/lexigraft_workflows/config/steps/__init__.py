"""The built-in steps. The commands that change a tokenizer take the same ones."""
