"""Teaching each input row to give, a few layers up, the state that its parts gave.

The first layers mostly join the parts of a word, and need little context for it. So the new tokens are simply strung
together in a random order: every position teaches a row, rare tokens get as many steps as frequent ones, and a step
costs a small part of a run of the whole model.
"""

import math
from itertools import accumulate, chain
from random import Random
from typing import Any, Final

import torch
from torch.nn import functional

from lexigraft_transformers.calibration.job import Calibration
from lexigraft_transformers.calibration.rows import Values, widened
from lexigraft_transformers.calibration.running import Runner

_STRING_TOKENS: Final = 20
_STEP_STRINGS: Final = 20
_MOST_PASSES: Final = 30
_PASSES_FOR_AN_ORDER: Final = 4
_OPENING_TOKENS: Final = 2
"""Models treat their first positions in a way of their own, so a string opens with tokens of a real passage."""


class EarlyLayers:
    """Strings of new tokens, and the states that they should give. A model with no list of layers gets no steps.

    `depth` is the share of the layers that run, and `tokens` the most that may be spent.
    """

    def __init__(self, job: Calibration, depth: float, tokens: float) -> None:
        self._job, self._ids = job, job.rows.ids.tolist()
        self._student, self._teacher = _FirstLayers(job.runner, depth), _FirstLayers(job.old.runner, depth)
        self._old_opening = job.passages[0].old.inputs[:_OPENING_TOKENS]
        self._opening = job.old.successors[self._old_opening].clamp(min=0).tolist()
        step_tokens = _STEP_STRINGS * _STRING_TOKENS
        tokens = min(tokens, _MOST_PASSES * max(len(self._ids), step_tokens))
        orders = max(2, round(tokens / max(len(self._ids), _STRING_TOKENS) / _PASSES_FOR_AN_ORDER))
        self.can_run = self._student.states([self._opening]) is not None
        self._strings = self._strung(orders) if self.can_run else []
        """Each is a list of places among the new rows."""
        self.work = [3 * depth * step_tokens] * (math.ceil(tokens / step_tokens) if self._strings else 0)
        """For each step, in tokens that pass through the whole model once."""
        self._wanted: dict[int, torch.Tensor] = {}
        self._first_rows = job.old.rows.read()
        weights = torch.tensor([job.counts[token_id] + 3.0 for token_id in self._ids])
        self._weights = (weights / weights.mean())[:, None]
        if self._strings:
            sample = torch.cat(self._targets(list(range(min(32, len(self._strings))))))
            self._centre = sample.median(0).values
            self._spread = (sample - self._centre).abs().mean(0)
            self._spread += self._spread.mean() / 100 + 1e-12

    def loss(self, step: int, values: Values) -> torch.Tensor:
        """For a step's strings. States are standardized, since a few coordinates are huge."""
        places = range(step * _STEP_STRINGS, (step + 1) * _STEP_STRINGS)
        chosen = list(dict.fromkeys(at % len(self._strings) for at in places))
        wanted, strings = torch.cat(self._targets(chosen)), [self._strings[at] for at in chosen]
        # The same rows, with gradients that count as much as each token does in real text.
        inputs = {name: values[name] for name in self._job.rows.inputs}
        inputs = {
            name: rows.detach() + self._weights.to(rows) * (rows - rows.detach()) for name, rows in inputs.items()
        }
        with self._job.rows.watching(inputs):
            states = self._student.states([self._opening + [self._ids[slot] for slot in each] for each in strings])
        found = torch.cat([row[len(self._opening) :][: len(each)] for row, each in zip(states, strings, strict=True)])
        found, wanted = ((each - self._centre) / self._spread for each in (found, wanted))
        return 1 - functional.cosine_similarity(found, wanted, dim=-1).mean()

    def _strung(self, orders: int) -> list[list[int]]:
        job = self._job
        strings: list[list[int]] = []
        room = job.task.longest - len(self._opening)
        slots = [slot for slot, parts in enumerate(job.parts) if 0 < len(parts) <= room]
        rng = Random(job.seed)
        for _ in range(orders):
            used = room
            for slot in rng.sample(slots, len(slots)):
                used += len(job.parts[slot])
                if used > room or len(strings[-1]) == _STRING_TOKENS:
                    strings.append([])
                    used = len(job.parts[slot])
                strings[-1].append(slot)
        return strings

    def _targets(self, chosen: list[int]) -> list[torch.Tensor]:
        """A causal model knows a word at its last part. An encoder spreads it over all of them."""
        job = self._job
        for at in (at for at in chosen if at not in self._wanted):
            group = range(at - at % 8, min(at - at % 8 + 8, len(self._strings)))
            spellings = [[job.parts[slot] for slot in self._strings[member]] for member in group]
            with torch.no_grad(), job.old.rows.watching(self._first_rows):
                states = self._teacher.states([[*self._old_opening, *chain(*each)] for each in spellings])
            for member, row, spelling in zip(group, states, spellings, strict=True):
                words = row.tensor_split(list(accumulate(map(len, spelling), initial=len(self._opening))))[1:-1]
                is_causal = job.task.kind == "causal"
                self._wanted[member] = torch.stack([word[-1] if is_causal else word.mean(0) for word in words])
        return [self._wanted[at] for at in chosen]


class _Reached(Exception):
    """Carries a layer's output out of the model, so that the later layers do not run."""


class _FirstLayers:
    """The layers that read text are the list nearest to the input embeddings, and not those of a vision tower."""

    def __init__(self, runner: Runner, depth: float) -> None:
        model = runner.model
        self._runner, self._stack = runner, model.get_encoder() if model.config.is_encoder_decoder else model
        table = self._stack.get_input_embeddings()
        lists = self._lists_around(next((name for name, each in self._stack.named_modules() if each is table), ""))
        layers: Any = max(lists, key=lambda module: sum(each.numel() for each in module.parameters()), default=[])
        self._layer = layers[max(1, round(depth * len(layers))) - 1] if len(layers) else None

    def _lists_around(self, path: str) -> list[Any]:
        found = [each for each in self._stack.get_submodule(path).modules() if isinstance(each, torch.nn.ModuleList)]
        return found if found or not path else self._lists_around(path.rpartition(".")[0])

    def states(self, ids: list[list[int]]) -> Any:
        """The layer's output, or None if it is not one state for each token."""

        def stop(module: object, inputs: object, output: Any) -> None:
            raise _Reached(output[0] if isinstance(output, tuple | list) else output)

        if self._layer is None:
            return None
        arguments = self._runner.arguments(self._stack, ids)
        try:
            with self._layer.register_forward_hook(stop):
                self._stack(**arguments)
        except _Reached as reached:
            states, shape = reached.args[0], arguments["input_ids"].shape
            if torch.is_tensor(states) and states.shape[1:-1] == shape:  # several streams, as in Gemma 3n
                states = states.movedim(0, -2).flatten(-2)
            if torch.is_tensor(states) and states.shape[:-1] == shape:
                return widened(states)
        return None
