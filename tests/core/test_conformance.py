import base64
import importlib
import itertools

import attrs
import pytest

import lexigraft
from lexigraft import Registry, Tokenizer, default_registry
from lexigraft.plugin import hookimpl
from lexigraft.testing import ConformanceError, check_component, check_tokenizer, check_trainer
from lexigraft_bpe import BPE
from lexigraft_text import decoders, normalizers, post_processors, pre_tokenizers
from pipelines import charsmap
from small import TEXTS, trained
from support import ROOT

ARGUMENTS = {
    ("normalizer", "Replace"): lambda: ("a", "bb"),
    ("normalizer", "Precompiled"): lambda: (base64.b64decode(charsmap()),),
    ("normalizer", "Sequence"): lambda: ([normalizers.NFD(), normalizers.StripAccents()],),
    ("pre_tokenizer", "Split"): lambda: (" ", "merged_with_next"),
    ("pre_tokenizer", "CharDelimiterSplit"): lambda: ("a",),
    ("pre_tokenizer", "Sequence"): lambda: ([pre_tokenizers.Digits(), pre_tokenizers.Metaspace()],),
    ("post_processor", "TemplateProcessing"): lambda: ("[X] $A", "$A [X] $B:1", [("[X]", 0)]),
    ("post_processor", "BertProcessing"): lambda: (("[SEP]", 1), ("[CLS]", 0)),
    ("post_processor", "RobertaProcessing"): lambda: (("</s>", 1), ("<s>", 0)),
    ("post_processor", "Sequence"): lambda: ([post_processors.ByteLevel()],),
    ("decoder", "Replace"): lambda: ("a", "bb"),
    ("decoder", "Sequence"): lambda: ([decoders.Fuse(), decoders.Strip(" ", 1, 1)],),
}
STAGES = [
    (kind, name)
    for kind in ("normalizer", "pre_tokenizer", "post_processor", "decoder")
    for name in default_registry().names(kind)
]


@pytest.mark.kernel
@pytest.mark.parametrize(("kind", "name"), STAGES)
def test_every_built_in_stage_conforms(kind, name):
    check_component(default_registry().get(kind, name)(*ARGUMENTS.get((kind, name), tuple)()))


@pytest.mark.kernel
@pytest.mark.parametrize("name", default_registry().names("trainer"))
def test_every_built_in_trainer_and_model_conforms(name):
    trainer = default_registry().get("trainer", name)(vocab_size=150)
    check_trainer(
        trainer, Tokenizer(default_registry().get("model", name)(), pre_tokenizer=pre_tokenizers.Whitespace())
    )


@pytest.mark.parametrize("style", default_registry().names("preset"))
def test_every_preset_conforms(style):
    check_component(trained(style).model)
    check_tokenizer(trained(style), round_trip=style in ("gpt2", "llama3"))


calls = itertools.count()


@attrs.frozen
class Forgetful:
    def normalize(self, text):
        return text + "x" * (next(calls) % 3)


@attrs.frozen
class WrongEdits:
    def normalize(self, text):
        return text.upper()

    def edits(self, text):
        return []


@attrs.frozen
class WrongKernel:
    def normalize(self, text):
        return text.upper()

    def kernel(self):
        return normalizers.Lowercase().kernel()


@attrs.frozen
class LosesItsOption:
    old: str = "z"

    def normalize(self, text):
        return text.replace(self.old, "")

    def to_fields(self):
        return {}


@attrs.frozen
class Overlapping:
    def split(self, text):
        return [(0, len(text)), (0, 1)]


@attrs.frozen
class Unregistered:
    def decode(self, tokens):
        return tokens


class Broken:
    @hookimpl
    def lexigraft_normalizers(self):
        return {cls.__name__: cls for cls in (Forgetful, WrongEdits, WrongKernel, LosesItsOption)}


@pytest.mark.parametrize(
    ("component", "rule"),
    [
        (Forgetful(), "repeatabl"),
        (WrongEdits(), "edits give what normalize gives"),
        (WrongKernel(), "the kernel equals the Python definition"),
        (LosesItsOption("a"), "acts the same after saving and loading"),
        (Overlapping(), "spans that overlap"),
        (Unregistered(), "no plugin offers it"),
    ],
)
def test_a_broken_component_is_caught(component, rule):
    with pytest.raises(ConformanceError, match=rule):
        check_component(component, registry=Registry([Broken()]))


def test_a_lossy_pipeline_fails_the_round_trip():
    with pytest.raises(ConformanceError, match="decoding gives the text back"):
        check_tokenizer(trained("bert"), round_trip=True)


def test_a_trainer_that_overshoots_is_caught():
    @attrs.frozen
    class Generous:
        vocab_size: int = 2

        def train(self, words, job):
            return BPE({"a": 0, "b": 1})

    with pytest.raises(ConformanceError, match="vocab_size is a ceiling"):
        check_trainer(Generous(), Tokenizer(BPE()), TEXTS)


def test_a_trainer_must_keep_every_byte_as_the_example_does(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "docs/examples/plugin")
    greedy = importlib.import_module("lexigraft_greedy")

    class Forgetful(greedy.GreedyTrainer):
        def train(self, words, job):
            return super().train(words, attrs.evolve(job, respelling=None))

    blank = Tokenizer.preset("gpt2", registry=Registry([greedy]))
    tok = lexigraft.train(blank, TEXTS, greedy.GreedyTrainer())
    assert tok.decode(tok.encode("Žofie").ids) == "Žofie"
    check_trainer(greedy.GreedyTrainer(), blank, TEXTS)
    with pytest.raises(ConformanceError, match="keeps every byte"):
        check_trainer(Forgetful(), blank, TEXTS)
