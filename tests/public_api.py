"""Today's public surface, a line for each name. Run this file to print the lines that promises/api.txt lacks."""

import argparse
import importlib
import inspect
from pathlib import Path

import lexigraft
from lexigraft.registry import hookspecs
from lexigraft_workflows.functions.catalog import class_of, names_of

LISTED = Path(__file__).parent / "promises/api.txt"
MODULES = [
    *("lexigraft", "lexigraft.plugin", "lexigraft.testing"),
    *sorted(path.name for path in (Path(__file__).parent.parent / "plugins").glob("lexigraft_*")),
    *(
        f"lexigraft_text.{name}"
        for name in ("normalizers", "pre_tokenizers", "post_processors", "decoders", "word_level")
    ),
]
PROVISIONAL = {"kernel", "capsule", "packed", "from_packed"}
# What the core calls on a built-in component is promised by the protocols, not by each class.
PLUMBING = {
    *("anchor", "builds", "edits", "extend", "fold", "from_fields", "inserts", "keeps_unknown_text", "matcher"),
    *("problems", "prune", "rebind", "renamed", "roles", "samples", "scope", "spell", "splitter", "steps", "stream"),
    *("to_fields", "trim", "with_vocab"),
}
ONLY_RETURNED = {"Batch", "Comparison", "DecodeStream", "Encoding", "Fields", "Findings", "FoldReport", "StepContext"}


def parameters(function):
    """As in `a b= * c=`: `=` marks one with a default, and those after `*` are given by name."""
    words = []
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind in (parameter.KEYWORD_ONLY, parameter.VAR_POSITIONAL) and "*" not in words:
            words.append("*")
        if parameter.kind is parameter.VAR_KEYWORD:
            words.append("**")
        elif parameter.kind is not parameter.VAR_POSITIONAL and parameter.name != "self":
            words.append(parameter.name + "=" * (parameter.default is not parameter.empty))
    return words


def is_ours(thing):
    return (getattr(thing, "__module__", None) or "").startswith("lexigraft")


def members(cls):
    hidden = PROVISIONAL | (PLUMBING if cls.__module__.startswith("lexigraft_") else set())
    for base in filter(is_ours, cls.__mro__):
        for name in [*vars(base), *inspect.get_annotations(base)]:
            if not name.startswith("_") and name not in hidden:
                yield name, getattr(cls, name, None)


def describe(path, thing):
    constructor = thing.__init__ if inspect.isclass(thing) else thing
    uncalled = getattr(thing, "_is_protocol", False) or path.rpartition(".")[2] in ONLY_RETURNED
    in_python = inspect.isfunction(constructor) or inspect.ismethod(constructor)
    return path, parameters(constructor) if in_python and not uncalled else []


def surface():
    """The parameters for each public name, hook, registered name and command-line option."""
    found = {}
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            path, thing = f"{module.__name__}.{name}", getattr(module, name)
            found.update([describe(path, thing)])
            if inspect.isclass(thing):
                found.update(describe(f"{path}.{member}", value) for member, value in members(thing))
    found.update(describe(f"hook:{name}", hook) for name, hook in vars(hookspecs).items() if name[:10] == "lexigraft_")
    registry = lexigraft.default_registry()
    for kind in lexigraft.registry.KINDS:
        found.update((f"{kind}:{name}", []) for name in names_of(kind, registry))
    for name in names_of("command", registry):
        parser = argparse.ArgumentParser(add_help=False)
        class_of("command", name, registry)().configure(parser)
        found.update((f"command:{name}:{flag}", []) for flag in parser._option_string_actions)
    return found


def promised():
    return [(path, words) for path, *words in map(str.split, LISTED.read_text("utf-8").splitlines())]


def unlisted():
    listed = promised()
    return [" ".join([path, *words]) for path, words in sorted(surface().items()) if (path, words) not in listed]


if __name__ == "__main__":
    print(*unlisted(), sep="\n")
