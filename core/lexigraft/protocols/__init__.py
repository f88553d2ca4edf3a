"""What a tokenizer's parts must do, and the values that pass between them."""

from lexigraft.protocols.stages import LiteralToken, Slot

__all__ = ["LiteralToken", "Slot"]  # older pickles name them here
