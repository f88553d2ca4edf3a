"""Encoding a corpus to `.npy` files for pre-training, resumably."""

from lexigraft.shards.job import encode_to_shards

__all__ = ["encode_to_shards"]
