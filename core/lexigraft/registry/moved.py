"""Importing modules under the names that they had in earlier releases, which older pickles still hold."""

from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Final

from lexigraft.registry.catalog import default_registry

_LAYERS: Final = {
    "base": ("errors", "sampling"),
    "protocols": ("added_token", "executors", "jobs", "vocab", "word_counts"),
    "registry": ("hookspecs",),
    "engine": (
        *("added_vocabulary", "explanation", "encoding", "encoding.batch", "encoding.columns", "encoding.encoding"),
        *("encoding.padding", "encoding.request", "encoding.truncation"),
    ),
}
_MOVED: Final = {f"lexigraft.{name}": f"lexigraft.{layer}.{name}" for layer in _LAYERS for name in _LAYERS[layer]} | {
    "lexigraft.builtins": "lexigraft.registry.builtins",
    "lexigraft.formats": "lexigraft.tokenizer",
    "lexigraft.surgery": "lexigraft.learning",
}


class MovedModules:
    """The last finder on `sys.meta_path`. It makes a module that has the names of its successor."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if not name.startswith("lexigraft.") or name.endswith("._native"):
            return None
        successor = _MOVED.get(name) or default_registry().hooks.lexigraft_moved(module=name)
        return ModuleSpec(name, self, loader_state=successor, is_package=True) if successor else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        module, successor = ModuleType(spec.name), import_module(spec.loader_state)
        vars(module).update({name: value for name, value in vars(successor).items() if not name.startswith("__")})
        return module

    def exec_module(self, module: ModuleType) -> None:
        pass
