"""Teaching each input row to give, a few layers up, the state that its parts gave.

The first layers mostly join the parts of a word, and need little context for it. So the new tokens are simply strung
together in a random order: every position teaches a row, rare tokens get as many steps as frequent ones, and a step
costs a small part of a run of the whole model.
"""

import math
from collections import Counter
from itertools import accumulate
from random import Random
from typing import Any, Final

import torch
from torch.nn import functional

from lexigraft_transformers.calibration.descent import gradients_of
from lexigraft_transformers.calibration.job import Calibration
from lexigraft_transformers.calibration.rows import Values, widened
from lexigraft_transformers.calibration.running import inputs_for

_STRING_TOKENS: Final = 20
_STEP_STRINGS: Final = 20
_MOST_PASSES: Final = 30
_PASSES_FOR_AN_ORDER: Final = 4
_OPENING_TOKENS: Final = 2
"""Models treat their first positions in a way of their own, so a string opens with tokens of a real passage."""


class _Reached(Exception):
    """Carries a layer's output out of the model, so that the later layers do not run."""


class EarlyLayers:
    """Strings of new tokens, and the states that they should give. A model with no list of layers gets no steps.

    `depth` is the share of the layers that run, and `tokens` the most that may be spent.
    """

    def __init__(self, job: Calibration, depth: float, tokens: float) -> None:
        self._job, self._opening = job, job.passages[0].old.inputs[:_OPENING_TOKENS]
        self._stack = job.model.get_encoder() if job.model.config.is_encoder_decoder else job.model
        lists = [module for module in self._stack.modules() if isinstance(module, torch.nn.ModuleList)]
        layers: Any = max(lists, key=lambda module: sum(each.numel() for each in module.parameters()), default=[])
        self._layer = layers[max(1, round(depth * len(layers))) - 1] if len(layers) else None
        self._ids = job.rows.ids.tolist()
        step_tokens = _STEP_STRINGS * _STRING_TOKENS
        tokens = min(tokens, _MOST_PASSES * max(len(self._ids), step_tokens))
        orders = max(2, round(tokens / max(len(self._ids), _STRING_TOKENS) / _PASSES_FOR_AN_ORDER))
        self.strings = self._strings(orders) if self._states([self._opening]) is not None else []
        """Each is a list of places among the new rows."""
        self.steps = math.ceil(tokens / step_tokens) if self.strings else 0
        self.step_work = 3 * depth * step_tokens
        """In tokens that pass through the whole model once."""
        self._wanted: dict[int, torch.Tensor] = {}
        self._first_rows = job.rows.read()
        counts = Counter(token_id for pair in job.passages for token_id in pair.new.inputs)
        weights = torch.tensor([counts[token_id] + 3.0 for token_id in self._ids], device=job.device)
        self.weights = (weights / weights.mean())[:, None]
        """How much each row matters in real text."""
        if self.strings:
            sample = torch.cat(self._targets(list(range(min(32, len(self.strings))))))
            self._centre = sample.median(0).values
            self._spread = (sample - self._centre).abs().mean(0)
            self._spread += self._spread.mean() / 100 + 1e-12

    def gradients(self, step: int, values: Values, share: float = 1) -> Values:
        """For a step's strings, or a share of them. States are standardized, since a few coordinates are huge."""
        if not self.strings:
            return {}
        count = round(share * _STEP_STRINGS)
        chosen = list(dict.fromkeys(at % len(self.strings) for at in range(step * count, (step + 1) * count)))
        wanted, strings = torch.cat(self._targets(chosen)), [self.strings[at] for at in chosen]
        with self._job.rows.watching(values):
            states = self._states([self._opening + [self._ids[slot] for slot in string] for string in strings])
        found = torch.cat(
            [row[len(self._opening) :][: len(string)] for row, string in zip(states, strings, strict=True)]
        )
        found, wanted = ((each - self._centre) / self._spread for each in (found, wanted))
        return gradients_of(1 - functional.cosine_similarity(found, wanted, dim=-1).mean(), values, clip=True)

    def _strings(self, orders: int) -> list[list[int]]:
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
            group = range(at - at % 8, min(at - at % 8 + 8, len(self.strings)))
            spellings = [[job.parts[slot] for slot in self.strings[member]] for member in group]
            with torch.no_grad(), job.rows.watching(self._first_rows):
                states = self._states([self._opening + [at for parts in each for at in parts] for each in spellings])
            for member, row, spelling in zip(group, states, spellings, strict=True):
                words = row.tensor_split(list(accumulate(map(len, spelling), initial=len(self._opening))))[1:-1]
                is_causal = job.task.kind == "causal"
                self._wanted[member] = torch.stack([word[-1] if is_causal else word.mean(0) for word in words])
        return [self._wanted[at] for at in chosen]

    def _states(self, ids: list[list[int]]) -> Any:
        """The layer's output, or None if it is not one state for each token."""

        def stop(module: object, inputs: object, output: Any) -> None:
            raise _Reached(output[0] if isinstance(output, tuple | list) else output)

        if self._layer is None:
            return None
        arguments = inputs_for(self._stack, ids, [])
        try:
            with self._layer.register_forward_hook(stop):
                self._stack(**arguments)
        except _Reached as reached:
            states = reached.args[0]
            if torch.is_tensor(states) and states.shape[:-1] == arguments["input_ids"].shape:
                return widened(states)
        return None
