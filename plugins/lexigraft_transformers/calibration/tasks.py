"""What each kind of model is asked to do with a passage, under the old tokenizer and under the new one."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import count
from random import Random
from typing import Any, Final, Literal, NamedTuple

from lexigraft import InvalidValueError, Tokenizer
from lexigraft_transformers.correspondence import embedding_map

Kind = Literal[
    "causal", "masked", "encoder-decoder", "encoder", "classifier", "tagger", "reranker", "question answering"
]

LANGUAGE_MODELS: Final = ("causal", "masked", "encoder-decoder")
"""The kinds that predict tokens. The others are task models, which give an answer for a text."""

IGNORED: Final = -100
"""The label of a position that is not scored."""

MEASURES: Final[dict[Kind, str]] = {
    "causal": "bits per byte",
    "masked": "bits per masked byte",
    "encoder-decoder": "bits per restored byte",
    "encoder": "cosine distance to the old embeddings",
    "classifier": "divergence from the old answers",
    "tagger": "divergence from the old answers",
    "reranker": "distance to the old scores",
    "question answering": "divergence from the old answers",
}

# Scripts without spaces have no words to hide, so a long run of characters counts as several.
_WORD: Final = re.compile(r"\s*\S{1,16}")
_MASKED_SHARE: Final = 0.2
_SPAN_WORDS: Final = 3
_TAGGED_WORD: Final = re.compile(r"[^\W\u3040-\u9fff]+|\S")
_QUERY_WORDS: Final = 4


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
    types: Sequence[int] = ()
    """For a query and a text, the token type of each input."""
    words: Sequence[tuple[int, int]] = ()
    """For a model that answers word by word, the positions of each word's first and last token."""

    @property
    def length(self) -> int:
        return len(self.inputs) + len(self.decoder_inputs)


def kind_of(model: Any, *, is_pooled: bool = False) -> Kind:
    """What a model is used for. One whose states are pooled is an encoder, whatever head it was saved with."""
    if model.main_input_name != "input_ids":
        raise InvalidValueError(
            f"{type(model).__name__} takes {model.main_input_name}, so text alone cannot calibrate it; "
            "graft it, and fine-tune it on its own kind of input"
        )
    classes = " ".join(each.__name__ for each in type(model).__mro__)
    if "ForSequenceClassification" in classes:
        return "reranker" if model.config.num_labels == 1 else "classifier"
    if "ForTokenClassification" in classes:
        return "tagger"
    if "ForQuestionAnswering" in classes:
        return "question answering"
    if is_pooled or model.get_output_embeddings() is None:
        return "encoder"
    if model.config.is_encoder_decoder:
        return "encoder-decoder"
    return "causal" if model.can_generate() else "masked"


class Task:
    """Makes examples from text, for a model that takes the ids of `tokenizer`.

    With `old`, text is cut as that earlier tokenizer cut it. The model then computes what it did before its graft,
    so it can be its own teacher. The same words are hidden whatever the tokenizer.
    """

    def __init__(self, model: Any, kind: Kind, tokenizer: Tokenizer, old: Tokenizer | None = None) -> None:
        self.kind, self._cutter = kind, tokenizer if old is None else old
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
        self.adds_start = self.kind == "causal" and bool(self.start) and self.encode("")[0][:1] == self.start
        positions = getattr(config, "max_position_embeddings", None)
        # Models of RoBERTa's kind spend two positions on padding.
        self.longest: int = positions - 2 if type(positions) is int and positions > 2 else 1 << 20

    def example(self, text: str, *, with_start: bool = True) -> Example:
        """`with_start` says whether a causal model gets the start token where its tokenizer would add none."""
        if self.kind == "causal":
            ids, spans = self.encode(text, framed=False)
            start = self.start if (with_start or self.adds_start) and ids[:1] != self.start else []
            ids, spans = start + ids, [(0, 0)] * len(start) + spans
            return Example(ids[:-1], spans[:-1], [], ids[1:], [start for start, _ in spans[1:]], len(text.encode()))
        if self.kind in LANGUAGE_MODELS:
            return self._masked(text) if self.kind == "masked" else self._corrupted(text)
        query = _query_for(text) if self.kind in ("reranker", "question answering") else None
        ids, spans, types = self._encode(text, query, framed=True)
        words = _words_in(text, spans) if self.kind in ("tagger", "question answering") else []
        return Example(ids, spans, [], [], [], 0, types if any(types) else (), words)

    def encode(self, text: str, *, framed: bool = True) -> tuple[list[int], list[tuple[int, int]]]:
        return self._encode(text, None, framed=framed)[:2]

    def _encode(
        self, text: str, query: str | None, *, framed: bool
    ) -> tuple[list[int], list[tuple[int, int]], list[int]]:
        """The ids, spans and token types. A query comes first, and its spans are counted on from the text's end."""
        first, second = (text, None) if query is None else (query, text)
        found = self._cutter.encode(first, second, add_special_tokens=framed, truncation=None, padding=None, seed=0)
        spans = found.offsets
        if query is not None:
            shifts = [(len(text) + 1) * (sequence == 0) for sequence in found.sequence_ids]
            spans = [(start + shift, end + shift) for (start, end), shift in zip(spans, shifts, strict=True)]
        if self._successors is None:
            return list(found.ids), list(spans), list(found.type_ids)
        places = [at for at, old in enumerate(found.ids) for _ in self._successors[old]]
        return self.model_ids(found.ids), [spans[at] for at in places], [found.type_ids[at] for at in places]

    def prompt(self, text: str) -> list[int]:
        """The ids from which the model is to write. A chat's template has written its own start."""
        ids = self.encode(text, framed=self.kind != "causal")[0]
        return ids if self.kind != "causal" or (ids and ids[0] in self.tokenizer.added_tokens) else self.start + ids

    def text_after(self, prompt: list[int], written: list[int]) -> str:
        """What the model wrote. A decoder may drop the first space of a text, so the prompt is decoded with it."""
        prompt = prompt if self.kind == "causal" else []
        before, whole = self.tokenizer.decode_batch([prompt, prompt + written], skip_unknown_ids=True)
        return whole.removeprefix(before)

    def fewest_tokens(self, written: str) -> int:
        """The tokens of a text that continues another."""
        try:
            return sum(end > 1 for _, end in self.encode(f"a{written}", framed=False)[1])
        except InvalidValueError:
            return 0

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
        is_scored = self.kind not in LANGUAGE_MODELS or any(label != IGNORED for label in example.labels)
        is_scored &= self.kind != "tagger" or bool(example.words)
        return is_scored and 0 < len(example.inputs) <= self.longest and len(example.labels) <= self.longest


def fitted(
    passages: Sequence[str], tasks: Sequence[Task], *, vary_start: bool = False
) -> Iterator[tuple[str, list[Example]]]:
    """Each passage with its example under every task. One that is too long for the model is halved.

    Many models are prompted with no start token, so with `vary_start` about half of the passages have none.
    """
    for passage in passages:
        with_start = not vary_start or len(passage) % 2 == 0 or " " not in passage.strip()
        try:
            examples = [task.example(passage, with_start=with_start) for task in tasks]
        except InvalidValueError:  # a vocabulary with no unknown token cannot spell every text
            continue
        if all(map(Task.can_use, tasks, examples)):
            yield passage, examples
        elif len(passage) > 1 and max(example.length for example in examples) > tasks[0].longest:
            middle = max(passage.rfind(" ", 0, len(passage) // 2 + 1), 0) or len(passage) // 2
            yield from fitted([passage[:middle], passage[middle:]], tasks, vary_start=vary_start)


def _hidden_spans(text: str, words: int) -> list[tuple[int, int]]:
    """Runs of some words each, which depend on the text alone and do not touch."""
    spans = [match.span() for match in _WORD.finditer(text)]
    runs = [(spans[at][0], spans[at : at + words][-1][1]) for at in range(0, len(spans), words + (words > 1))]
    wanted = min(len(runs), max(1, round(_MASKED_SHARE * len(spans) / words)))
    return sorted(Random(text.encode()).sample(runs, wanted))


def _query_for(text: str) -> str:
    """A few words of the text, more often around a long word, which is the kind that people search for."""
    rng, words = Random(text.encode()), re.findall(r"\w{1,24}", text) or [text]
    (chosen,) = rng.choices(range(len(words)), [len(word) ** 2 + 1 for word in words])
    count = rng.randint(1, _QUERY_WORDS)
    return " ".join(words[max(0, chosen - rng.randrange(count)) :][:count])


def _words_in(text: str, spans: Sequence[tuple[int, int]]) -> list[tuple[int, int]]:
    """The first and the last position of each word. The words depend on the text alone, and not on the tokenizer."""
    places = [at for at, (start, end) in enumerate(spans) if start < end <= len(text)]
    starts, ends = ([spans[at][side] for at in places] for side in (0, 1))
    words = []
    for match in _TAGGED_WORD.finditer(text) if places else ():
        first = min(bisect_right(ends, match.start()), len(places) - 1)
        words.append((places[first], places[max(first, bisect_left(starts, match.end()) - 1)]))
    return words
