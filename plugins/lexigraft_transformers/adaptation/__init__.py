"""From a base model and a corpus to a saved model with another vocabulary, and a report on what that cost."""
