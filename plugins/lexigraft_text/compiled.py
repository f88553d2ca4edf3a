"""The compiled modules of this package. Type checkers see them as they are, and each is imported on first use."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from lexigraft.plugin import native_module

__all__ = ["decoders", "normalizers", "post_processors", "pre_tokenizers", "word_level"]


class _Kernels:
    """The functions that make a subpackage's kernels. Each returns None while native code is not in use."""

    def __init__(self, subpackage: str) -> None:
        self._package = f"lexigraft_text.{subpackage}"

    def __getattr__(self, name: str) -> Callable[..., object]:
        if name.startswith("_"):
            raise AttributeError(name)
        module = native_module(self._package)
        return getattr(module, name) if module else lambda *arguments, **options: None


if TYPE_CHECKING:
    from lexigraft_text.decoders import _native as decoders
    from lexigraft_text.normalizers import _native as normalizers
    from lexigraft_text.post_processors import _native as post_processors
    from lexigraft_text.pre_tokenizers import _native as pre_tokenizers
    from lexigraft_text.word_level import _native as word_level
else:
    decoders, normalizers, post_processors, pre_tokenizers, word_level = map(_Kernels, __all__)
