"""Changing a trained vocabulary. The core decides ids and what is safe; the model's plugin decides tokens."""
