"""Measuring what a model is used for, before and after its vocabulary changes."""

import difflib
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, Final

import torch

from lexigraft import Tokenizer
from lexigraft_editing import render_chat
from lexigraft_transformers.adaptation import report
from lexigraft_transformers.adaptation.material import Material, chat_requests, token_count
from lexigraft_transformers.adaptation.report import Change, Figure, Figures, Sample
from lexigraft_transformers.calibration import answers
from lexigraft_transformers.calibration.passages import PASSAGE_BYTES
from lexigraft_transformers.calibration.running import Runner
from lexigraft_transformers.calibration.tasks import IGNORED, LANGUAGE_MODELS, MEASURES, Example, Task, fitted

Ratios = list[tuple[float, float]]
"""A numerator and a denominator for each sample. The figure is the ratio of their sums."""
Observations = dict[str, list[Any]]
"""What one model did with one text, by the name of the measure."""

_PASSAGES: Final = 24
_TASK_PASSAGES: Final = 400
_TASK_BYTES: Final = 240
_COPIED_BYTES: Final = 220
_LONG_SECTIONS: Final = 3
_SHORTEST_LONG_BYTES: Final = 1200
_PROMPT_BYTES: Final = 100
_STEPS: Final = 36
_REPLY_STEPS: Final = 24
_REPLY_CHARACTERS: Final = 80
_SAMPLES: Final = 3
_WORD: Final = re.compile(r"[^\s\u0e00-\u0e7f\u3040-\u9fff]+|\S")
CHAT: Final = "chat requests (en)"


class Examination:
    """The passages are chosen once, so that they fit the model's context under both tokenizers."""

    def __init__(self, runner: Runner | None, old: Tokenizer, new: Tokenizer, material: Mapping[str, Material]) -> None:
        self._runner, self._material, self._kind = runner, material, runner.kind if runner else None
        self._tasks = [Task(runner.model, runner.kind, each) for each in (old, new)] if runner else []
        is_task = self._kind not in (None, *LANGUAGE_MODELS)
        count, size = (_TASK_PASSAGES, _TASK_BYTES) if is_task else (_PASSAGES, PASSAGE_BYTES)
        chats_of = old if self._kind == "causal" else None
        self._passages = {name: self._fitted(each.passages(count, size, chats_of)) for name, each in material.items()}
        general = [each for name, each in material.items() if name.startswith("general text")][-1]
        self._sample_prompts = self._prompts(general._replace(effort=1), _SAMPLES) if runner else []

    def _fitted(self, passages: Sequence[str]) -> list[str]:
        return [passage for passage, _ in fitted(passages, self._tasks)] if self._tasks else list(passages)

    def _prompts(self, material: Material, count: int) -> list[str]:
        """The first words of some passages."""
        openings = (
            next(iter(Material([each.strip()]).passages(1, _PROMPT_BYTES))) for each in material.passages(count)
        )
        return [found[0] for opening in openings if (found := self._fitted([opening.rstrip()]))]

    def observe(self, tokenizer: Tokenizer) -> dict[str, Observations]:
        """What the model now does with each text."""
        found: dict[str, Observations] = {
            name: {report.TOKENS: [(100 * token_count(tokenizer, [each]), len(each.encode())) for each in passages]}
            for name, passages in self._passages.items()
        }
        if (runner := self._runner) is None:
            return found
        task = Task(runner.model, runner.kind, tokenizer)
        with runner.frozen():
            for name, passages in self._passages.items():
                examples = [task.example(passage) for passage in passages]
                if task.kind not in LANGUAGE_MODELS:
                    found[name][report.ANSWERS] = runner.answer(examples)
                else:
                    found[name][MEASURES[task.kind]] = _bits(runner.score(examples), examples)
                if task.kind == "causal":
                    found[name] |= self._copying(runner, task, self._material[name])
                    found[name][report.LONG] = self._long(runner, task, self._material[name])
            if task.kind in ("causal", "encoder-decoder") and runner.model.can_generate():
                self._write(runner, task, found)
        return found

    def _copying(self, runner: Runner, task: Task, material: Material) -> Observations:
        """A passage stands twice. The second time, all but its first fifth is scored, and is to be quoted."""
        examples, rests = [], []
        for passage in (" ".join(each.split()) for each in material.passages(_PASSAGES, _COPIED_BYTES)):
            while passage and self._fitted([text := f"{passage}\n\n{passage}"]) != [text]:
                passage = passage[: len(passage) // 2].rstrip()
            cue = max(passage.find(" ", len(passage) // 5, len(passage) // 2), len(passage) // 5)
            if len(passage) > 10:
                examples.append(_scored_from(task.example(text), text, len(passage) + 2 + cue))
                rests.append(passage[cue:])
        scores = runner.score(examples)
        # Greedy decoding writes the passage for as long as each of its tokens is the most likely one.
        prompts, begun = {}, {}
        for at, (example, (_, is_first)) in enumerate(zip(examples, scores, strict=True)):
            if not is_first.all():
                right, skipped = int(is_first.int().argmin()), example.labels.count(IGNORED)
                prompts[at], begun[at] = example.inputs[: skipped + right + 1], example.labels[skipped:][:right]
        steps = max((len(examples[at].inputs) - len(prompt) + 1 for at, prompt in prompts.items()), default=1)
        steps = min(steps, task.longest - max(map(len, prompts.values()), default=0) + 1)
        quoted = list(rests)
        for at, row in zip(prompts, runner.write(list(prompts.values()), steps), strict=True):
            quoted[at] = task.tokenizer.decode(begun[at] + row, skip_unknown_ids=True)
        return {report.COPY: _bits(scores, examples), report.QUOTE: list(map(_kept_words, rests, quoted))}

    def _long(self, runner: Runner, task: Task, material: Material) -> Ratios:
        """The second half of a long section is scored, in pieces that each count as a sample."""
        sections = [str(each)[:3200] for each in material.sections if len(each.encode()) >= _SHORTEST_LONG_BYTES]
        found: Ratios = []
        for section in sections[: round(_LONG_SECTIONS * material.effort)]:
            for text in self._fitted([section])[:1]:
                example = task.example(text)
                ((nats, _),) = runner.score([example])
                marks = [max(text.find(" ", at, at + 30), at) for at in range(len(text) // 2, len(text), 320)]
                starts = torch.tensor(example.starts)
                for start, end in zip(marks, [*marks[1:], len(text)], strict=True):
                    bits = float(nats[(start <= starts) & (starts < end)].sum()) / math.log(2)
                    found.append((bits, len(text[start:end].encode())))
        return found

    def _write(self, runner: Runner, task: Task, found: dict[str, Observations]) -> None:
        def continued(prompts: Sequence[str], steps: int, **sampling: Any) -> list[tuple[str, int]]:
            """The text that follows each prompt, and the steps that it took."""
            ids = [task.prompt(prompt) for prompt in prompts]
            steps = min(steps, task.longest - max(map(len, ids), default=0))
            rows = runner.write(ids, steps, **sampling) if steps > 0 and all(ids) else [[] for _ in ids]
            return [(task.text_after(prompt, row), len(row)) for prompt, row in zip(ids, rows, strict=True)]

        prompts = self._prompts(self._material["corpus"], _PASSAGES) if task.kind == "causal" else []
        written = [text for text, _ in continued([*self._sample_prompts, *prompts], _STEPS)]
        found["samples"] = {"texts": written[: len(self._sample_prompts)]}
        if task.kind != "causal":
            return
        torch.manual_seed(0)
        sampled = continued(prompts, _STEPS, temperature=0.8, top_p=0.95, top_k=0)
        found["corpus"] |= {
            report.LOOPS: written[len(self._sample_prompts) :],
            report.STEPS: [(100 * steps, len(text.encode())) for text, steps in sampled],
            report.RESPELLED: [(steps, task.fewest_tokens(text)) for text, steps in sampled],
        }
        turns = ([{"role": "user", "content": request}] for request in chat_requests())
        chats = [render_chat(task.tokenizer, turn, add_generation_prompt=True) or "" for turn in turns]
        if all(chats) and self._fitted(chats) == chats:
            found[CHAT] = {report.CHAT: continued(chats, _REPLY_STEPS)}

    def compare(self, before: dict[str, Observations], after: dict[str, Observations]) -> dict[str, Figures]:
        compared = {}
        for text in (name for name in before if name != "samples" and name in after):
            old, new = before[text], after[text]
            measures = [figure for name in old if old[name] and (figure := self._figure(name, old[name], new[name]))]
            quality = next(
                (Change(each.before, each.after) for each in measures if each.name in MEASURES.values()), None
            )
            if self._kind and old.get(report.ANSWERS):
                distances = [
                    answers.distance(self._kind, *pair)
                    for pair in zip(new[report.ANSWERS], old[report.ANSWERS], strict=True)
                ]
                quality = Change(0.0, max(0.0, float(torch.stack(distances).mean())))
            tokens = Change(
                *(round(sum(count for count, _ in each.get(report.TOKENS, ())) / 100) for each in (old, new))
            )
            compared[text] = Figures(len(next(iter(old.values()))), tokens, quality, tuple(measures))
        return compared

    def samples(self, before: dict[str, Observations], after: dict[str, Observations]) -> list[Sample]:
        texts = (each.get("samples", {}).get("texts", []) for each in (before, after))
        return list(map(Sample, self._sample_prompts, *texts))

    def _figure(self, name: str, old: list[Any], new: list[Any]) -> Figure | None:
        if name == report.ANSWERS and self._kind:
            new = answers.staying(self._kind, new, old)
            old, name = [(count, count) for _, count in new], report.NEIGHBOURS if self._kind == "encoder" else name
        elif name == report.LOOPS:  # as many words of each, however many its steps gave
            words = [[_WORD.findall(text) for text in pair] for pair in zip(old, new, strict=True)]
            old, new = ([_loops(pair[side][: min(map(len, pair))]) for pair in words] for side in (0, 1))
        elif name == report.CHAT:
            old, new = [(1, 1)] * len(old), [(_start_alike(*pair), 1) for pair in zip(old, new, strict=True)]
        return figure_of(name, old, new)


def figure_of(name: str, before: Ratios, after: Ratios) -> Figure | None:
    """Both ratios, and the margin of their difference by the delta method, from samples that come in pairs."""
    old, new = torch.tensor(before, dtype=torch.float64), torch.tensor(after, dtype=torch.float64)
    if not (old[:, 1].sum() and new[:, 1].sum()):
        return None
    ratios = [each[:, 0].sum() / each[:, 1].sum() for each in (old, new)]
    influences = [
        (each[:, 0] - ratio * each[:, 1]) / each[:, 1].sum() for each, ratio in zip((old, new), ratios, strict=True)
    ]
    margin, freedom = math.nan, len(old) - 1
    if freedom:
        student = 1.96 + 2.37 / freedom + 2.8 / freedom**2 + 5.6 / freedom**4  # the 97.5% point of Student's t
        margin = student * math.sqrt(float((influences[1] - influences[0]).square().sum()) * len(old) / freedom)
    return Figure(name, float(ratios[0]), float(ratios[1]), margin)


def _bits(scores: Sequence[tuple[torch.Tensor, torch.Tensor]], examples: Sequence[Example]) -> Ratios:
    return [(float(nats.sum()) / math.log(2), each.size) for (nats, _), each in zip(scores, examples, strict=True)]


def _scored_from(example: Example, text: str, start: int) -> Example:
    labels = [label if at >= start else IGNORED for label, at in zip(example.labels, example.starts, strict=True)]
    return example._replace(labels=labels, size=len(text[start:].encode()))


def _kept_words(wanted: str, written: str) -> tuple[float, float]:
    words = _WORD.findall(wanted)
    matcher = difflib.SequenceMatcher(None, words, _WORD.findall(written)[: len(words) + 3], autojunk=False)
    return sum(block.size for block in matcher.get_matching_blocks()), len(words)


def _loops(words: list[str]) -> tuple[float, float]:
    triples = list(zip(words, words[1:], words[2:], strict=False))
    return len(triples) - len(set(triples)), len(triples)


def _start_alike(old: tuple[str, int], new: tuple[str, int]) -> bool:
    """A reply that ran out of steps is compared as far as it got. One that stopped must have stopped in both."""
    length = min([_REPLY_CHARACTERS, *(len(text) for text, steps in (old, new) if steps >= _REPLY_STEPS)])
    return old[0][:length] == new[0][:length]
