"""From ids back to text: all at once, or as they arrive."""

from lexigraft.decoding.decoding import Decoding
from lexigraft.decoding.stream import DecodeStream

__all__ = ["DecodeStream", "Decoding"]
