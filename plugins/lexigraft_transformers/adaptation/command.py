"""The operation `adapt`. Showing the help imports nothing heavy."""

import os
from collections.abc import Callable, Iterable
from importlib.util import find_spec
from typing import Any, Final, Literal

from lexigraft import InvalidValueError, Registry, Tokenizer, default_registry
from lexigraft.plugin import Documents, ModelName, Operation, OutputFolder, StepContext, check_count, checked
from lexigraft_transformers.adaptation.report import AdaptationReport
from lexigraft_transformers.calibration.calibrating import check_options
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
    terms: Documents | None = None,
    superwords: int = 0,
    keep: Documents | None = None,
    judge: Documents | None = None,
    remove: int | None = None,
    vocab_size: int | None = None,
    keep_tokens: Iterable[str] = (),
    tune: bool = False,
    tokens: int | None = None,
    method: str | Callable[..., Any] = "distill",
    seed: int = 0,
    device: str | None = None,
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "auto",
    load_in_4bit: bool = False,
    revision: str | None = None,
    subfolder: str | None = None,
    show_progress: bool = True,
    registry: Registry | None = None,
) -> AdaptationReport:
    """Give a model tokens for a corpus, train their rows, and save it with a report on what changed.

    It changes the vocabulary, grafts the model, calibrates the new rows and measures what the model is used for, on
    text that it set aside and on text of other fields. After an interruption, the same call goes on where it stopped.

    Args:
        model_name: A folder or a hub id, with safetensors weights.
        output: A new or an empty folder.
        new_tokens: The most tokens to learn. One that cannot be trained well is left out. The default is 2000, or none
            if you prune or give a tokenizer or terms.
        tokenizer: Go to this tokenizer, of any kind, in place of learning one. A pipeline by default gives its own.
            One that equals the model's counts as none.
        terms: Words and phrases that each become one token, even if the texts lack them.
        superwords: How many of the new tokens may span words.
        keep: Text whose tokens must not change, and on which the model must stay as good.
        judge: More text to measure the model on. Nothing learns from it.
        remove: First remove this many tokens, those that the texts need least.
        vocab_size: First remove as many tokens as it takes to end with at most this many, the new ones included.
        keep_tokens: Tokens that must not be removed.
        tune: Also train a low-rank change of the other weights against the old model, and merge it.
        tokens: How many tokens to train on. The default depends on the model's size and device.
        method: The calibrator that trains the new rows.
        seed: Decides which text is set aside, and the order of training.
        device: Where the model runs, such as cpu or cuda:1, or auto to spread it over all devices. The default is a
            CUDA GPU if there is one.
        dtype: The precision to compute in. auto is float32 on a CPU. On a GPU it is bfloat16, unless the model is
            stored in float32 and fits so.
        load_in_4bit: Hold the layers in 4 bits, with bitsandbytes. The saved weights keep their precision.
        revision: The branch, tag or commit of a model on the hub.
        subfolder: Where the model is within its folder or hub id.
    """
    registry = registry or default_registry()
    _check_options(output, new_tokens, superwords, remove, vocab_size, tune)
    check_options(method, tokens, seed, registry)

    from lexigraft_formats import model_folder
    from lexigraft_transformers.adaptation.adapting import Adaptation
    from lexigraft_transformers.adaptation.loading import Placement
    from lexigraft_transformers.adaptation.vocabulary import Request
    from lexigraft_transformers.calibration.training import Settings

    settings = Settings(tokens, method, seed, f"{os.path.realpath(output)}.checkpoint", show_progress)
    adaptation = Adaptation(model_folder(model_name, revision=revision, subfolder=subfolder), settings, registry)
    start = adaptation.old if tokenizer is None or adaptation.is_own(tokenizer) else tokenizer
    is_given = start is not adaptation.old or terms is not None
    if new_tokens is None:
        new_tokens = 0 if is_given or remove is not None or vocab_size is not None else _NEW_TOKENS
        _check_options(output, new_tokens, superwords, remove, vocab_size, tune)
    if not (is_given or new_tokens or remove or vocab_size):
        raise InvalidValueError("there is nothing to change; ask for new tokens, or for some to be removed")
    calibrates = (is_given or new_tokens > 0) and tokens != 0
    if tune and not calibrates:
        raise InvalidValueError("tune works together with the training of new tokens, and none are to be trained")
    request = Request(start, new_tokens, superwords, terms, remove, vocab_size, keep_tokens)
    adaptation.load(request, Placement(device, dtype, load_in_4bit), calibrates=calibrates, tune=tune)
    adaptation.read(texts, keep, judge)
    return adaptation.finish(request, output)


def _check_options(
    output: Any, new_tokens: int | None, superwords: int, remove: int | None, vocab_size: int | None, tune: bool
) -> None:
    counts = {"new_tokens": new_tokens, "superwords": superwords, "remove": remove, "vocab_size": vocab_size}
    for name, count in counts.items():
        if count is not None:
            check_count(name, count)
    if new_tokens is not None and superwords > new_tokens:
        raise InvalidValueError(f"superwords is {superwords}, but they are among the {new_tokens} new tokens")
    if remove is not None and vocab_size is not None:
        raise InvalidValueError("give remove or vocab_size, not both")
    if vocab_size is not None and vocab_size <= (new_tokens or 0):
        raise InvalidValueError(f"vocab_size is {vocab_size}, and must have room for old tokens beside the new ones")
    folders.check_is_free(output)
    if missing := [name for name in ("torch", "transformers", *["peft"] * tune) if not find_spec(name)]:
        raise InvalidValueError(f"adapt runs the model; install what that needs: pip install {' '.join(missing)}")


def _check(given: Any, context: StepContext) -> None:
    _check_options(given.output, given.new_tokens, given.superwords, given.remove, given.vocab_size, given.tune)
    check_options(given.method, given.tokens, given.seed, context.registry)


ADAPT = Operation(adapt, check=_check)
