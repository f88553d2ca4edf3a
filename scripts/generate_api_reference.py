"""Write the pages of the manual that list the public names, from their signatures and docstrings.

Run `python scripts/generate_api_reference.py` after changing one. A test fails until the pages are current.
"""

import ast
import importlib
import inspect
import re
import textwrap
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from pathlib import Path
from types import ModuleType

import lexigraft
import lexigraft.plugin
import lexigraft.testing
from lexigraft.registry import hookspecs

REFERENCE = Path(__file__).parents[1] / "docs/reference"
PRIVATE_BASES = {"Components": "lexigraft.engine.components", "Job": "lexigraft.protocols.jobs"}
NOTICE = "<!-- Made by scripts/generate_api_reference.py. Change the docstrings, not this page. -->"


@cache
def statements(module: str) -> list[ast.stmt]:
    """Those of a module, or of its stub if it has one."""
    path = Path(inspect.getfile(importlib.import_module(module)))
    return ast.parse((stub if (stub := path.with_suffix(".pyi")).exists() else path).read_bytes()).body


def definitions(body: list[ast.stmt]) -> Iterator[tuple[str, ast.stmt, str]]:
    """The name, the statement and the docstring of everything that a module or a class defines."""
    for node, following in pairwise([*body, ast.Pass()]):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name, node, ast.get_docstring(node) or ""
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            target = node.target if isinstance(node, ast.AnnAssign) else node.targets[0]
            yield ast.unparse(target), node, ast.get_docstring(ast.Module([following], [])) or ""
        elif isinstance(node, ast.If):  # a function that type checkers see as another
            yield from definitions([inner for inner in node.orelse if isinstance(inner, ast.FunctionDef)])


def find(module: str, name: str) -> tuple[ast.stmt, str]:
    """The definition of a name and its docstring, through any imports."""
    for defined, node, docstring in definitions(statements(module)):
        if defined == name:
            return node, docstring
    for found in (inner for statement in statements(module) for inner in ast.walk(statement)):
        if isinstance(found, ast.ImportFrom) and found.module and name in [alias.name for alias in found.names]:
            return find(found.module, name)
    raise LookupError(f"{module} does not define {name}")


def signature(node: ast.stmt) -> str:
    if isinstance(node, ast.ClassDef):
        bases = ", ".join(base for base in map(ast.unparse, node.bases) if base not in PRIVATE_BASES)
        return f"class {node.name}({bases})".removesuffix("()")
    if isinstance(node, ast.FunctionDef):
        returns = ast.unparse(node.returns) if node.returns else "None"
        if {"property", "cached", "cached_property"} & set(map(ast.unparse, node.decorator_list)):
            return f"{node.name}: {returns}"
        arguments = re.sub(r"^(self|cls)\b(, )?", "", ast.unparse(node.args)).replace("=_SAVED", "=...")
        return f"{node.name}({arguments}) -> {returns}"
    return re.sub(r" = (attrs\.)?field\(.*|: TypeAlias|: Final", "", ast.unparse(node))


def prose(docstring: str) -> str:
    """A docstring in Markdown: its arguments become a list, and its examples blocks of code."""
    paragraphs = []
    for text in docstring.split("\n\n"):
        if text.startswith(">>>"):
            text = f"```pycon\n{text}\n```"
        else:
            if text.startswith("Args:\n"):
                text = re.sub(r"(?m)^(\w+):", r"- `\1`:", textwrap.dedent(text.removeprefix("Args:\n")))
            text = re.sub(r"`[^`]*`|<", lambda found: found[0] if found[0] != "<" else "&lt;", text)
        paragraphs.append(text)
    return "\n\n".join(paragraphs)


def members(cls: ast.ClassDef) -> Iterator[str]:
    """A line for each public member, also for those of a base class that is not public itself."""
    inherited = [find(PRIVATE_BASES[name], name)[0] for name in map(ast.unparse, cls.bases) if name in PRIVATE_BASES]
    body = [node for owner in [*inherited, cls] for node in getattr(owner, "body", ())]
    for name, (node, docstring) in {name: (node, text) for name, node, text in definitions(body)}.items():
        if name == "__init__" or not name.startswith("_"):
            yield f"- `{signature(node)}`" + textwrap.indent(f"\n\n{prose(docstring)}" * bool(docstring), "    ")


def entry(name: str, node: ast.stmt, docstring: str) -> str:
    inside = list(members(node)) if isinstance(node, ast.ClassDef) else []
    if not docstring and not (
        signature(node).endswith("(Protocol)") and "\n" in "".join(inside)
    ):  # or its members say it
        raise ValueError(f"the public name {name} has no docstring")
    head = textwrap.fill(signature(node), 100, subsequent_indent="    ", break_on_hyphens=False)
    return "\n\n".join(filter(None, [f"### {name}", f"```text\n{head}\n```", prose(docstring), *inside]))


def section(title: str, module: ModuleType, names: list[str]) -> Iterator[str]:
    yield f"## {title}"
    for name in sorted(names, key=str.lower):
        if inspect.ismodule(inner := getattr(module, name)):
            yield f"### {name}\n\n{prose(inspect.getdoc(inner) or '')} See [below](#lexigraftplugin{name})."
        else:
            yield entry(name, *find(module.__name__, name))


def own_names(module: ModuleType) -> list[str]:
    return [name for name, _, _ in definitions(statements(module.__name__)) if not name.startswith("_")]


def pages() -> dict[str, str]:
    """The text of each page, by the name of its file."""
    abilities, limits = lexigraft.plugin.abilities, lexigraft.plugin.limits
    constants = [signature(node) for name, node, _ in definitions(statements(limits.__name__)) if name.isupper()]
    parts = {
        "names.md": [
            "# Every public name",
            "The names of `lexigraft`. [The Python API](api.md) is the shorter tour.",
            *section("lexigraft", lexigraft, lexigraft.__all__),
        ],
        "plugin-api.md": [
            "# Plugin API",
            "What a plugin may use. [Write a plugin](../how-to/write-a-plugin.md) shows how.",
            *section("Hooks", hookspecs, [name for name in own_names(hookspecs) if name.startswith("lexigraft_")]),
            *section("lexigraft.plugin", lexigraft.plugin, lexigraft.plugin.__all__),
            *section("lexigraft.plugin.abilities", abilities, abilities.__all__),
            *section("lexigraft.plugin.limits", limits, ["thread_count"]),
            "### Sizes\n\n[Limits](limits.md) explains them.\n\n```text\n" + "\n".join(constants) + "\n```",
            *section("lexigraft.testing", lexigraft.testing, lexigraft.testing.__all__),
        ],
    }
    return {name: "\n\n".join([page[0], NOTICE, *page[1:]]) + "\n" for name, page in parts.items()}


if __name__ == "__main__":
    for page_name, page_text in pages().items():
        (REFERENCE / page_name).write_text(page_text, "utf-8")
