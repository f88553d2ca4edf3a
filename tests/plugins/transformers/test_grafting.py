import copy
import json

import pytest

import lexigraft
from graft_support import FOREIGN_TEXTS, TEXTS, small_gpt2
from lexigraft import AddedToken, FileError, InvalidValueError, Tokenizer
from lexigraft_transformers import graft_checkpoint, graft_model
from support import corpus

torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
pytestmark = pytest.mark.slow

SIZE = 332
IDS = {"vocab_size": SIZE, "bos_token_id": 0, "eos_token_id": 330, "pad_token_id": 331}
ENCODER = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8, **IDS}
BART = {
    "d_model": 8,
    "encoder_layers": 1,
    "decoder_layers": 1,
    "encoder_attention_heads": 1,
    "decoder_attention_heads": 1,
}
T5 = {"d_model": 8, "d_kv": 8, "d_ff": 8, "num_layers": 1, "num_heads": 1}
MODELS = {
    "tied": ("GPT2LMHeadModel", {"n_embd": 8, "n_layer": 1, "n_head": 1, "n_positions": SIZE, **IDS}),
    "untied": ("LlamaForCausalLM", {**ENCODER, "tie_word_embeddings": False}),
    "tied with bias": ("BertForMaskedLM", ENCODER),
    "untied with bias": ("PhiForCausalLM", ENCODER),
    "encoder-decoder": ("T5ForConditionalGeneration", {**T5, **IDS, "decoder_start_token_id": 331}),
    "bias in a buffer": (
        "BartForConditionalGeneration",
        {**BART, **IDS, "decoder_start_token_id": 330, "forced_eos_token_id": 330},
    ),
}


def build(name, options):
    torch.manual_seed(0)
    cls = getattr(transformers, name)
    model = cls(cls.config_class(**options)).eval()
    for key, tensor in model.state_dict().items():
        if key.endswith("bias"):
            tensor.normal_()
    return model


def logits(model, ids):
    ids = torch.tensor([ids])
    with torch.no_grad():
        return model(ids, **{"decoder_input_ids": ids} if model.config.is_encoder_decoder else {}).logits[0]


@pytest.fixture(scope="module")
def old():
    return small_gpt2().with_tokens(["<eos>", "<pad>"]).with_roles(eos="<eos>", pad="<pad>")


@pytest.fixture(scope="module", params=["grown", "shrunk", "same size"])
def new(request, old):
    if request.param == "grown":
        return lexigraft.extend(old, FOREIGN_TEXTS, new_tokens=20).with_tokens(["<first>"], place="front")
    pruned = lexigraft.prune(old, TEXTS, remove=10)
    return pruned if request.param == "shrunk" else lexigraft.extend(pruned, FOREIGN_TEXTS, new_tokens=10)


@pytest.mark.parametrize("kind", MODELS)
def test_kept_tokens_keep_their_logits_and_new_ones_get_the_mean_also_after_a_reload(tmp_path, old, new, kind):
    model = build(*MODELS[kind])
    tokens = ["a", "b", "<eos>", "Ġ"]
    before = logits(model, list(map(old.token_to_id, tokens)))
    expected = torch.stack([before[:, parts].mean(1) for parts in lexigraft.embedding_map(old, new)], 1)
    assert graft_model(model, old, new) is model
    model.save_pretrained(tmp_path)
    for grafted in (model, type(model).from_pretrained(tmp_path)):
        torch.testing.assert_close(logits(grafted, list(map(new.token_to_id, tokens))), expected)
        tied = grafted.get_input_embeddings().weight is grafted.get_output_embeddings().weight
        assert tied == (not kind.startswith("untied"))
        assert grafted.get_input_embeddings().padding_idx in (None, new.token_to_id("<pad>"))
        assert grafted.config.vocab_size == new.id_limit
        for config in filter(None, (grafted.config, getattr(grafted, "generation_config", None))):
            assert [config.eos_token_id, config.pad_token_id] == [new.token_to_id("<eos>"), new.token_to_id("<pad>")]


def test_two_joined_models_are_both_grafted(old):
    decoder = build("BertLMHeadModel", {**ENCODER, "is_decoder": True, "add_cross_attention": True})
    model = transformers.EncoderDecoderModel(encoder=build("BertModel", ENCODER), decoder=decoder).eval()
    before = logits(model, [5, 6])
    graft_model(model, old, old.with_tokens(["<first>"], place="front"))
    after = logits(model, [6, 7])
    torch.testing.assert_close(after[:, [0, *range(2, SIZE + 1)]], before)


def test_lists_of_ids_follow_and_a_new_role_is_taken_up(old):
    model = build(*MODELS["untied"])
    model.generation_config.update(eos_token_id=[330, 0], suppress_tokens=[5], bad_words_ids=[[5, 6]])
    new = old.with_tokens(["<first>", "<stop>"], place="front").with_roles(eos="<stop>", pad="<first>")
    config = graft_model(model, old, new, pad_to_multiple_of=64).generation_config
    assert (config.eos_token_id, config.suppress_tokens, config.bad_words_ids) == (
        [332, 0, 2],
        [7, *range(334, 384)],
        [[7, 8]],
    )
    assert (model.config.eos_token_id, model.config.pad_token_id, model.config.vocab_size) == (2, 1, 384)


def test_a_refusal_leaves_the_model_as_it_was(old):
    model = build(*MODELS["tied"])
    with pytest.raises(InvalidValueError, match="needs a row for each of the 333 ids"):
        graft_model(model, old.with_tokens(["<first>"], place="front"), old)
    assert (len(model.get_input_embeddings().weight), model.config.eos_token_id) == (SIZE, 330)
    with pytest.raises(InvalidValueError, match="one of transformers"):
        graft_model(torch.nn.Linear(1, 1), old, old)


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize(("dtype", "shard_size"), [(torch.float32, "1GB"), (torch.bfloat16, "3KB")])
def test_a_checkpoint_is_grafted_as_the_loaded_model_would_be(tmp_path, old, kind, dtype, shard_size):
    new = old.with_tokens(["sunset rainbow", AddedToken("<far>", id=340)], place="end").with_tokens(
        ["<1>"], place="front"
    )
    model = build(*MODELS[kind]).to(dtype)
    model.save_pretrained(tmp_path / "old", max_shard_size=shard_size)
    graft_checkpoint(tmp_path / "old", old, new, tmp_path / "new")
    loaded = type(model).from_pretrained(tmp_path / "new", dtype="auto")
    torch.testing.assert_close(loaded.state_dict(), graft_model(model, old, new).state_dict(), check_dtype=False)
    assert (loaded.config.eos_token_id, loaded.dtype) == (new.token_to_id("<eos>"), dtype)
    assert Tokenizer.from_pretrained(tmp_path / "new") == new


def test_a_checkpoint_that_cannot_be_grafted_leaves_nothing_behind(tmp_path, old):
    build(*MODELS["tied"]).save_pretrained(tmp_path / "old")
    weights, config = tmp_path / "old" / "model.safetensors", tmp_path / "old" / "config.json"
    with pytest.raises(FileError, match="it exists already"):
        graft_checkpoint(tmp_path / "old", old, old, tmp_path / "old")
    with pytest.raises(InvalidValueError, match="needs a row"):
        graft_checkpoint(tmp_path / "old", old.with_tokens(["<more>"]), old, tmp_path / "new")
    config.write_text(json.dumps({"vocab_size": 999}))
    with pytest.raises(FileError, match="no tensor has the 999 rows"):
        graft_checkpoint(tmp_path / "old", old, old, tmp_path / "new")
    weights.write_bytes(weights.read_bytes()[:-1])
    with pytest.raises(FileError, match="the file ends before the tensor"):
        graft_checkpoint(tmp_path / "old", old, old, tmp_path / "new")
    assert [path.name for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.hub
@pytest.mark.shared
def test_distilgpt2_keeps_its_logits_and_starts_better_than_with_random_rows(tmp_path):
    name, documents = "distilbert/distilgpt2", corpus("estonian")
    old, base = Tokenizer.from_pretrained(name), transformers.AutoModelForCausalLM.from_pretrained(name)
    new = lexigraft.extend(old, documents[:60], new_tokens=500, min_frequency=1)
    graft_model(copy.deepcopy(base), old, new).save_pretrained(tmp_path)
    new.save_pretrained(tmp_path)
    model = transformers.AutoModelForCausalLM.from_pretrained(tmp_path)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path)

    english = tokenizer("The sun sets over the old house.")["input_ids"]
    assert english == old.encode("The sun sets over the old house.").ids
    torch.testing.assert_close(logits(model, english)[:, : old.id_limit], logits(base, english))

    estonian = torch.tensor([tokenizer(max(documents[-20:], key=len)[:1000])["input_ids"][:200]])
    assert (estonian >= old.id_limit).sum() > 20
    torch.manual_seed(0)
    base.resize_token_embeddings(new.id_limit, mean_resizing=False)
    with torch.no_grad():
        assert model(estonian, labels=estonian).loss < base(estonian, labels=estonian).loss
