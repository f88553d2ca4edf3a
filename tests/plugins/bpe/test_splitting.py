import json

import pytest
from hypothesis import given, settings

from bpe_support import numbered, random_model, random_words, seeded, tokenizer_file
from effort import rounds
from lexigraft import Tokenizer
from lexigraft_bpe import BPE
from support import corpus, reference, shared_tokenizer


def pieces(model, text):
    return [text[start:end] for start, end in model.splitter().split(text)]


@pytest.mark.kernel
@settings(max_examples=rounds(60))
@given(seeded)
def test_cuts_change_no_id(rng):
    spec, chars = random_model(rng)
    spec |= {"ignore_merges": False, "continuing_subword_prefix": None, "end_of_word_suffix": None, "merges": []}
    tokens = [*chars, "▁", "a", ","]
    for _ in range(rng.randint(0, 12)):
        spec["merges"].append(pair := rng.choices(tokens, k=2))
        tokens.append("".join(pair))
    spec["vocab"] = numbered(*dict.fromkeys([*spec["vocab"], *tokens]))
    ours, theirs = Tokenizer.from_str(tokenizer_file(spec)), reference(json.loads(tokenizer_file(spec)))
    model = ours.model
    for text in random_words(rng, spec, [*chars, *"▁a,.7\n"]):
        expected = theirs.encode(text).ids
        assert ours.encode(text).ids == expected
        if model.splitter():
            assert [token[0] for piece in pieces(model, text) for token in model.tokenize(piece)] == expected


@pytest.mark.parametrize(
    "options",
    [{"ignore_merges": True}, {"dropout": 0.1}, {"continuing_subword_prefix": "##"}, {"end_of_word_suffix": "</w>"}],
)
def test_a_model_that_looks_at_whole_words_offers_no_cuts(options):
    assert pieces(BPE(numbered("▁", "a")), "▁a▁a") == ["▁a", "▁a"]
    assert BPE(numbered("▁", "a"), **options).splitter() is None


def test_a_model_that_merges_bytes_offers_no_cuts():
    vocab = numbered("▁", "a", *(f"<0x{byte:02X}>" for byte in range(256)), "<0x0A>▁")
    assert BPE(vocab, [("<0x0A>", "▁")], byte_fallback=True).splitter() is None


@pytest.mark.shared
def test_mistral_is_cut_into_words_digits_and_signs():
    model = shared_tokenizer("mistral").model
    assert pieces(model, "▁It▁▁is,▁42\n\nда.") == ["▁It", "▁▁is", ",", "▁", "4", "2", "\n\n", "да", "."]
    text = corpus("multilingual")[5][:20_000].replace(" ", "▁")
    cut = [token[0] for piece in pieces(model, text) for token in model.tokenize(piece)]
    assert cut == [token.id for token in reference("mistral").model.tokenize(text)]
