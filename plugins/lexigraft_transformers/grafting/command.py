"""The operation `graft`. Showing the help imports nothing heavy."""

import os
from collections.abc import Mapping
from os import PathLike
from typing import Any

import lexigraft
from lexigraft import InvalidValueError, Tokenizer
from lexigraft.plugin import ModelName, Operation, OutputFolder, StepContext, checked
from lexigraft_transformers.grafting import folders
from lexigraft_transformers.grafting.initializers import Initializer, find_initializer
from lexigraft_transformers.grafting.report import GraftReport


@checked
def graft(
    model: ModelName,
    tokenizer: Tokenizer | str | PathLike[str],
    output: OutputFolder,
    *,
    initializer: str | Initializer = "mean",
    output_initializer: str | Initializer | None = None,
    donor: ModelName | None = None,
    like: Mapping[str, str] | None = None,
    pad_to_multiple_of: int | None = None,
    verify: bool = False,
    revision: str | None = None,
    subfolder: str | None = None,
    origin: str | PathLike[str] | None = None,
) -> GraftReport:
    """Fit a transformers model to a changed tokenizer, and save both as a whole folder.

    Given the folder of a PEFT adapter and an adapted model in place of the two, it carries the adapter over to that
    model.

    Args:
        model: A folder or a hub id, with safetensors weights. Its own tokenizer is the old one. Or an adapter.
        tokenizer: The new tokenizer. For an adapter, the folder or the hub id of the adapted model.
        output: A new or an empty folder.
        initializer: How the rows of new tokens start: mean, first, position, length, or a plugin's way.
        output_initializer: How those of the output embeddings start, if that is to differ.
        donor: A model that has some of the new tokens. Their rows start from what it has learned.
        like: For some tokens, the text whose rows they start from. It also replaces the row of a kept token.
        pad_to_multiple_of: Round the number of rows up to a multiple of this.
        verify: Also load the old and the new model, and compare their outputs on kept tokens.
        revision: The branch, tag or commit of a model on the hub.
        subfolder: Where the model is within its folder or hub id.
        origin: For an adapter, the adapted model, if `tokenizer` is already loaded.
    """
    from lexigraft_formats import model_folder
    from lexigraft_transformers.grafting.adapter_moves import move_adapter
    from lexigraft_transformers.grafting.adapters import has_adapter
    from lexigraft_transformers.grafting.checkpoints import CheckpointGraft
    from lexigraft_transformers.grafting.plan import Options

    options = Options(
        pad_to_multiple_of=pad_to_multiple_of,
        initializer=initializer,
        output_initializer=output_initializer,
        donor=donor,
        like=like,
    )
    folders.check_is_free(output)
    model = model_folder(model, revision=revision, subfolder=subfolder)
    if not isinstance(tokenizer, Tokenizer):
        origin = tokenizer
        tokenizer = lexigraft.load(origin)
    if has_adapter(model.path) and not any(model.path.glob("model*.safetensors*")):
        if origin is None or os.path.isfile(origin):
            raise InvalidValueError(f"{model}: it is an adapter, so give the adapted model in place of a tokenizer")
        if options != Options():
            raise InvalidValueError(f"{model}: it is an adapter, which takes no options for how rows start")
        return move_adapter(model, model_folder(origin), tokenizer, output, verify=verify)
    return CheckpointGraft(model, None, tokenizer, options).write(output, verify=verify)


def _check(given: Any, context: StepContext) -> None:
    folders.check_is_free(given.output)
    for choice in (given.initializer, given.output_initializer or "mean"):
        find_initializer(choice, context.registry)


GRAFT = Operation(graft, check=_check)
