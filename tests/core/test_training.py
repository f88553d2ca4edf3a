"""What the core promises of every trainer."""

import random

import pytest

import lexigraft
from lexigraft import AddedToken, Tokenizer, WordCounts
from lexigraft_bpe import BPE, BpeTrainer
from lexigraft_text import Regex
from lexigraft_text.normalizers import Lowercase, Prepend, Replace, Sequence, Strip
from lexigraft_text.pre_tokenizers import Split, WhitespaceSplit
from lexigraft_text.word_level import WordLevelTrainer
from lexigraft_unigram import UnigramTrainer
from lexigraft_wordpiece import WordPieceTrainer
from small import TEXTS, trained
from support import pure, reference

each_trainer = pytest.mark.parametrize("trainer", [BpeTrainer, WordPieceTrainer, UnigramTrainer, WordLevelTrainer])


def learned(tok):
    added = {token.content for token in tok.added_tokens.values()}
    return {token.removeprefix("##") for token in tok.get_vocab() if token not in added | {tok.roles.get("unk")}}


@each_trainer
@pytest.mark.parametrize("how", ["plain", "special", "trainer"])
def test_a_token_that_the_normalizer_writes_is_cut_out(trainer, how):
    tok = Tokenizer(BPE(), normalizer=Replace(Regex("[0-9]+"), "[NUM]"), pre_tokenizer=WhitespaceSplit())
    if how != "trainer":
        tok = tok.with_tokens([AddedToken("[NUM]", special=how == "special")])
    texts = [f"route {n} leads to exit{n * 7}b" for n in range(40)]
    tok = lexigraft.train(tok, texts, trainer(vocab_size=60, special_tokens=["[NUM]"] * (how == "trainer")))
    assert not any(set(token) & set("[NUM]") for token in learned(tok))
    encoding = tok.encode("route 66")
    assert (encoding.ids[-1], encoding.offsets[-1]) == (tok.token_to_id("[NUM]"), (6, 8))
    assert reference(tok).encode("route 66").ids == encoding.ids


SPECIAL = [
    "<space>",
    "<external>",
    "<function_name>",
    "</function_name>",
    "<eoi>",
    *(f"<disasm_function_{n}>" for n in range(35)),
]


def assembly():
    rng = random.Random(1)
    for _ in range(200):
        yield "\n".join(
            [
                f"  MOV r{rng.randrange(9)}, [rbp + {rng.randrange(64)}] <EOI>",
                f"call <external>::<function_name><disasm_function_{rng.randrange(35)}></function_name> <eoi>",
            ]
        )


@each_trainer
def test_special_tokens_are_atoms_whenever_they_are_added(trainer):
    normalizer = Sequence([Strip(), Lowercase(), Replace(" ", "<space>")])
    blank = Tokenizer(BPE(), pre_tokenizer=Split("\n", "removed"))
    tokens = [AddedToken(token, special=True) for token in SPECIAL]
    results = [
        lexigraft.train(
            blank.replace(normalizer=normalizer), assembly(), trainer(vocab_size=150, special_tokens=SPECIAL)
        ),
        lexigraft.train(blank.with_tokens(tokens).replace(normalizer=normalizer), assembly(), trainer(vocab_size=150)),
        lexigraft.train(blank.replace(normalizer=normalizer).with_tokens(tokens), assembly(), trainer(vocab_size=150)),
    ]
    assert learned(results[0]) == learned(results[1]) == learned(results[2])
    assert "call" in learned(results[0])
    assert len({tuple(getattr(tok.model, "merges", ())) for tok in results}) == 1
    assert not any(set(token) & set("<>/_xfundise") for token in learned(results[0]))
    for tok in results:
        assert "<space>" in tok.encode("mov r1").tokens
        line = next(assembly()).splitlines()[1]
        assert reference(tok).encode(line).ids == tok.encode(line).ids


@pytest.mark.parametrize("flags", [{"single_word": True}, {"normalized": True}, {"normalized": False}])
def test_no_flag_lets_a_special_token_reach_a_trainer(flags):
    tok = Tokenizer(BPE(), normalizer=Sequence([Prepend("▁"), Lowercase()]))
    tok = tok.with_tokens([AddedToken("<x>", special=True, **flags)])
    assert set("".join(lexigraft.count_words(tok, ["a<x>b", "a<X>b"]))) == set("▁ab")


def test_special_tokens_are_cut_out_of_given_counts():
    tok = lexigraft.train(Tokenizer(BPE()), {"ab<x>ab": 3}, BpeTrainer(special_tokens=["<x>"]))
    assert tok.get_vocab() == {"<x>": 0, "a": 1, "b": 2, "ab": 3}


@pytest.mark.kernel
@pytest.mark.parametrize("style", ["gpt2", "llama3", "bert", "sentencepiece"])
def test_the_same_text_gives_the_same_bytes_in_any_order_and_on_any_path(style, monkeypatch):
    def run(texts):
        return lexigraft.retrain(
            Tokenizer.preset(style), iter(texts), vocab_size=trained(style).get_vocab_size()
        ).to_str()

    texts = [" ".join(random.Random(n).sample(" ".join(TEXTS).split(), 30)) for n in range(500)]
    expected = run(texts)
    for threads in "1", "3":
        monkeypatch.setenv("LEXIGRAFT_THREADS", threads)
        assert run(reversed(texts)) == expected
    with pure():
        assert run(texts) == expected


def test_counts_can_be_saved_added_and_trained_on(tmp_path):
    blank = Tokenizer.preset("gpt2")
    lexigraft.count_words(blank, TEXTS[:5]).save(tmp_path / "counts.json")
    counts = WordCounts.load(tmp_path / "counts.json") + lexigraft.count_words(blank, TEXTS[5:])
    assert counts["Ġsea"] == 15
    assert lexigraft.retrain(blank, counts, vocab_size=300).to_str() == trained("gpt2").to_str()
    assert sum([WordCounts({"a": 2**40})] * 2) == {"a": 2**41}
    with pytest.raises(ValueError, match=r"2\*\*63"):
        WordCounts({"a": 2**62}) + WordCounts({"a": 2**62})
