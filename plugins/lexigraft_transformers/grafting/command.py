"""`lexigraft graft`, as a function, a pipeline step and a command. Showing the help imports nothing heavy."""

from typing import Any

from lexigraft import Tokenizer
from lexigraft.plugin import StepContext, checked
from lexigraft_transformers.grafting import folders
from lexigraft_transformers.grafting.initializers import Initializer, find_initializer
from lexigraft_transformers.grafting.report import GraftReport
from lexigraft_workflows import ModelName, OutputFolder, command_for, step_for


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
) -> GraftReport:
    """Fit a transformers model to a changed tokenizer, and save both as a whole folder.

    lexigraft graft HuggingFaceTB/SmolLM2-135M-Instruct extended.json -o smollm2-et/

    Args:
        model: a folder or a hub id, with safetensors weights; its own tokenizer is the old one
        tokenizer: the new tokenizer
        output: a new or an empty folder
        initializer: how the rows of new tokens start: mean, first, position, length, or a plugin's way
        output_initializer: how those of the output embeddings start, if that is to differ
        pad_to_multiple_of: round the number of rows up to a multiple of this
        verify: also load the old and the new model, and compare their outputs on kept tokens
    """
    from lexigraft_transformers.grafting.checkpoints import CheckpointGraft
    from lexigraft_transformers.grafting.plan import Options

    options = Options(
        pad_to_multiple_of=pad_to_multiple_of, initializer=initializer, output_initializer=output_initializer
    )
    folders.check_is_free(output)
    return CheckpointGraft(model, None, tokenizer, options).write(output, verify=verify)


def _check(step: Any, context: StepContext) -> None:
    folders.check_is_free(step.output)
    for choice in (step.initializer, step.output_initializer or "mean"):
        find_initializer(choice, context.registry)


Graft = step_for(graft, check=_check)
GraftCommand = command_for(Graft)
