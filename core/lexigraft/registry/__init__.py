"""The hooks through which plugins offer their parts, and finding those parts by name."""

from lexigraft.registry.catalog import KINDS, _rebuild, default_registry

__all__ = ["KINDS", "_rebuild", "default_registry"]  # older pickles name the last two here
