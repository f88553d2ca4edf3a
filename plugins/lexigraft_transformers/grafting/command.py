"""The operation `graft`. Showing the help imports nothing heavy."""

from typing import Any

from lexigraft import Tokenizer
from lexigraft.plugin import ModelName, Operation, OutputFolder, StepContext, checked
from lexigraft_transformers.grafting import folders
from lexigraft_transformers.grafting.initializers import Initializer, find_initializer
from lexigraft_transformers.grafting.report import GraftReport


@checked
def graft(
    model: ModelName,
    tokenizer: Tokenizer,
    output: OutputFolder,
    *,
    initializer: str | Initializer = "mean",
    output_initializer: str | Initializer | None = None,
    pad_to_multiple_of: int | None = None,
    verify: bool = False,
    revision: str | None = None,
    subfolder: str | None = None,
) -> GraftReport:
    """Fit a transformers model to a changed tokenizer, and save both as a whole folder.

    Args:
        model: A folder or a hub id, with safetensors weights. Its own tokenizer is the old one.
        tokenizer: The new tokenizer.
        output: A new or an empty folder.
        initializer: How the rows of new tokens start: mean, first, position, length, or a plugin's way.
        output_initializer: How those of the output embeddings start, if that is to differ.
        pad_to_multiple_of: Round the number of rows up to a multiple of this.
        verify: Also load the old and the new model, and compare their outputs on kept tokens.
        revision: The branch, tag or commit of a model on the hub.
        subfolder: Where the model is within its folder or hub id.
    """
    from lexigraft_formats import model_folder
    from lexigraft_transformers.grafting.checkpoints import CheckpointGraft
    from lexigraft_transformers.grafting.plan import Options

    options = Options(
        pad_to_multiple_of=pad_to_multiple_of, initializer=initializer, output_initializer=output_initializer
    )
    folders.check_is_free(output)
    model = model_folder(model, revision=revision, subfolder=subfolder)
    return CheckpointGraft(model, None, tokenizer, options).write(output, verify=verify)


def _check(given: Any, context: StepContext) -> None:
    folders.check_is_free(given.output)
    for choice in (given.initializer, given.output_initializer or "mean"):
        find_initializer(choice, context.registry)


GRAFT = Operation(graft, check=_check)
