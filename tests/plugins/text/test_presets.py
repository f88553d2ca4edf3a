"""Each preset trains into a tokenizer that round-trips and that the reference loads."""

import pytest

from lexigraft import Tokenizer, train
from lexigraft_bpe import BpeTrainer
from lexigraft_unigram import UnigramTrainer
from lexigraft_wordpiece import WordPieceTrainer
from support import reference

TEXTS = ["the cat sat on the mat, and the dog sat on the log.", "cats and dogs ran 12345 miles to the mill."] * 3
UNSEEN = "the Öko cat\n😀 sat"


@pytest.mark.parametrize(
    ("name", "trainer", "text", "empty", "roles"),
    [
        ("gpt2", BpeTrainer, UNSEEN, [], {"bos": "<|endoftext|>", "eos": "<|endoftext|>"}),
        ("llama3", BpeTrainer, UNSEEN, ["<|begin_of_text|>"], {"bos": "<|begin_of_text|>", "eos": "<|end_of_text|>"}),
        (
            "bert",
            WordPieceTrainer,
            "the dogs sat, and ran.",
            ["[CLS]", "[SEP]"],
            {"pad": "[PAD]", "unk": "[UNK]", "cls": "[CLS]", "sep": "[SEP]", "mask": "[MASK]"},
        ),
        (
            "sentencepiece",
            UnigramTrainer,
            UNSEEN,
            ["</s>"],
            {"unk": "<unk>", "bos": "<s>", "eos": "</s>", "pad": "<pad>"},
        ),
    ],
    ids=["gpt2", "llama3", "bert", "sentencepiece"],
)
def test_a_preset_trains_round_trips_and_is_portable(name, trainer, text, empty, roles):
    ours = train(Tokenizer.preset(name), TEXTS, trainer(vocab_size=300, show_progress=False))
    theirs = reference(ours)
    assert ours.roles == roles
    assert [token.content for _, token in sorted(ours.added_tokens.items())] == list(dict.fromkeys(roles.values()))
    assert ours.encode("").tokens == empty
    assert ours.encode(text, text).ids == theirs.encode(text, text).ids
    for ids in ours.encode(text).ids, ours.encode(text.removeprefix("the ")).ids:
        assert ours.decode(ids) == theirs.decode(ids)
    assert ours.decode(ours.encode(text).ids) == text
    assert len(ours.encode(TEXTS[0]).ids) < len(TEXTS[0]) * 0.7
