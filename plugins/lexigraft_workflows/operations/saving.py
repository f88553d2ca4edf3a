"""Saving a tokenizer, which is also what a command does with the one that its function returns."""

import os
import tempfile
import warnings
from collections.abc import Mapping
from contextlib import suppress
from os import PathLike
from typing import Annotated, Any

import lexigraft
from lexigraft import FileError, InvalidValueError, PluginError, Registry, Tokenizer
from lexigraft.plugin import Operation, Option, StepContext
from lexigraft_formats import folders


def save(
    tokenizer: Tokenizer,
    path: Annotated[str | PathLike[str], Option("-o --output", role="output tokenizer", holds="tokenizer")],
    format: Annotated[str | None, Option("--to")] = None,
    options: Annotated[Mapping[str, Any] | None, Option("--to-option")] = None,
) -> None:
    """Save a tokenizer in any format, or name what that format cannot hold.

    Args:
        path: Where to save the tokenizer. The name picks the format, and FOLDER/ gets a transformers folder.
        format: The format to write, if the name does not tell.
        options: Options of the format to write.
    """
    lexigraft.export(tokenizer, path, format=format, **(options or {}))


def _check(given: Any, context: StepContext) -> None:
    """A format that cannot hold the tokenizer as it is now will not hold it after hours of work either."""
    path, options, tokenizer = given.path, given.options or {}, context.baseline
    if path == "-":
        raise InvalidValueError("a tokenizer is saved to a file or a folder, so the path cannot be -")
    if given.format is not None:
        with context.key("format"):
            context.registry.get("format", given.format)
        with context.key("options"):
            context.build("format", options | {"type": given.format})
    is_folder = path.endswith(("/", os.sep)) or os.path.isdir(path)
    place = path if is_folder else os.path.dirname(path) or os.curdir
    if context.unsaved and (is_folder or folders.is_vocabulary(path)) and folders.has_weights(place):
        raise FileError(
            f"{place}: the weights there would not fit a tokenizer that is learned now. Save it elsewhere, and fit the "
            f"model to it with `lexigraft graft {place} TOKENIZER -o NEW_FOLDER/`"
        )
    is_standard = is_folder or (path.lower().endswith(".json") and not path.endswith("vocab.json"))
    if context.unsaved and not (is_folder or given.format or _is_claimed(path, context.registry)):
        folders.check_not_another_document(path)
    if not context.unsaved or (is_standard and not given.format and not options):
        return
    if tokenizer.is_trained and type(tokenizer.model) is context.model_class:
        with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
            trial = os.path.join(folder, os.path.basename(path))
            try:
                lexigraft.export(tokenizer, trial, format=given.format, **options)
            except InvalidValueError as error:
                raise InvalidValueError(str(error).replace(trial, path)) from None


def _is_claimed(path: str, registry: Registry) -> bool:
    """Whether a format other than tokenizer.json takes this path."""
    with suppress(PluginError):
        return any(registry.get("format", name).recognizes(path) for name in registry.names("format"))
    return True


SAVE = Operation(save, check=_check)
