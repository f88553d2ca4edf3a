"""Measuring a model on the passages that were set aside, before and after its vocabulary changes."""

from collections.abc import Mapping, Sequence
from typing import Any, Final

from lexigraft import InvalidValueError, Tokenizer
from lexigraft_transformers.adaptation.report import AdaptationReport, Change, Figures, Sample
from lexigraft_transformers.calibration import running
from lexigraft_transformers.calibration.own_text import generate
from lexigraft_transformers.calibration.tasks import MEASURES, Task, fitted

_SAMPLES: Final = 3
_PROMPT_CHARACTERS: Final = 60
_SAMPLE_TOKENS: Final = 24


class Measurement:
    """`like` is the measurement of the model before it changed, whose passages are used again."""

    def __init__(
        self, model: Any, tokenizer: Tokenizer, texts: Mapping[str, Sequence[str]], like: "Measurement | None" = None
    ) -> None:
        self.vocabulary = tokenizer.get_vocab_size()
        self.parameters: int = model.num_parameters()
        self.passages: dict[str, list[str]] = {
            name: list(passages) for name, passages in (like.passages if like else texts).items()
        }
        self.results: dict[str, Any] = {}
        """For each corpus its bits per byte or, from an encoder, its embeddings."""
        self.samples: dict[str, str] = {}
        try:
            task = Task(model, tokenizer)
        except InvalidValueError:  # a model of speech, say, can still be trimmed
            self.kind = None
        else:
            self.kind = task.kind
            with running.frozen(model):
                self._measure(model, task, is_first=like is None)
        self.tokens = {name: _count(tokenizer, passages) for name, passages in self.passages.items()}

    def _measure(self, model: Any, task: Task, *, is_first: bool) -> None:
        for name, passages in self.passages.items():
            if is_first:
                passages[:] = [passage for passage, _ in fitted(passages, [task])]
            # Pruning can make a passage too long for the model, and it is then scored in halves.
            groups = [[examples[0] for _, examples in fitted([passage], [task])] for passage in passages]
            if groups and all(groups) and task.kind == "encoder":
                self.results[name] = running.embeddings(model, [group[0] for group in groups])
            elif groups and all(groups):
                self.results[name] = running.bits_per_byte(
                    model, task.kind, [each for group in groups for each in group]
                )
        if task.kind in ("causal", "encoder-decoder") and model.can_generate():
            for passage in sorted(self.passages["corpus"], key=lambda text: len(text) < _PROMPT_CHARACTERS)[:_SAMPLES]:
                prompt = passage.strip()[:_PROMPT_CHARACTERS].rsplit(" ", 1)[0]
                self.samples[prompt] = _written(model, task, prompt)


def _count(tokenizer: Tokenizer, passages: Sequence[str]) -> int:
    options: dict[str, Any] = {"add_special_tokens": False, "truncation": None, "padding": None, "seed": 0}
    return sum(len(tokenizer.encode(passage, **options).ids) for passage in passages)


def _written(model: Any, task: Task, prompt: str) -> str:
    """The model's most likely continuation or answer."""
    is_causal = task.kind == "causal"
    ids = (task.start if is_causal else []) + task.encode(prompt, framed=not is_causal)[0]
    if not 0 < len(ids) < task.longest:
        return ""
    (row,) = generate(model, [ids], min(_SAMPLE_TOKENS, task.longest - len(ids)), do_sample=False)
    whole = task.tokenizer.decode(row, skip_unknown_ids=True)
    return whole.removeprefix(task.tokenizer.decode(ids)) if is_causal else whole


def compared(before: Measurement, after: Measurement) -> AdaptationReport:
    figures = {}
    for name, passages in before.passages.items():
        quality = None
        if name in before.results and name in after.results:
            old, new = before.results[name], after.results[name]
            quality = (
                Change(0.0, float(running.cosine_distance(new, old))) if after.kind == "encoder" else Change(old, new)
            )
        figures[name] = Figures(len(passages), Change(before.tokens[name], after.tokens[name]), quality)
    return AdaptationReport(
        measure=after.kind and MEASURES[after.kind],
        corpus=figures["corpus"],
        kept=figures.get("kept text"),
        vocabulary=Change(before.vocabulary, after.vocabulary),
        parameters=Change(before.parameters, after.parameters),
        samples=[Sample(prompt, text, after.samples[prompt]) for prompt, text in before.samples.items()],
    )
