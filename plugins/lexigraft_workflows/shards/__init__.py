"""Encoding a corpus to `.npy` files for pre-training, resumably."""
