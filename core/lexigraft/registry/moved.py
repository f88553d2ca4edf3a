"""Opening pickles that name a module which has since moved. `moved.json` lists where each one's classes are now."""

import json
import os
from functools import cache, partial
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType


@cache
def _successors() -> dict[str, list[str]]:
    with open(os.path.join(os.path.dirname(__file__), "moved.json"), "rb") as file:
        return dict(json.load(file))


def _find(former: str, name: str) -> object:
    for successor in map(import_module, () if name.startswith("__") else _successors()[former]):
        if hasattr(successor, name):
            return getattr(successor, name)
    raise AttributeError(f"module {former!r} has no attribute {name!r}")


class MovedModules:
    """The last finder on `sys.meta_path`. It makes a module that looks up every name in its successors."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        is_moved = name.startswith("lexigraft") and name in _successors()
        return ModuleSpec(name, self, is_package=True) if is_moved else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = partial(_find, module.__name__)
