"""A low-rank change (LoRA) of a model's linear layers, and a copy of the old model to train it against."""

import copy
import math
import statistics
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Final

import torch
from transformers.pytorch_utils import Conv1D

from lexigraft import Tokenizer
from lexigraft_transformers.calibration import answers
from lexigraft_transformers.calibration.running import Runner
from lexigraft_transformers.calibration.tasks import LANGUAGE_MODELS, MEASURES, Task, fitted
from lexigraft_transformers.correspondence import Correspondence
from lexigraft_transformers.grafting.architecture import quietly, tensors_of
from lexigraft_transformers.grafting.models import find_tables

_RANK: Final = 16
_USUAL_SIZE: Final = 0.08
"""The change is scaled by the weights' size over this. Sizes differ tenfold between models, and one rate suits all."""


def twin_of(model: Any, tokenizer: Tokenizer) -> Any:
    """A model that stays as this one is through a graft and tuning. The two share the memory of their weights."""
    tensors = tensors_of(model)
    shared = {id(tensor): tensor for tensor in model.parameters()}
    for table in find_tables(model, tokenizer):  # a graft gives a table new data, and keeps its object
        if id(tensor := tensors[table.name]) in shared:
            shared[id(tensor)] = torch.nn.Parameter(tensor.data, requires_grad=False)
    return copy.deepcopy(model, shared).eval()


class Tuning:
    """Adapters in every linear map of the layers. They start as no change."""

    def __init__(self, model: Any, seed: int) -> None:
        import peft

        self._model, names = model, self.names(model)
        size = statistics.median(float(model.get_parameter(name).detach().std()) for name in names)
        with quietly(), torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            modules = [name.removesuffix(".weight") for name in names]
            config = peft.LoraConfig(r=_RANK, lora_alpha=_RANK * size / _USUAL_SIZE, target_modules=modules)
            self._tuner = peft.LoraModel(model, config, "tuning")
        self.parameters = [each for name, each in model.named_parameters() if "lora_" in name]
        for parameter in self.parameters:
            parameter.data = parameter.data.float()
        model.eval()

    @staticmethod
    def names(model: Any) -> list[str]:
        """The weights that get an adapter."""
        stacks = [f"{name}." for name, module in model.named_modules() if isinstance(module, torch.nn.ModuleList)]
        linear = [name for name, module in model.named_modules() if isinstance(module, torch.nn.Linear | Conv1D)]
        return [f"{name}.weight" for name in linear if name.startswith(tuple(stacks))]

    def merge(self, stored: torch.dtype) -> dict[str, Callable[[], torch.Tensor]]:
        """Put the change into the weights, rounded as they are stored. Returns what gives each weight's change."""
        layers = {f"{name}.weight": each for name, each in self._model.named_modules() if hasattr(each, "lora_A")}
        with quietly():
            self._tuner.merge_and_unload()
        vars(self._model).pop("peft_config", None)
        for weight in (self._model.get_parameter(name).detach() for name in layers):
            weight.copy_(weight.to(stored))
        return {name: partial(layer.get_delta_weight, "tuning") for name, layer in layers.items()}


def drift(tuned: Runner, twin: Any, tokens: Correspondence, texts: Sequence[str]) -> str:
    """How far tuning moved the model, in a sentence. Both models read the same tokens, which were all kept."""
    old, moved = Runner(twin, tuned.pooling), tokens.moved
    old_ids, new_ids, total, count = list(moved), list(moved.values()), 0.0, 0
    with torch.no_grad(), tuned.frozen():
        for _, (example,) in fitted(texts, [Task(twin, tuned.kind, tokens.old.tokenizer)]):
            stand_in = next((at for at in reversed(example.inputs) if at in moved), old_ids[0])
            inputs, decoder_inputs = (
                [at if at in moved else stand_in for at in ids] for ids in (example.inputs, example.decoder_inputs)
            )
            example = example._replace(inputs=inputs, decoder_inputs=decoder_inputs)
            same = example._replace(
                inputs=[moved[at] for at in inputs], decoder_inputs=[moved[at] for at in decoder_inputs]
            )
            before, after = old.run([example]), tuned.run([same])
            if tuned.kind in LANGUAGE_MODELS:
                kept = [at for at, old_id in enumerate(old_ids) if old_id < before.logits.shape[1]]
                wanted, found = (
                    before.logits[:, [old_ids[at] for at in kept]],
                    after.logits[:, [new_ids[at] for at in kept]],
                )
                total, count = (
                    total + float(answers.distance(tuned.kind, found, wanted)) / math.log(2),
                    count + len(found),
                )
            else:
                total, count = (
                    total + float(answers.distance(tuned.kind, after.answers[0], before.answers[0])),
                    count + 1,
                )
    measure = (
        "divergence from the old predictions, in bits for each token,"
        if tuned.kind in LANGUAGE_MODELS
        else MEASURES[tuned.kind]
    )
    return (
        "The other weights were tuned, so kept text is no longer computed exactly. "
        f"On general English text in kept tokens, the {measure} is {total / max(1, count):.4f}."
    )
