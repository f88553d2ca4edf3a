"""From text to words: the one piece of code that encoding and training share."""
