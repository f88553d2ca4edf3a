"""Saving a tokenizer, which is also what a command does with the one that its function returns."""

import os
import tempfile
import warnings
from collections.abc import Mapping
from os import PathLike
from typing import Annotated, Any

import lexigraft
from lexigraft import InvalidValueError, LexigraftError, Tokenizer
from lexigraft.plugin import Operation, Option, StepContext, warn
from lexigraft_workflows.files import folder_of_weights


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
    folder = folder_of_weights(path)
    outdates_weights = folder is not None and not _fits_weights(tokenizer, folder)
    lexigraft.export(tokenizer, path, format=format, **(options or {}))
    if outdates_weights:
        warn(
            f"{folder}: the weights there do not fit the ids of the tokenizer that is now beside them. They need "
            f"`lexigraft graft ORIGINAL {folder} -o NEW_FOLDER/`, where ORIGINAL still has the old tokenizer"
        )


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
    is_standard = is_folder or (path.lower().endswith(".json") and not path.endswith("vocab.json"))
    if not context.unsaved or (is_standard and not given.format and not options):
        return
    if tokenizer.is_trained and type(tokenizer.model) is context.model_class:
        with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
            trial = os.path.join(folder, os.path.basename(path))
            try:
                lexigraft.export(tokenizer, trial, format=given.format, **options)
            except InvalidValueError as error:
                raise InvalidValueError(str(error).replace(trial, path)) from None


def _fits_weights(tokenizer: Tokenizer, folder: str) -> bool:
    """Whether every id means what it does to the tokenizer in a model's folder. With none there, nobody can tell."""
    try:
        with warnings.catch_warnings(action="ignore"):
            old = lexigraft.load(folder, registry=tokenizer.registry).get_vocab()
    except LexigraftError:
        return True
    former = tokenizer.former_names
    return all(at in map(old.get, (token, *former.get(token, ()))) for token, at in tokenizer.get_vocab().items())


SAVE = Operation(save, check=_check)
