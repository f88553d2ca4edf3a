"""Counting words and changing a vocabulary. The core decides the ids, and the model's plugin decides the tokens."""
