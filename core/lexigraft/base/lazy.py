"""Work that is put off until its result is first used."""

import ast
import importlib
from collections.abc import Callable
from functools import cache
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


__all__ = ["cached", "names_in_stub"]


def names_in_stub(scope: dict[str, Any]) -> tuple[Callable[[str], object], Callable[[], list[str]]]:
    """`__getattr__` and `__dir__` for a module whose public names are those that its `.pyi` file imports.

    The stub is then the only list of them, and a name is imported when it is first used. `lazy_loader.attach_stub`
    does this within one package, but takes no name from another, and parses the stub at every start.
    """

    @cache
    def homes() -> dict[str, str]:
        with open(scope["__file__"].removesuffix(".py") + ".pyi", "rb") as stub:
            imports = [node for node in ast.parse(stub.read()).body if isinstance(node, ast.ImportFrom)]
        return {alias.name: node.module or "" for node in imports for alias in node.names}

    def find(name: str) -> object:
        if name == "__all__":
            return sorted(homes())
        if name.startswith("_") or name not in homes():
            raise AttributeError(f"module {scope['__name__']!r} has no attribute {name!r}")
        return scope.setdefault(name, getattr(importlib.import_module(homes()[name]), name))

    return find, lambda: sorted({*homes(), *(name for name in scope if name.startswith("__"))})
