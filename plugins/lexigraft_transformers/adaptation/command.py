"""The operation `adapt`. Showing the help imports nothing heavy."""

from collections.abc import Callable, Iterable
from importlib.util import find_spec
from typing import Any, Final, Literal

from lexigraft import InvalidValueError, Registry, Tokenizer, default_registry
from lexigraft.plugin import Documents, ModelName, Operation, OutputFolder, StepContext, check_count, checked
from lexigraft_transformers.adaptation.report import AdaptationReport
from lexigraft_transformers.grafting import folders

_NEW_TOKENS: Final = 2000


@checked
def adapt(
    model_name: ModelName,
    texts: Iterable[str],
    output: OutputFolder,
    new_tokens: int | None = None,
    *,
    tokenizer: Tokenizer | None = None,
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

    Args:
        model_name: A folder or a hub id, with safetensors weights.
        output: A new or an empty folder.
        new_tokens: How many tokens to learn. The default is 2000, or none if you prune or give a tokenizer.
        tokenizer: Go to this tokenizer, in place of learning one. A pipeline by default gives its own. One that equals
            the model's counts as none.
        superwords: How many of the new tokens may span words.
        keep: Text whose tokens must not change, and on which the model must stay as good.
        remove: First remove this many tokens, those that the texts need least.
        vocab_size: First remove as many tokens as it takes to end with this many, the new ones included.
        keep_tokens: Tokens that must not be removed.
        tokens: How many tokens to train on. The default is 48000, more for a small model, and at most three passes.
        method: The calibrator that trains the new rows.
        seed: Decides which text is set aside, and the order of training.
        device: Where the model runs, such as cpu or cuda:1. The default is a CUDA GPU if there is one.
        dtype: The precision to compute in. auto is float32 on a CPU, and the model's own on a GPU.
    """
    registry = registry or default_registry()
    _check_options(output, new_tokens, superwords, remove, vocab_size, method, tokens, seed, registry)

    from lexigraft_transformers.adaptation.adapting import Adaptation

    adaptation = Adaptation(model_name, texts, keep, seed=seed, show_progress=show_progress, registry=registry)
    if tokenizer is not None and adaptation.is_own(tokenizer):
        tokenizer = None
    if new_tokens is None:
        new_tokens = _NEW_TOKENS if tokenizer is None and remove is None and vocab_size is None else 0
        _check_options(output, new_tokens, superwords, remove, vocab_size, method, tokens, seed, registry)
    if tokenizer is None and new_tokens == 0 and not remove and vocab_size is None:
        raise InvalidValueError("there is nothing to change; ask for new tokens, or for some to be removed")
    adaptation.check_can_run(output, device, calibrates=(bool(new_tokens) or tokenizer is not None) and tokens != 0)
    new = adaptation.vocabulary(
        tokenizer, new_tokens, superwords, remove=remove, vocab_size=vocab_size, keep_tokens=keep_tokens
    )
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
    checked_options(method, tokens, seed, registry)
    folders.check_is_free(output)
    if not (find_spec("torch") and find_spec("transformers")):
        raise InvalidValueError("adapt runs the model; install what that needs: pip install torch transformers")


def _check(given: Any, context: StepContext) -> None:
    counts = (given.new_tokens, given.superwords, given.remove, given.vocab_size)
    _check_options(given.output, *counts, given.method, given.tokens, given.seed, context.registry)


ADAPT = Operation(adapt, check=_check)
