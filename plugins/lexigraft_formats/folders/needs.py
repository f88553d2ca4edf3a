"""The files that a changed model takes along: those that a loader needs, and its licences. No other is published."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Final

from lexigraft import FileError
from lexigraft.plugin import read_text
from lexigraft_formats.folders.contents import (
    CARD,
    LICENCE,
    MODEL_SETTINGS,
    TOKENIZER_SETTINGS,
    VOCABULARY,
    WEIGHTS,
    names_in,
)

_HEADS: Final = re.compile(r"model_head\.pkl|(colbert|sparse)_linear\.pt|spk_dict\.pt")
"""Parts that SetFit, FlagEmbedding and Qwen's speech models load from files of their own."""
_MODULE_WEIGHTS: Final = re.compile(r"model\.safetensors|pytorch_model\.bin")
_RELATIVE_IMPORT: Final = re.compile(r"^[ \t]*from +(\.+)([\w.]*) +import +(\([^)]*|.*)", re.MULTILINE)
_HASH: Final = re.compile(r"[0-9a-f]{30}")


def needed_files(folder: Path, root: Path) -> list[Path]:
    """List them, apart from the weights and the tokenizer in `root`, which is the folder or a module inside it."""
    places = [folder, *_modules(folder)]
    found = [place / name for place in places for name in names_in(place, MODEL_SETTINGS, LICENCE, _HEADS)]
    found += [place / name for place in {*places} - {folder, root} for name in names_in(place, _MODULE_WEIGHTS)]
    for place in {folder, root}:  # a processor looks for its templates only in files
        found += [place / "chat_template.jinja", *place.glob("additional_chat_templates/[!.]*.jinja")]
    second = root / "qformer_tokenizer"  # InstructBLIP's processor has two tokenizers
    found += [second / name for name in names_in(second, VOCABULARY, TOKENIZER_SETTINGS)]
    found += [folder / CARD, *_linked_licence(folder), *_code(folder, found)]
    return sorted({path for path in found if _is_own(path)})


def _is_own(path: Path) -> bool:
    """A link must lead to a file of such a name, or into a store of files by their hashes, as the hub's cache is."""
    if not path.is_symlink():
        return path.is_file()
    target = path.resolve()
    kinds = (MODEL_SETTINGS, LICENCE, WEIGHTS)
    is_alike = any(kind.fullmatch(path.name) and kind.fullmatch(target.name) for kind in kinds)
    return not target.is_dir() and (target.name == path.name or is_alike or bool(_HASH.search(target.name)))


def _inside(folder: Path, name: object) -> Iterator[Path]:
    """The path that a model's file names, unless it leads out of the folder or to something hidden."""
    path = Path(name if isinstance(name, str) else "")
    if path.parts and not path.anchor and not any(part.startswith(".") for part in path.parts):
        yield folder / path


def _modules(folder: Path) -> Iterator[Path]:
    """The subfolders of a sentence-transformers model. A router has modules of its own."""
    for entry in _document(folder / "modules.json", list):
        for module in _inside(folder, entry.get("path")) if isinstance(entry, dict) else ():
            yield module
            for config in ("router_config.json", "config.json"):
                if isinstance(routes := _document(module / config, dict).get("types"), dict):
                    yield from (inner for name in routes for inner in _inside(module, name))


def _linked_licence(folder: Path) -> Iterator[Path]:
    with suppress(FileError):
        if link := re.search(r"^license_link: *[\"']?([^\"'\r\n]+)", read_text(folder / CARD), re.MULTILINE):
            yield from _inside(folder, link[1].strip())


def _code(folder: Path, settings: list[Path]) -> set[Path]:
    """The Python files that the settings name, and those that these import."""
    waiting = [folder / "custom_generate" / "generate.py"]
    for path in settings:
        if path.suffix == ".json":
            for name in _class_names(_document(path, list if path.name == "modules.json" else dict)):
                module = name.rpartition("--")[2].rpartition(".")[0]
                waiting += _inside(path.parent, f"{module.replace('.', '/')}.py")
    found: set[Path] = set()
    while waiting:
        if (path := waiting.pop()) in found or not path.is_file():
            continue
        found.add(path)
        for dots, module, names in _RELATIVE_IMPORT.findall(path.read_text("latin-1")):
            if (package := path.parents[min(len(dots), len(path.parents)) - 1]).is_relative_to(folder):
                start = package.joinpath(*module.split("."))
                waiting += [start / f"{name}.py" for name in ("__init__", *re.findall(r"\w+", names))]
                waiting += [start.with_name(f"{start.name}.py")] if module else []
    return found


def _class_names(value: Any, is_named: bool = False) -> Iterator[str]:
    if isinstance(value, dict):
        for key, member in value.items():
            yield from _class_names(member, is_named or key in ("auto_map", "custom_pipelines", "type", "types"))
    elif isinstance(value, list):
        for member in value:
            yield from _class_names(member, is_named)
    elif is_named and isinstance(value, str):
        yield value


def _document(path: Path, kind: type) -> Any:
    """A file that cannot be read names no other. Whoever needs its content reports the fault."""
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(read_text(path)), kind):
            return value
    return kind()
