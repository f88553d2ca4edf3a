import json

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

import lexigraft
from effort import rounds
from lexigraft import AddedToken, Padding, Tokenizer
from lexigraft_bpe import BPE, BpeTrainer
from lexigraft_text.post_processors import TemplateProcessing
from lexigraft_text.pre_tokenizers import Whitespace
from lexigraft_unigram import UnigramTrainer
from lexigraft_wordpiece import WordPieceTrainer
from small import TEXTS, trained
from support import reference, shared_tokenizer

TRAINERS = {"BPE": BpeTrainer, "WordPiece": WordPieceTrainer, "Unigram": UnigramTrainer}


def assert_portable(tok, text):
    reloaded, theirs = Tokenizer.from_str(tok.to_str()), reference(tok)
    assert reloaded.get_vocab() == theirs.get_vocab() == tok.get_vocab()
    assert reloaded.encode(text).ids == theirs.encode(text).ids == tok.encode(text).ids
    assert len(set(tok.get_vocab().values())) == tok.get_vocab_size() == theirs.get_vocab_size()


class Changes(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.front, self.end, self.pinned, self.trained = ["<first>"], [], {"<pinned>": 5}, False
        self.tok = (
            Tokenizer(BPE(), pre_tokenizer=Whitespace())
            .with_tokens([AddedToken("<pinned>", id=5)])
            .with_tokens([AddedToken("<first>", special=True)], place="front")
            .replace(post_processor=TemplateProcessing(single="<first> $A", pair="$A <first> $B"))
        )

    @rule(place=st.sampled_from(["front", "end"]), special=st.booleans())
    def add(self, place, special):
        content, before = f"<{len(self.front) + len(self.end)}>", self.tok.get_vocab()
        self.tok = self.tok.with_tokens([AddedToken(content, special=special)], place=place)
        getattr(self, place).append(content)
        if place == "end":
            assert before.items() <= self.tok.get_vocab().items()

    @rule(kind=st.sampled_from(sorted(TRAINERS)), size=st.integers(90, 130))
    def train(self, kind, size):
        self.tok, self.trained = lexigraft.train(self.tok, TEXTS, TRAINERS[kind](vocab_size=size)), True
        assert self.tok.get_vocab_size() <= size

    @rule(kind=st.sampled_from(sorted(TRAINERS)))
    def swap(self, kind):
        other = lexigraft.train(Tokenizer(BPE(), pre_tokenizer=Whitespace()), TEXTS, TRAINERS[kind](vocab_size=80))
        self.tok, self.trained = self.tok.with_model(other.model), True

    @rule()
    def reload(self):
        self.tok = Tokenizer.from_str(self.tok.to_str())

    @precondition(lambda self: self.trained)
    @invariant()
    def tokens_are_in_their_places(self):
        ids = [self.tok.token_to_id(token) for token in self.front + self.end]
        free = [number for number in range(self.tok.get_vocab_size()) if number != 5]
        assert ids == free[: len(self.front)] + free[len(free) - len(self.end) :]

    @invariant()
    def ids_survive_a_reload(self):
        assert self.tok.token_to_id("<pinned>") == 5
        assert self.tok.encode("").ids == [self.tok.token_to_id("<first>")]
        assert_portable(self.tok, " ".join(["the sea", *self.front, *self.end, "<pinned>"]))


TestChanges = Changes.TestCase
TestChanges.settings = settings(max_examples=rounds(40), stateful_step_count=12)


def test_a_token_added_before_training_shares_no_id():
    tok = Tokenizer(BPE(), pre_tokenizer=Whitespace()).with_tokens(["<x>"])
    tok = lexigraft.train(tok, ["ab ab"], BpeTrainer())
    assert tok.encode("a <x>").ids == [0, 3]
    assert_portable(tok, "a <x>")


def test_a_token_goes_after_the_largest_id_not_after_the_size():
    tok = Tokenizer(BPE({"a": 0, "b": 2})).with_tokens(["<x>"])
    assert tok.encode("b<x>").ids == [2, 3]
    assert (tok.get_vocab_size(), tok.id_limit) == (3, 4)
    assert_portable(tok, "b<x>")


def test_a_token_that_the_model_has_keeps_its_id():
    tok = trained("bert")
    assert tok.with_tokens(["sea", "sea"]).get_vocab() == tok.get_vocab()


def test_pinning_never_moves_an_id():
    tok = Tokenizer(BPE({"a": 0, "b": 1}))
    assert_portable(tok.with_tokens([AddedToken("<x>", id=7), "<y>"]), "a<x><y>")
    with pytest.raises(ValueError, match='id 1, which belongs to "b"'):
        tok.with_tokens([AddedToken("<x>", id=1)])
    with pytest.raises(ValueError, match="it has id 0"):
        tok.with_tokens([AddedToken("a", id=5)])
    with pytest.raises(ValueError, match='belongs to "<x>"'):
        tok.with_tokens([AddedToken("<x>", id=5), AddedToken("<y>", id=5)])


@pytest.mark.parametrize(
    ("tokens", "message"),
    [
        ("<x>", "must be a list"),
        ([""], "cannot be empty"),
        ([3], "must be a str"),
        (["\ud800"], "lone surrogate"),
        (["x" * 70_000], "the limit is 65536"),
    ],
)
def test_what_cannot_be_a_token_is_refused(tokens, message):
    with pytest.raises(lexigraft.LexigraftError, match=message):
        trained("bert").with_tokens(tokens)


def test_an_added_token_is_literal_text_and_never_a_byte():
    tok = trained("gpt2").with_tokens(["smørbrød", "čaj"])
    for changed in tok, Tokenizer.from_str(lexigraft.extend(tok, TEXTS, 3).to_str()):
        assert len(changed.encode("smørbrød čaj").ids) == 3
        assert changed.decode(changed.encode("smørbrød čaj").ids) == "smørbrød čaj"
    for base in trained("gpt2"), Tokenizer.preset("gpt2"):
        with pytest.raises(ValueError, match=r"name of the token for the bytes b'\\xe9'"):
            base.with_tokens(["é"])


def test_the_post_processor_and_the_padding_follow_their_tokens():
    tok = trained("bert").replace(padding=Padding(5)).with_tokens(["<a>", "<b>"], place="front")
    tok = tok.with_tokens(["<end>"]).replace(padding=Padding(5, pad_token="<end>"))
    tok = lexigraft.retrain(tok, TEXTS, vocab_size=80)
    assert tok.encode("the").tokens == ["[CLS]", "the", "[SEP]", "<end>", "<end>"]
    assert tok.encode("the").ids == [*map(tok.token_to_id, ["[CLS]", "the", "[SEP]"]), 79, 79]
    assert_portable(tok, "the")


def test_roles_are_inferred_declared_and_kept():
    tok = trained("bert")
    assert tok.roles == {"unk": "[UNK]", "pad": "[PAD]", "cls": "[CLS]", "sep": "[SEP]", "mask": "[MASK]"}
    tok = tok.with_tokens(["<stop>"]).with_roles(eos="<stop>", mask=None)
    expected = {"unk": "[UNK]", "eos": "<stop>", "pad": "[PAD]", "cls": "[CLS]", "sep": "[SEP]"}
    assert Tokenizer.from_str(lexigraft.retrain(tok, TEXTS).to_str()).roles == expected
    assert tok.decode(tok.encode("sea <stop>").ids) == "sea"
    with pytest.raises(ValueError, match='"</s>" cannot have the role eos'):
        tok.with_roles(eos="</s>")
    with pytest.raises(ValueError, match='did you mean "pad"'):
        tok.with_roles(pads="[PAD]")


def test_a_file_has_notes_only_for_what_cannot_be_inferred():
    tok = Tokenizer(BPE({"a": 0}))
    assert "lexigraft" not in json.loads(tok.with_tokens(["<x>"]).to_str())["model"]
    pinned = tok.with_tokens([AddedToken("<x>", id=1)])
    assert json.loads(pinned.to_str())["model"]["lexigraft"] == {"places": {"<x>": "pinned"}}


@pytest.mark.shared
def test_a_phrase_added_to_bert_is_one_token_before_and_after_saving(tmp_path):
    phrase = "star wars episode vi: return of the jedi"
    tok = shared_tokenizer("bert").with_tokens([phrase])
    tok.save(tmp_path / "tokenizer.json")
    tok.save_pretrained(tmp_path / "folder")
    for twin in (
        tok,
        Tokenizer.from_file(tmp_path / "tokenizer.json"),
        Tokenizer.from_pretrained(tmp_path / "folder"),
        reference(tok),
    ):
        assert twin.encode(f"see {phrase.title()}!").ids == [101, 2156, 30522, 999, 102]


@pytest.mark.parametrize("token", [AddedToken("<x>"), AddedToken("<x>", special=True), AddedToken("<x>", id=400)])
def test_a_token_equals_its_stored_copy(token):
    stored = trained("gpt2").with_tokens([token]).added_tokens.values()
    assert token in set(stored)
    assert AddedToken("<x>", special=token.special, normalized=token.special) not in set(stored)
