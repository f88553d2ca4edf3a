"""Running a model on examples, and measuring how well it does."""

import inspect
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, Final, NamedTuple

import torch
from torch.nn import functional

from lexigraft_transformers.calibration.rows import widened
from lexigraft_transformers.calibration.tasks import IGNORED, Example, Kind

BATCH_TOKENS: Final = 256
"""Enough to keep a processor's matrix products efficient, and few enough that the logits take little memory."""


class Outputs(NamedTuple):
    """What a model computes for a batch."""

    states: list[torch.Tensor]
    """For each example, the last states of the encoder. A causal model has none."""
    logits: torch.Tensor
    """A row for each position of the batch that has a label."""
    labels: torch.Tensor
    scored: torch.Tensor
    """Which positions of the padded batch have a label."""


def padded(rows: Sequence[Sequence[int]], filler: int, device: Any) -> torch.Tensor:
    width = max(map(len, rows))
    return torch.tensor([[*row, *[filler] * (width - len(row))] for row in rows], dtype=torch.long, device=device)


def inputs_for(model: Any, ids: Sequence[Sequence[int]], decoder_ids: Sequence[Sequence[int]]) -> dict[str, Any]:
    """The model's arguments. Padding is on the right, where it moves no token's position."""
    device = model.get_input_embeddings().weight.device
    arguments = {"input_ids": padded(ids, 0, device)}
    arguments["attention_mask"] = padded([[1] * len(row) for row in ids], 0, device)
    if any(decoder_ids):
        arguments["decoder_input_ids"] = padded(decoder_ids, 0, device)
    return arguments | ({"use_cache": False} if "use_cache" in inspect.signature(model.forward).parameters else {})


def run(model: Any, kind: Kind, examples: Sequence[Example]) -> Outputs:
    if kind == "encoder":
        model = model.get_encoder() if model.config.is_encoder_decoder else model.base_model
    arguments = inputs_for(model, [each.inputs for each in examples], [each.decoder_inputs for each in examples])
    result = model(**arguments, return_dict=True, output_hidden_states=kind == "masked")
    states = []
    if kind != "causal":
        last = result.get("encoder_last_hidden_state", result.get("last_hidden_state"))
        last = result.hidden_states[-1] if last is None else last
        states = [widened(row[: len(each.inputs)]) for row, each in zip(last, examples, strict=True)]
    if kind == "encoder":
        return Outputs(states, *[torch.empty(0)] * 3)
    logits = result.get("prediction_logits", result.get("logits"))
    labels = padded([each.labels for each in examples], IGNORED, logits.device)
    scored = labels != IGNORED
    return Outputs(states, widened(logits[scored]), labels[scored], scored)


def in_batches(lengths: Sequence[int], tokens: int = BATCH_TOKENS) -> list[list[int]]:
    """Indices in groups of about `tokens` tokens. Similar lengths go together, so little is spent on padding."""
    groups: list[list[int]] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if not groups or (len(groups[-1]) + 0.5) * lengths[index] > tokens:
            groups.append([])
        groups[-1].append(index)
    return groups


def bits_per_byte(model: Any, kind: Kind, examples: Sequence[Example]) -> float:
    nats = 0.0
    with torch.no_grad():
        for group in in_batches([example.length for example in examples]):
            outputs = run(model, kind, [examples[index] for index in group])
            nats += float(functional.cross_entropy(outputs.logits, outputs.labels, reduction="sum"))
    return nats / math.log(2) / max(1, sum(example.size for example in examples))


def embeddings(model: Any, examples: Sequence[Example]) -> torch.Tensor:
    """For each example, the mean of an encoder's last states."""
    means: dict[int, torch.Tensor] = {}
    with torch.no_grad():
        for group in in_batches([example.length for example in examples]):
            states = run(model, "encoder", [examples[index] for index in group]).states
            means.update(zip(group, (each.mean(0) for each in states), strict=True))
    return torch.stack([means[index] for index in range(len(examples))])


def cosine_distance(found: torch.Tensor, wanted: torch.Tensor) -> torch.Tensor:
    return (1 - functional.cosine_similarity(found, wanted, dim=-1)).clamp(min=0).mean()


@contextmanager
def frozen(model: Any) -> Iterator[None]:
    """No dropout and no gradient for any parameter. Afterwards every flag, and torch's generator, is as it was."""
    with ExitStack() as stack:
        stack.enter_context(torch.random.fork_rng(devices=_gpus(model.parameters())))
        for module in model.modules():
            stack.callback(setattr, module, "training", module.training)
        for parameter in model.parameters():
            stack.callback(parameter.requires_grad_, parameter.requires_grad)
        model.eval().requires_grad_(False)
        yield


def _gpus(tensors: Iterable[torch.Tensor]) -> list[int]:
    return sorted({tensor.device.index for tensor in tensors if tensor.is_cuda})
