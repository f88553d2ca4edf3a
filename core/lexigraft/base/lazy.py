"""Work that is put off until its result is first used."""

import importlib
from collections.abc import Callable, Mapping
from types import FunctionType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from functools import cached_property as cached
else:

    class cached:
        """`functools.cached_property` without the lock that it has in Python 3.11.

        That lock is shared by all instances, and a fork while another thread holds it leaves the child waiting for
        ever. Here threads may compute a value twice, and all get the first. Slotted attrs classes have no such lock.
        """

        def __init__(self, compute):
            self._compute, self.__doc__ = compute, compute.__doc__

        def __get__(self, instance, owner=None):
            if instance is None:
                return self
            return vars(instance).setdefault(self._compute.__name__, self._compute(instance))


__all__ = ["cached", "lazy_names", "publish"]


def publish(names: Mapping[str, Any]) -> None:
    """Make the classes and functions that a module exports carry its name, which is the one that pickles hold."""
    for name in names["__all__"]:
        if isinstance(thing := names.get(name), type | FunctionType) and thing.__module__.startswith("lexigraft."):
            thing.__module__ = names["__name__"]


def lazy_names(owner: str, modules: Mapping[str, str]) -> Callable[[str], object]:
    """A `__getattr__` for the module `owner`. It imports each name from the module of its package that is given."""

    def find(name: str) -> object:
        if name not in modules:
            raise AttributeError(f"module {owner!r} has no attribute {name!r}")
        module = importlib.import_module(owner)
        value = getattr(importlib.import_module(f".{modules[name]}", module.__package__), name)
        setattr(module, name, value)
        return value

    return find
