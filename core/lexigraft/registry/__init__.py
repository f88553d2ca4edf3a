"""The hooks through which plugins offer their parts, and finding those parts by name."""

from lexigraft.registry.catalog import _rebuild, default_registry

__all__ = ["_rebuild", "default_registry"]  # older pickles name these here
