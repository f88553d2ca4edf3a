"""From ids back to text: all at once, or as they arrive."""
