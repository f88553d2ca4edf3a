"""`lexigraft adapt`, as a function, a pipeline step and a command. Showing the help imports nothing heavy."""

from collections.abc import Callable, Iterable
from importlib.util import find_spec
from typing import Any, Final, Literal

from lexigraft import InvalidValueError, Registry, default_registry
from lexigraft.plugin import StepContext, check_count, checked
from lexigraft_transformers.adaptation.report import AdaptationReport
from lexigraft_transformers.grafting import folders
from lexigraft_workflows import Documents, ModelName, OutputFolder, command_for, step_for

_NEW_TOKENS: Final = 2000


@checked
def adapt(
    model_name: ModelName,
    texts: Iterable[str],
    output: OutputFolder,
    new_tokens: int | None = None,
    *,
    superwords: int = 0,
    keep: Documents | None = None,
    remove: int | None = None,
    vocab_size: int | None = None,
    keep_tokens: Iterable[str] = (),
    tokens: int | None = None,
    method: str | Callable[..., Any] = "distill",
    seed: int = 0,
    device: str | None = None,
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "auto",
    show_progress: bool = True,
    registry: Registry | None = None,
) -> AdaptationReport:
    """Give a model tokens for a corpus, train their rows, and save it with a report on what changed.

    It prunes the vocabulary if asked, extends it, grafts the model, calibrates the new rows and measures the result on
    text that it set aside. After an interruption, the same call goes on where it stopped.

    lexigraft adapt HuggingFaceTB/SmolLM2-135M-Instruct french.txt --new-tokens 2000 -o smollm2-fr/

    Args:
        model_name: a folder or a hub id, with safetensors weights
        output: a new or an empty folder
        new_tokens: how many tokens to learn (default: 2000, or none if the vocabulary is pruned)
        superwords: how many of the new tokens may span words
        keep: text whose tokens must not change, and on which the model must stay as good
        remove: first remove this many tokens, those that the texts need least
        vocab_size: first remove as many tokens as it takes to end with this many, the new ones included
        keep_tokens: tokens that must not be removed
        tokens: how many tokens to train on (default: 48000, more for a small model, at most three passes)
        method: the calibrator that trains the new rows
        seed: decides which text is set aside, and the order of training
        device: where the model runs, such as cpu or cuda:1 (default: a CUDA GPU if there is one)
        dtype: the precision to compute in; auto is float32 on a processor, and the model's own on a GPU
    """
    registry = registry or default_registry()
    if new_tokens is None:
        new_tokens = _NEW_TOKENS if remove is None and vocab_size is None else 0
    _check_options(output, new_tokens, superwords, remove, vocab_size, method, tokens, seed, registry)

    from lexigraft_transformers.adaptation.adapting import Adaptation

    adaptation = Adaptation(model_name, texts, keep, seed=seed, show_progress=show_progress, registry=registry)
    adaptation.check_can_run(output, device, calibrates=bool(new_tokens) and tokens != 0)
    new = adaptation.vocabulary(new_tokens, superwords, remove=remove, vocab_size=vocab_size, keep_tokens=keep_tokens)
    return adaptation.finish(new, output, tokens=tokens, method=method, device=device, dtype=dtype)


def _check_options(
    output: Any,
    new_tokens: int | None,
    superwords: int,
    remove: int | None,
    vocab_size: int | None,
    method: Any,
    tokens: int | None,
    seed: int,
    registry: Registry,
) -> None:
    from lexigraft_transformers.calibration.calibrating import checked_options

    for name, count in {
        "new_tokens": new_tokens,
        "superwords": superwords,
        "remove": remove,
        "vocab_size": vocab_size,
    }.items():
        if count is not None:
            check_count(name, count)
    if new_tokens is not None and superwords > new_tokens:
        raise InvalidValueError(f"superwords is {superwords}, but they are among the {new_tokens} new tokens")
    if remove is not None and vocab_size is not None:
        raise InvalidValueError("give remove or vocab_size, not both")
    if vocab_size is not None and vocab_size <= (new_tokens or 0):
        raise InvalidValueError(f"vocab_size is {vocab_size}, and must have room for old tokens beside the new ones")
    if new_tokens == 0 and not remove and vocab_size is None:
        raise InvalidValueError("there is nothing to change; ask for new tokens, or for some to be removed")
    checked_options(method, tokens, seed, registry)
    folders.check_is_free(output)
    if not (find_spec("torch") and find_spec("transformers")):
        raise InvalidValueError("adapt runs the model; install what that needs: pip install 'lexigraft[transformers]'")


def _check(step: Any, context: StepContext) -> None:
    counts = (step.new_tokens, step.superwords, step.remove, step.vocab_size)
    _check_options(step.output, *counts, step.method, step.tokens, step.seed, context.registry)


Adapt = step_for(adapt, check=_check)
AdaptCommand = command_for(Adapt)
