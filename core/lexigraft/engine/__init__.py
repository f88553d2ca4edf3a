"""Running a tokenizer: its added vocabulary, cutting text into words, encoding, decoding, loading and saving."""
