"""Running a model of any kind on examples, and letting it write."""

import ctypes
import inspect
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import Any, Final, NamedTuple

import torch
import transformers
from torch.nn import functional

from lexigraft import InvalidValueError
from lexigraft_transformers.calibration import answers
from lexigraft_transformers.calibration.costs import GENERATED_TOKENS
from lexigraft_transformers.calibration.rows import widened
from lexigraft_transformers.calibration.tasks import IGNORED, LANGUAGE_MODELS, Example, kind_of
from lexigraft_transformers.grafting.architecture import quietly
from lexigraft_transformers.grafting.models import unwrapped

BATCH_TOKENS: Final = 256
"""Enough to keep a CPU's matrix products efficient, and few enough that the logits take little memory."""

_TOKEN_SETTINGS: Final = (
    *("bos_token_id", "eos_token_id", "pad_token_id", "decoder_start_token_id", "forced_bos_token_id"),
    "suppress_tokens",
)


class Outputs(NamedTuple):
    """What a model computes for a batch."""

    states: list[torch.Tensor]
    """For each example, the last states of the encoder. A causal model has none."""
    logits: torch.Tensor
    """A row for each position of the batch that has a label."""
    labels: torch.Tensor
    scored: torch.Tensor
    """Which positions of the padded batch have a label."""
    answers: Sequence[torch.Tensor] = ()
    """For each example, what a task model answers through its own head or pooling."""


class Runner:
    """Runs the transformers model inside `model`, which may be compiled, a PEFT model or a SentenceTransformer."""

    def __init__(self, model: Any, pooling: answers.Pooling | None = None) -> None:
        self.model, self.pooling = unwrapped(model), pooling or answers.pooling_of(model)
        self.kind = kind_of(self.model, is_pooled=self.pooling is not None)
        self._whole = model

    @property
    def device(self) -> torch.device:
        """Where the inputs go. A model that is spread over devices moves them on by itself."""
        device: torch.device = self.model.get_input_embeddings().weight.device
        return torch.device("cpu") if device.type == "meta" else device

    def run(self, examples: Sequence[Example]) -> Outputs:
        model, kind = self.model, self.kind
        if kind == "encoder":
            model = model.get_encoder() if model.config.is_encoder_decoder else model.base_model
        elif kind in ("classifier", "reranker") and len(examples) > 1 and self._padding_id is None:
            # A decoder with no padding token takes its answer from the last position, so it cannot be padded.
            alone = [self.run([example]) for example in examples]
            return alone[0]._replace(
                states=[each.states[0] for each in alone], answers=[each.answers[0] for each in alone]
            )
        arguments = self.arguments(model, [each.inputs for each in examples])
        if any(each.decoder_inputs for each in examples):
            arguments["decoder_input_ids"] = padded([each.decoder_inputs for each in examples], 0, self.device)
        if all(each.types for each in examples) and getattr(model.config, "type_vocab_size", 0) > 1:
            arguments["token_type_ids"] = padded([each.types for each in examples], 0, self.device)
        result = model(**arguments, return_dict=True, output_hidden_states=kind not in ("causal", "encoder"))
        states = []
        if kind != "causal":
            last = result.get("encoder_last_hidden_state", result.get("last_hidden_state"))
            last = result.hidden_states[-1] if last is None else last
            states = [widened(row[: len(each.inputs)]) for row, each in zip(last, examples, strict=True)]
        if kind in LANGUAGE_MODELS:
            logits = result.get("prediction_logits", result.get("logits"))
            labels = padded([each.labels for each in examples], IGNORED, logits.device)
            scored = labels != IGNORED
            return Outputs(states, widened(logits[scored]), labels[scored], scored)
        if kind == "encoder":
            given = [(self.pooling(each) if self.pooling else each.mean(0))[None] for each in states]
        else:
            given = [answers.answer_of(kind, model.config, result, at, each) for at, each in enumerate(examples)]
        return Outputs(states, torch.empty(0), torch.empty(0), torch.empty(0), list(map(widened, given)))

    def arguments(self, module: Any, ids: Sequence[Sequence[int]]) -> dict[str, Any]:
        """The arguments for the model or a part of it. Padding is on the right, where it moves no token's position."""
        arguments: dict[str, Any] = {"input_ids": padded(ids, self._padding_id or 0, self.device)}
        arguments["attention_mask"] = padded([[1] * len(row) for row in ids], 0, self.device)
        if "use_cache" in inspect.signature(module.forward).parameters:
            arguments["use_cache"] = False
        return arguments | (self._causal_options if module is self.model else {})

    def answer(self, examples: Sequence[Example]) -> list[torch.Tensor]:
        """What a task model answers to each example."""
        found: dict[int, torch.Tensor] = {}
        with torch.no_grad():
            for group in in_batches([example.length for example in examples], 4 * BATCH_TOKENS):
                given = self.run([examples[at] for at in group]).answers
                found.update(zip(group, (each.cpu() for each in given), strict=True))
        return [found[at] for at in range(len(examples))]

    def score(self, examples: Sequence[Example]) -> list[tuple[torch.Tensor, torch.Tensor]]:
        """For each label of each example, its negative log probability, and whether it is the most likely token."""
        found: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}
        with torch.no_grad():
            for group in in_batches([example.length for example in examples]):
                outputs = self.run([examples[at] for at in group])
                counts = outputs.scored.sum(1).tolist()
                nats = functional.cross_entropy(outputs.logits, outputs.labels, reduction="none").cpu().split(counts)
                is_first = (outputs.logits.argmax(1) == outputs.labels).cpu().split(counts)
                found.update(zip(group, zip(nats, is_first, strict=True), strict=True))
        return [found[at] for at in range(len(examples))]

    def write(self, prompts: Sequence[Sequence[int]], steps: int, **sampling: Any) -> list[list[int]]:
        """The ids that follow each prompt, before any stop token. With no `sampling` options, decoding is greedy.

        Of the model's own generation settings only those that name tokens apply, so that it is the model that is seen.
        """
        own = self.model.generation_config
        settings = {name: getattr(own, name, None) for name in _TOKEN_SETTINGS}
        stops = settings["eos_token_id"]
        stops = stops if isinstance(stops, list) else [] if stops is None else [stops]
        settings["pad_token_id"] = (stops or [0])[0]
        written: dict[int, list[int]] = {}
        try:
            with quietly(), torch.no_grad():
                self.model.generation_config = transformers.GenerationConfig(**settings)
                for group in in_batches([len(prompt) + steps for prompt in prompts], GENERATED_TOKENS):
                    rows = self._write([prompts[at] for at in group], steps, sampling)
                    for at, row in zip(group, rows, strict=True):
                        written[at] = row[: min((row.index(stop) for stop in stops if stop in row), default=len(row))]
        finally:
            self.model.generation_config = own
        return [written[at] for at in range(len(prompts))]

    def _write(self, prompts: list[Sequence[int]], steps: int, sampling: dict[str, Any]) -> list[list[int]]:
        step = -1 if self.kind == "causal" else 1  # a causal model's prompts are padded on the left
        ids = padded([prompt[::step] for prompt in prompts], 0, self.device)
        mask = padded([[1] * len(prompt) for prompt in prompts], 0, self.device)
        ids, mask = (ids.flip(1), mask.flip(1)) if step < 0 else (ids, mask)
        rows = self.model.generate(ids, attention_mask=mask, max_new_tokens=steps, do_sample=bool(sampling), **sampling)
        written: list[list[int]] = rows[:, ids.shape[1] if step < 0 else 1 :].tolist()
        return written

    @property
    def _padding_id(self) -> int | None:
        token_id = getattr(self.model.config.get_text_config(), "pad_token_id", None)
        return token_id if type(token_id) is int and token_id >= 0 and self.kind not in LANGUAGE_MODELS else None

    @cached_property
    def _causal_options(self) -> dict[str, Any]:
        """Some models, such as PaliGemma, attend in both directions unless told not to. They would see their labels."""
        if self.kind != "causal":
            return {}
        ids = torch.tensor([[5, 6, 7, 8], [5, 6, 9, 10]], device=self.device)
        for options in ({}, {"is_causal": True}):
            with quietly(), torch.no_grad():
                result = self.model(input_ids=ids, attention_mask=torch.ones_like(ids), return_dict=True, **options)
            logits = result.get("prediction_logits", result.get("logits"))
            change = (widened(logits[0]) - widened(logits[1])).nan_to_num().abs().amax(1)
            if change[:2].max() <= change[2:].max() * max(1e-3, 8 * torch.finfo(self.model.dtype).eps):
                return options
        raise InvalidValueError(
            f"{type(self.model).__name__} attends to later tokens here, so it cannot learn to predict them; "
            "if it is an encoder, load it with the class for that"
        )

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """No dropout and no gradient for any parameter. Afterwards every flag, and torch's generator, is as it was."""
        model = self._whole  # the layers after a SentenceTransformer's pooling run too
        with ExitStack() as stack:
            gpus = sorted({tensor.device.index for tensor in model.parameters() if tensor.is_cuda})
            stack.enter_context(torch.random.fork_rng(devices=gpus))
            if gpus and any(tensor.is_meta for tensor in model.parameters()):
                # Autograd would hold each offloaded weight on the GPU until the backward pass, and so all at once.
                stack.enter_context(torch.autograd.graph.save_on_cpu())
            for module in model.modules():
                stack.callback(setattr, module, "training", module.training)
                if getattr(module, "_compiled_call_impl", None):  # each new shape would be compiled anew
                    stack.callback(setattr, module, "_compiled_call_impl", module._compiled_call_impl)
                    module._compiled_call_impl = None
            for parameter in model.parameters():
                stack.callback(parameter.requires_grad_, parameter.requires_grad)
            model.eval().requires_grad_(False)
            self._causal_options  # noqa: B018  (found now, so that it runs the model in the middle of no other work)
            yield


def release_memory() -> None:
    """Give freed memory back to the system. glibc would keep the space of each batch's logits, gigabytes in all."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def padded(rows: Sequence[Sequence[int]], filler: int, device: Any) -> torch.Tensor:
    width = max(map(len, rows))
    return torch.tensor([[*row, *[filler] * (width - len(row))] for row in rows], dtype=torch.long, device=device)


def in_batches(lengths: Sequence[int], tokens: int = BATCH_TOKENS) -> list[list[int]]:
    """Indices in groups of about `tokens` tokens. Similar lengths go together, so little is spent on padding."""
    groups: list[list[int]] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if not groups or (len(groups[-1]) + 0.5) * lengths[index] > tokens:
            groups.append([])
        groups[-1].append(index)
    return groups
