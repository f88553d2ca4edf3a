"""What each kind of model is asked to do with a passage, under the old tokenizer and under the new one."""

import re
from collections.abc import Iterator, Sequence
from itertools import count
from random import Random
from typing import Any, Final, Literal, NamedTuple

from lexigraft import InvalidValueError, Tokenizer
from lexigraft_transformers.correspondence import embedding_map

Kind = Literal["causal", "masked", "encoder-decoder", "encoder"]

IGNORED: Final = -100
"""The label of a position that is not scored."""

MEASURES: Final[dict[Kind, str]] = {
    "causal": "bits per byte",
    "masked": "bits per masked byte",
    "encoder-decoder": "bits per restored byte",
    "encoder": "cosine distance to the old embeddings",
}

# Scripts without spaces have no words to hide, so a long run of characters counts as several.
_WORD: Final = re.compile(r"\s*\S{1,16}")
_MASKED_SHARE: Final = 0.2
_SPAN_WORDS: Final = 3


class Example(NamedTuple):
    """One passage as a model takes it."""

    inputs: list[int]
    spans: list[tuple[int, int]]
    """The characters that each input stands for; (0, 0) for one that the pipeline added."""
    decoder_inputs: list[int]
    labels: list[int]
    """For each position of the last stack, the id that it should predict."""
    starts: list[int]
    """Where in the text each label starts, by which two tokenizations are aligned."""
    size: int
    """The bytes of text that the labels spell."""

    @property
    def length(self) -> int:
        return len(self.inputs) + len(self.decoder_inputs)


def kind_of(model: Any) -> Kind:
    if model.main_input_name != "input_ids":
        raise InvalidValueError(
            f"{type(model).__name__} takes {model.main_input_name}, so text alone cannot calibrate it; "
            "graft it, and fine-tune it on its own kind of input"
        )
    if model.get_output_embeddings() is None:
        return "encoder"
    if model.config.is_encoder_decoder:
        return "encoder-decoder"
    return "causal" if model.can_generate() else "masked"


class Task:
    """Makes examples from text, for a model that takes the ids of `tokenizer`.

    With `old`, text is cut as that earlier tokenizer cut it. The model then computes what it did before its graft,
    so it can be its own teacher. The same words are hidden whatever the tokenizer.
    """

    def __init__(self, model: Any, tokenizer: Tokenizer, old: Tokenizer | None = None) -> None:
        self.kind, self._cutter = kind_of(model), tokenizer if old is None else old
        self.tokenizer = tokenizer
        self._successors = None if old is None else embedding_map(tokenizer, old)
        config = model.config.get_text_config()
        roles = {role: tokenizer.token_to_id(token) for role, token in tokenizer.roles.items()}
        names = (f"<extra_id_{number}>" for number in count())
        self._sentinels = [*iter(lambda: tokenizer.token_to_id(next(names)), None)]
        self._mask = roles.get("mask")
        if self.kind == "masked" and self._mask is None:
            raise InvalidValueError("a masked language model needs a mask token; name it with with_roles(mask=...)")
        starts = [roles.get("bos"), roles.get("eos")]
        if self.kind == "encoder-decoder":
            settings = (getattr(model, "generation_config", None), model.config, config)
            starts = [getattr(part, "decoder_start_token_id", None) for part in settings]
            starts += [roles.get("pad"), 0]
        self.start: list[int] = [token_id for token_id in starts if type(token_id) is int][:1]
        """What the model's first prediction follows."""
        positions = getattr(config, "max_position_embeddings", None)
        # Models of RoBERTa's kind spend two positions on padding.
        self.longest: int = positions - 2 if type(positions) is int and positions > 2 else 1 << 20

    def example(self, text: str) -> Example:
        if self.kind == "causal":
            ids, spans = self.encode(text, framed=False)
            ids, spans = self.start + ids, [(0, 0)] * len(self.start) + spans
            return Example(ids[:-1], spans[:-1], [], ids[1:], [start for start, _ in spans[1:]], len(text.encode()))
        if self.kind == "encoder":
            return Example(*self.encode(text), [], [], [], 0)
        return self._masked(text) if self.kind == "masked" else self._corrupted(text)

    def encode(self, text: str, *, framed: bool = True) -> tuple[list[int], list[tuple[int, int]]]:
        encoding = self._cutter.encode(text, add_special_tokens=framed, truncation=None, padding=None, seed=0)
        spelled = [self.model_ids([token_id]) for token_id in encoding.ids]
        spans = [span for span, ids in zip(encoding.offsets, spelled, strict=True) for _ in ids]
        return [token_id for ids in spelled for token_id in ids], spans

    def model_ids(self, ids: list[int]) -> list[int]:
        """The model's ids for some of the tokenizer that cuts the text. A pruned token is spelled with others."""
        return ids if self._successors is None else [new for old in ids for new in self._successors[old]]

    def _masked(self, text: str) -> Example:
        """Whole words are masked, so that both tokenizations hide the same text."""
        ids, spans = self.encode(text)
        hidden = _hidden_spans(text, 1)
        labels = [
            at if any(a < end <= b for a, b in hidden) else IGNORED for at, (_, end) in zip(ids, spans, strict=True)
        ]
        inputs = [at if label == IGNORED else self._mask or 0 for at, label in zip(ids, labels, strict=True)]
        size = sum(len(text[a:b].encode()) for a, b in hidden)
        return Example(inputs, spans, [], labels, [start for start, _ in spans], size)

    def _corrupted(self, text: str) -> Example:
        """The decoder restores hidden words: after sentinels as in T5, or else with the whole text as in BART."""
        ids, spans = self.encode(text)
        hidden = _hidden_spans(text, _SPAN_WORDS) if self._sentinels or self._mask is not None else []
        hidden = hidden[: len(self._sentinels) or None]
        source: list[tuple[int, tuple[int, int]]] = []
        target: list[tuple[int, int]] = []
        previous = None
        for at, (start, end) in zip(ids, spans, strict=True):
            number = next((number for number, (a, b) in enumerate(hidden) if a < end <= b), None)
            if number is None:
                source.append((at, (start, end)))
            elif number != previous:
                source.append((self._sentinels[number] if self._sentinels else self._mask or 0, (0, 0)))
                target += [(self._sentinels[number], -1 - number)] if self._sentinels else []
            if number is not None or not self._sentinels:
                target.append((at, start))
            previous = number
        size = sum(len(text[a:b].encode()) for a, b in hidden) if self._sentinels else len(text.encode())
        labels = [at for at, _ in target]
        inputs, places = [at for at, _ in source], [span for _, span in source]
        return Example(inputs, places, (self.start + labels)[:-1], labels, [start for _, start in target], size)

    def can_use(self, example: Example) -> bool:
        is_scored = self.kind == "encoder" or any(label != IGNORED for label in example.labels)
        return is_scored and 0 < len(example.inputs) <= self.longest and len(example.labels) <= self.longest


def fitted(passages: Sequence[str], tasks: Sequence[Task]) -> Iterator[tuple[str, list[Example]]]:
    """Each passage with its example under every task. One that is too long for the model is halved."""
    for passage in passages:
        try:
            examples = [task.example(passage) for task in tasks]
        except InvalidValueError:  # a vocabulary with no unknown token cannot spell every text
            continue
        if all(map(Task.can_use, tasks, examples)):
            yield passage, examples
        elif len(passage) > 1 and max(example.length for example in examples) > tasks[0].longest:
            middle = max(passage.rfind(" ", 0, len(passage) // 2 + 1), 0) or len(passage) // 2
            yield from fitted([passage[:middle], passage[middle:]], tasks)


def _hidden_spans(text: str, words: int) -> list[tuple[int, int]]:
    """Runs of some words each, which depend on the text alone and do not touch."""
    spans = [match.span() for match in _WORD.finditer(text)]
    runs = [(spans[at][0], spans[at : at + words][-1][1]) for at in range(0, len(spans), words + (words > 1))]
    wanted = min(len(runs), max(1, round(_MASKED_SHARE * len(spans) / words)))
    return sorted(Random(text.encode()).sample(runs, wanted))
