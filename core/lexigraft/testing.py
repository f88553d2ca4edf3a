"""A conformance suite for plugin authors. Call these from your own tests; each raises `ConformanceError` or returns.

>>> check_component(default_registry().get("normalizer", "NFKC")())
"""

import os
import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from typing import Any
from unittest import mock

import msgspec
from attrs import evolve, frozen

import lexigraft
from lexigraft.base.errors import InvalidTypeError, LexigraftError, listed, quoted
from lexigraft.engine.encoding.encoding import Encoding
from lexigraft.engine.vocabulary_changes import relabel
from lexigraft.protocols.added_token import AddedToken
from lexigraft.protocols.alignment import apply_edits, expansion_limit
from lexigraft.protocols.jobs import Trainer
from lexigraft.protocols.stages import AddedVocabulary, Token, flatten
from lexigraft.registry.catalog import Registry, default_registry
from lexigraft.registry.fields import Fields
from lexigraft.tokenizer import Tokenizer

__all__ = [
    "SAMPLES",
    "ConformanceError",
    "check_added_vocabulary",
    "check_component",
    "check_operations",
    "check_tokenizer",
    "check_trainer",
]

SAMPLES = (
    *(
        "",
        " ",
        "a",
        "The quick brown fox; it's 12345 FOXES.",
        "  two  spaces,\ta tab\r\nand lines\n\n",
        "snake_case ##x ▁y",
    ),
    *("café cafe\u0301 ﬁn Straße İΣ ²", "Привет, 世界! こんにちは 한국어 مرحبا", "“quoted” — 👩\u200d🚀🇪🇪"),
    *("\x00\x10\xa0\xad\ufeff\ufffd\U0010ffff", "a" * 300, "ab " * 100),
)
"""The texts that are tried unless others are given."""

_NEW_WORD = "qzxqzjvq"
_KINDS = {
    "tokenize": "model",
    "arrange": "post_processor",
    "decode": "decoder",
    "split": "pre_tokenizer",
    "normalize": "normalizer",
}


class ConformanceError(LexigraftError, AssertionError):
    """A component breaks a rule that the pipeline relies on."""


@frozen
class _Characters:
    """A model with a token for each character, so that every effect of another stage shows."""

    vocab: Mapping[str, int]

    def tokenize(self, word: str) -> list[Token]:
        return [(self.vocab.get(char, 0), at, at + 1) for at, char in enumerate(word)]


def check_component(component: object, texts: Iterable[str] = SAMPLES, *, registry: Registry | None = None) -> None:
    """Check a normalizer, pre-tokenizer, model, post-processor or decoder.

    It must give the same result every time, and with its kernel as without; keep its offsets in order and inside
    the text; and act the same after it is pickled, or saved and loaded.
    """
    texts, registry = list(texts), registry or default_registry()
    kind = _kind_of(component, registry)
    characters = _Characters({char: at for at, char in enumerate(dict.fromkeys("\ufffd" + "".join(texts)))})

    def host(part: object) -> Tokenizer:
        parts: dict[str, Any] = {"model": characters, kind: part}
        return Tokenizer(**parts, registry=registry)

    for step in flatten(component):
        _check_edits(step, texts)
    expected = _check_behaviour(host(component), texts)
    with _rule("it can be pickled"):
        copy = pickle.loads(pickle.dumps(component))
    _compare("a pickled copy acts the same", expected, host(copy), texts)
    with _rule("it can be saved and loaded"):
        saved = msgspec.json.encode(Fields.describe(kind, component, registry))
        loaded = Fields(msgspec.json.decode(saved, type=dict[str, msgspec.Raw]), "<saved>", kind, registry).build(kind)
        _require(
            msgspec.json.encode(Fields.describe(kind, loaded, registry)) == saved, "saving it twice gives other bytes"
        )
    _compare("it acts the same after saving and loading", expected, host(loaded), texts)
    if kind == "model":
        _check_renumbering(host(component), texts)


def check_tokenizer(tokenizer: Tokenizer, texts: Iterable[str] = SAMPLES, *, round_trip: bool = False) -> None:
    """Check a whole pipeline in the same ways. With `round_trip`, decoding must also give each text back."""
    texts = list(texts)
    expected = _check_behaviour(tokenizer, texts)
    with _rule("it can be pickled, saved and loaded"):
        copies = (
            pickle.loads(pickle.dumps(tokenizer)),
            Tokenizer.from_str(tokenizer.to_str(), registry=tokenizer.registry),
        )
    for copy in copies:
        _compare("a pickled or reloaded copy acts the same", expected, copy, texts)
    for text, (_, _, decoded) in zip(texts, expected, strict=True):
        with _rule("decoding gives the text back", text):
            _require(not round_trip or decoded == text, f"it gives {quoted(decoded)}")


def check_trainer(trainer: Trainer, tokenizer: Tokenizer, texts: Iterable[str] = SAMPLES) -> None:
    """Train `tokenizer`, and check the result.

    It must not depend on the order of the texts or on the kernels, and a byte-level vocabulary must keep every byte.
    """
    texts = list(texts)
    tokenizer = tokenizer.with_tokens([AddedToken("<|kept|>", special=True)])
    with _rule("it trains"):
        trained = lexigraft.train(tokenizer, texts, trainer)
        saved, size = trained.to_str(), trained.get_vocab_size()
    with _rule("vocab_size is a ceiling that counts the added tokens"):
        _require(size <= (getattr(trainer, "vocab_size", None) or size), f"there are {size} tokens")
    with _rule("a byte-level vocabulary keeps every byte, also those that the texts lack"):
        alphabet = tokenizer.respelling.alphabet if tokenizer.respelling else ()
        vocab = trained.model.vocab
        # A model that takes each word whole has no use for single bytes.
        known = "".join(char for char in alphabet if char in vocab)
        spells = any(len(trained.spelling.split(word)) > 1 for word in (_NEW_WORD, known[:8]))
        lost = [char for char in alphabet if char not in vocab] if spells else []
        _require(not lost, f"it lacks {listed(lost)}; keep all of job.respelling.alphabet")
    with _rule("training is repeatable"):
        _require(
            lexigraft.train(tokenizer, texts[::-1], trainer).to_str() == saved,
            "the same texts in reverse give another file",
        )
        with _python_only():
            _require(
                lexigraft.train(tokenizer.replace(), texts, trainer).to_str() == saved,
                "the Python path gives another file",
            )
    check_tokenizer(trained, texts)
    _check_renumbering(trained, texts)


def check_operations(tokenizer: Tokenizer, texts: Iterable[str] = SAMPLES) -> None:
    """Extend, fold and prune a trained tokenizer, as far as its model can, and check each result.

    No id may move, the Python path must give the same file, and each operation must do what it was asked to.
    """
    texts, before = list(texts), tokenizer.get_vocab().items()
    operations: dict[str, Callable[[Tokenizer], Tokenizer]] = {
        "extend": lambda start: lexigraft.extend(start, [*texts, *[f"{_NEW_WORD} {_NEW_WORD}"] * 9], 3),
        "fold": lambda start: lexigraft.fold(start, [_NEW_WORD]),
        "prune": lambda start: lexigraft.prune(start, texts, 1, keep_ids=True),
    }
    for verb in filter(partial(hasattr, tokenizer.model), operations):
        with _rule(f"{verb} moves no id, and does its work"):
            after = (result := operations[verb](tokenizer)).get_vocab().items()
            _require(after < before if verb == "prune" else before < after, f"{len(before)} tokens became {len(after)}")
            _require(
                len(after) - len(before) == {"extend": 3, "prune": -1}.get(verb) or verb == "fold", "the size is off"
            )
            tokens = result.encode(_NEW_WORD, add_special_tokens=False, padding=None, seed=0).tokens
            _require(verb != "fold" or len(tokens) == 1, f"the folded word gives {tokens}")
        with _rule(f"{verb} is repeatable"), _python_only():
            _require(operations[verb](tokenizer.replace()) == result, "the Python path gives another tokenizer")
        check_tokenizer(lexigraft.prune(tokenizer, texts, 1) if verb == "prune" else result, texts)


def check_added_vocabulary(added: AddedVocabulary, tokenizer: Tokenizer, texts: Iterable[str] = SAMPLES) -> None:
    """Give a trained tokenizer an empty added vocabulary, and take it through every operation and a reload."""
    texts, own = list(texts), [evolve(token, id=at) for at, token in tokenizer.added_tokens.items()]
    tokenizer = tokenizer.replace(added_vocabulary=added.add(own, None, tokenizer.model.vocab))
    operations: dict[str, Callable[[Tokenizer], Tokenizer]] = {
        "with_tokens": lambda start: start.with_tokens([AddedToken("<|old|>", special=True), "<|plain|>"]),
        "renaming": lambda start: relabel(start, {"<|old|>": "<|new|>"}),
        "removing": lambda start: relabel(start.with_tokens(["<|gone|>"]), {"<|gone|>": None}),
        "extend": lambda start: lexigraft.extend(start, [*texts, _NEW_WORD], 1),
        "prune": lambda start: lexigraft.prune(start, texts, 2),
        "with_model": lambda start: start.with_model(start.model),
        "saving": lambda start: Tokenizer.from_str(start.to_str(), registry=start.registry),
    }
    for verb, operation in operations.items():
        with _rule(f"an added vocabulary survives {verb}"):
            before, tokenizer = tokenizer.get_vocab(), operation(tokenizer)
            after, now = tokenizer.get_vocab(), tokenizer.added_vocabulary
            _require(type(now) is type(added), f"it became a {type(now).__name__}")
            _require(len(set(after.values())) == len(after), "two tokens share an id")
            _require(now.ids == {token.content: at for at, token in now.tokens.items()}, "ids and tokens disagree")
            moved = [token for token in before if after.get(token, before[token]) != before[token]]
            _require(verb in ("prune", "with_model") or not moved, f"it moves {listed(moved)}")
    check_tokenizer(tokenizer, [*texts, "a<|new|>b<|plain|>"])


def _kind_of(component: object, registry: Registry) -> str:
    cls = type(component)
    for offer in registry.offers():
        if offer.kind in _KINDS.values() and offer.target in (cls, f"{cls.__module__}:{cls.__qualname__}"):
            return offer.kind
    for method, kind in _KINDS.items():
        if not isinstance(component, type) and any(hasattr(step, method) for step in flatten(component)):
            return kind
    raise InvalidTypeError(f"{component!r:.80} is not an instance of a component: it has none of {', '.join(_KINDS)}")


@contextmanager
def _rule(rule: str, text: str | None = None) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        where = "" if text is None else f" on {quoted(text)}"
        cause = error if isinstance(error, ConformanceError) else f"{type(error).__name__}: {error}"
        raise ConformanceError(f'the rule "{rule}" is broken{where}: {cause}') from error


def _require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise ConformanceError(otherwise)


def _python_only() -> Any:
    return mock.patch.dict(os.environ, LEXIGRAFT_PURE="1")


_Result = tuple[Encoding, Encoding, str]


def _observe(tokenizer: Tokenizer, text: str) -> _Result:
    single = tokenizer.encode(text, truncation=None, padding=None, seed=0)
    pair = tokenizer.encode(text, text[::-1], truncation=None, padding=None, seed=0)
    _require(single.ids == single._details.ids and pair.ids == pair._details.ids, "it gives other ids the second time")
    return single, pair, tokenizer.decode(single.ids, skip_unknown_ids=True)


def _compare(rule: str, expected: Sequence[_Result], tokenizer: Tokenizer, texts: Sequence[str]) -> None:
    # In reverse, so that a component that remembers earlier texts is caught.
    for text, before in zip(texts[::-1], expected[::-1], strict=True):
        with _rule(rule, text):
            now = _observe(tokenizer, text)
            for column in ("tokens", "offsets"):
                old, new = getattr(before[0], column), getattr(now[0], column)
                _require(old == new, f"the {column} {old!r:.200} became {new!r:.200}")
            _require(now == before, f"{before!r:.200} became {now!r:.200}")


def _check_behaviour(tokenizer: Tokenizer, texts: Sequence[str]) -> list[_Result]:
    """What the Python path makes of each text."""
    expected = []
    with _python_only():
        python = tokenizer.replace()
        for text in texts:
            with _rule("it takes any text, repeatably", text):
                expected.append(_observe(python, text))
            encoding = expected[-1][0]
            with _rule("offsets are in order and inside the text", text):
                spans = [span for span, of in zip(encoding.offsets, encoding.sequence_ids, strict=True) if of == 0]
                _require(all(0 <= start <= end <= len(text) for start, end in spans), f"they are {spans!r:.200}")
                _require(all(a[0] <= b[1] for a, b in pairwise(spans)), f"they are {spans!r:.200}")
            with _rule("a stream ends where decode does", text):
                stream = python.decode_stream(skip_unknown_ids=True)
                streamed = "".join(map(stream.step, encoding.ids)) + stream.flush()
                _require(streamed == expected[-1][2], f"it gives {quoted(streamed)}")
        _compare("it is repeatable", expected, tokenizer.replace(), texts)
    _compare("the kernel equals the Python definition", expected, tokenizer.replace(), texts)
    return expected


def _check_edits(step: Any, texts: Iterable[str]) -> None:
    for text in filter(None, texts if hasattr(step, "edits") else ()):
        with _rule("edits give what normalize gives", text):
            edited = apply_edits(text, step.edits(text), expansion_limit(text))
            _require(edited == step.normalize(text), f"they give {quoted(edited)}")


def _check_renumbering(tokenizer: Tokenizer, texts: Iterable[str]) -> None:
    with _rule("a model takes other ids"):
        moved = tokenizer.with_tokens(["<|front|>"], place="front")
    for text in texts:
        with _rule("a model gives the same tokens under other ids", text):
            tokens = moved.encode(text, seed=0).tokens
            _require(tokens == tokenizer.encode(text, seed=0).tokens, f"it gives {tokens!r:.200}")
