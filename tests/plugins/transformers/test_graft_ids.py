"""Models whose code gives some ids a meaning, models with unusual tables, and what a refusal leaves behind."""

import copy
import re
from pathlib import Path

import pytest

import lexigraft
from graft_support import FOREIGN_TEXTS, TEXTS, run, small_gpt2, special, tiny_values
from lexigraft import FileError, InvalidValueError, LexigraftWarning, Tokenizer
from lexigraft_transformers import fit_tokenizer, graft_checkpoint, graft_model
from lexigraft_transformers.grafting import numbering
from lexigraft_transformers.grafting.checkpoints import CheckpointGraft, TrainedRows
from lexigraft_transformers.grafting.plan import Options

torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
pytestmark = pytest.mark.slow

TOKENS = ["a", "b", "Ġ", "<eos>", "<pad>"]


@pytest.fixture(scope="module")
def old():
    tokenizer = small_gpt2().with_tokens(special("<bos>", "<pad>"), place="front").with_tokens(special("<eos>"))
    return tokenizer.with_roles(bos="<bos>", pad="<pad>", eos="<eos>")


def build(name, tokenizer, **changes):
    cls = getattr(transformers, name)
    torch.manual_seed(0)
    return cls(cls.config_class.from_dict(tiny_values(cls.config_class().to_dict(), tokenizer, 2) | changes)).eval()


def extended(tokenizer):
    return lexigraft.extend(tokenizer, FOREIGN_TEXTS, new_tokens=20)


def ids(tokenizer, tokens=TOKENS):
    return list(map(tokenizer.token_to_id, tokens))


def kept_logits(model, tokenizer):
    return run(model, ids(tokenizer))[:, ids(tokenizer)]


def grafted_both_ways(model, old, new, folder):
    model.save_pretrained(folder / "old")
    graft_checkpoint(folder / "old", old, new, folder / "new", verify=True)
    graft_model(model, old, new).save_pretrained(folder / "saved")
    return [model, *(type(model).from_pretrained(folder / name) for name in ("new", "saved"))]


def with_padding_moved(tokenizer):
    assert tokenizer.token_to_id("<pad>") == 2
    return numbering.renumbered(tokenizer, {2: 5, 5: 2})


@pytest.mark.parametrize("name", ["RobertaForMaskedLM", "XLMRobertaXLForMaskedLM", "Data2VecTextForCausalLM"])
@pytest.mark.parametrize("direction", [1, -1])
def test_learned_positions_move_with_the_padding_id(tmp_path, old, name, direction):
    old, new = [old, with_padding_moved(old)][::direction]
    model = build(name, old)
    longest = ["a"] * (model.config.max_position_embeddings - model.config.pad_token_id - 1)
    before, far = kept_logits(model, old), run(model, ids(old, longest))[-1, 10]
    for grafted in grafted_both_ways(model, old, new, tmp_path):
        torch.testing.assert_close(kept_logits(grafted, new), before)
        torch.testing.assert_close(run(grafted, ids(new, longest))[-1, 10], far)


def test_a_padding_id_that_cannot_move_is_put_back(tmp_path, old):
    model, new = build("M2M100ForConditionalGeneration", old), with_padding_moved(old)
    before = kept_logits(model, old)
    model.save_pretrained(tmp_path / "old")
    with pytest.warns(LexigraftWarning, match="other ids.*counts positions from the padding id"):
        fitted = graft_checkpoint(tmp_path / "old", old, new, tmp_path / "new").tokenizer
    torch.testing.assert_close(kept_logits(type(model).from_pretrained(tmp_path / "new"), fitted), before)
    with pytest.raises(InvalidValueError, match="fit_tokenizer"):
        graft_model(model, old, new)
    assert fit_tokenizer(model, old, new) == fitted
    with pytest.raises(InvalidValueError, match="the padding token must stay the same"):
        graft_model(model, old, old.with_roles(pad="<eos>"))


def test_every_architecture_that_counts_from_the_padding_id_is_listed():
    listed = numbering.POSITIONS_AFTER_PADDING | numbering.FIXED_PADDING
    missing = set()
    for path in Path(transformers.__file__).parent.glob("models/*/modeling_*.py"):
        config = path.with_name(path.name.replace("modeling", "configuration"))
        if re.search("def (create_position_ids_from_input_ids|make_positions)", path.read_text("utf-8")):
            types = set(re.findall(r'model_type = "(.+)"', config.read_text("utf-8")))
            missing |= set() if types & listed else {path.parent.name}
    assert missing == {"evolla", "pp_doclayout_v2"}  # there it is proteins and boxes that are counted


def test_clip_pools_at_the_end_of_the_text_although_new_tokens_have_larger_ids(tmp_path, old):
    model, new = build("CLIPTextModel", old, eos_token_id=2), extended(old)

    def pooled(model, *row):
        return model(torch.tensor([[*row, old.token_to_id("<eos>")]])).pooler_output

    before = pooled(model, 40, 41)
    for grafted in grafted_both_ways(model, old, new, tmp_path):
        torch.testing.assert_close(pooled(grafted, 40, 41), before)
        assert not torch.allclose(pooled(grafted, new.id_limit - 1, 40), pooled(grafted, new.id_limit - 1, 41))


def test_whisper_takes_only_a_tokenizer_whose_control_tokens_come_last(old):
    old = old.with_tokens([*special("<notimestamps>"), "<0.00>", "<0.02>"])
    model, new = build("WhisperForConditionalGeneration", old), extended(old)
    model.generation_config.no_timestamps_token_id = old.token_to_id("<notimestamps>")
    before = kept_logits(model, old)
    with pytest.raises(InvalidValueError, match=r"for a time.*fit_tokenizer"):
        graft_model(model, old, new)
    fitted = fit_tokenizer(model, old, new)
    assert ids(fitted, ["<eos>", "<notimestamps>", "<0.00>", "<0.02>"]) == [352, 353, 354, 355]
    assert fitted.encode(FOREIGN_TEXTS[0]).tokens == new.encode(FOREIGN_TEXTS[0]).tokens
    torch.testing.assert_close(kept_logits(graft_model(model, old, fitted), fitted), before)
    assert model.generation_config.no_timestamps_token_id == 353


@pytest.mark.parametrize("name", ["Gemma3ForCausalLM", "MllamaForCausalLM"])
def test_a_last_added_token_may_have_no_row_in_the_head(tmp_path, old, name):
    if name.startswith("Mllama"):
        values = tiny_values(transformers.MllamaTextConfig().to_dict(), old, 2) | {"cross_attention_layers": []}
        model = transformers.MllamaForCausalLM(transformers.MllamaTextConfig(**values)).eval()
    else:
        model = build(name, old)
    old = old.with_tokens(special("<image>"))
    new, image, before = extended(old), old.token_to_id("<image>"), kept_logits(model, old)
    rows = model.get_input_embeddings().weight.detach().clone()
    for grafted in grafted_both_ways(model, old, new, tmp_path):
        torch.testing.assert_close(kept_logits(grafted, new), before)
        assert run(grafted, [new.id_limit - 1]).shape[-1] == new.id_limit
        assert grafted.generation_config.suppress_tokens == [image]
        assert len(rows) == image or torch.equal(grafted.get_input_embeddings().weight[image], rows[image])


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("BertForMaskedLM", {"tie_word_embeddings": False}),
        ("MarianMTModel", {"share_encoder_decoder_embeddings": False, "decoder_vocab_size": 333}),
        ("MarianMTModel", {"share_encoder_decoder_embeddings": False, "tie_word_embeddings": False}),
    ],
)
def test_tables_that_are_not_shared_are_all_grafted(tmp_path, old, name, changes):
    model, new = build(name, old, **changes), extended(lexigraft.prune(old, TEXTS, remove=10))
    for key, tensor in model.state_dict().items():
        if key.endswith("bias"):
            tensor.normal_()
    before = kept_logits(model, old)
    for grafted in grafted_both_ways(model, old, new, tmp_path):
        torch.testing.assert_close(kept_logits(grafted, new), before)


def test_tokens_beyond_gemmas_table_for_each_layer_keep_their_logits(tmp_path, old):
    old = old.with_tokens(special("<image>"))
    model = build("Gemma3nForCausalLM", old, vocab_size_per_layer_input=333, num_kv_shared_layers=0)
    new, text = extended(old), ["a", "<image>", "b"]
    before = run(model, ids(old, text))
    for grafted in grafted_both_ways(model, old, new, tmp_path):
        torch.testing.assert_close(run(grafted, ids(new, text))[:, : old.id_limit], before)


def test_tokens_stay_at_their_ids_in_a_model_that_hashes_them(tmp_path, old):
    (tmp_path / "config.json").write_text('{"vocab_size": 333, "ple_layer_ids": [1]}')
    pytest.importorskip("safetensors.torch").save_file(
        {"wte.weight": torch.zeros(333, 2)}, tmp_path / "model.safetensors"
    )
    new = extended(lexigraft.prune(old, TEXTS, remove=10))
    fitted = CheckpointGraft(tmp_path, old, new, Options()).tokenizer
    assert all(old.token_to_id(token) in (at, None) for token, at in fitted.get_vocab().items())
    assert (fitted.id_limit, fitted.encode(TEXTS[0]).tokens) == (new.id_limit, new.encode(TEXTS[0]).tokens)


def test_a_renamed_token_keeps_its_row_and_role_when_ids_then_move(old):
    model = build("LlamaForCausalLM", old)
    new = Tokenizer.from_str(lexigraft.rename(old, {"<eos>": "<fin>"}).with_tokens(["<1>"], place="front").to_str())
    row = model.lm_head.weight[old.token_to_id("<eos>")].clone()
    graft_model(model, old, new)
    assert model.config.eos_token_id == new.token_to_id("<fin>") == 333
    assert torch.equal(model.lm_head.weight[333], row)


def test_a_vocabulary_as_large_as_the_width_is_told_from_it(old):
    model, new = build("BertForMaskedLM", old, hidden_size=333, num_attention_heads=3), extended(old)
    before = kept_logits(model, old)
    torch.testing.assert_close(kept_logits(graft_model(model, old, new), new), before)


class CountsIds(transformers.LlamaForCausalLM):
    def forward(self, input_ids):
        output = super().forward(input_ids)
        output.logits += input_ids[..., None] / 100
        return output


def test_a_model_that_would_compute_something_else_is_refused_and_left_as_it_was(old):
    model = CountsIds(build("LlamaForCausalLM", old).config).train()
    model.generation_config.suppress_tokens = [50]
    untouched = copy.deepcopy(model)
    with pytest.raises(InvalidValueError, match="the grafted model's logits would differ"):
        graft_model(model, old, old.with_tokens(["<1>"], place="front"))
    torch.testing.assert_close(model.state_dict(), untouched.state_dict(), rtol=0, atol=0)
    assert (model.config, model.generation_config) == (untouched.config, untouched.generation_config)
    assert (repr(model), model.vocab_size, model.training) == (repr(untouched), 333, True)
    assert graft_model(model, old, extended(old)).training


def test_a_loaded_model_refuses_a_tokenizer_that_would_overwrite_trained_rows(tmp_path, old):
    larger = extended(old)
    build("LlamaForCausalLM", larger).save_pretrained(tmp_path)
    larger.save_pretrained(tmp_path)
    with pytest.raises(InvalidValueError, match="the old tokenizer is not this model's, which has 20 tokens"):
        graft_model(transformers.LlamaForCausalLM.from_pretrained(tmp_path), old, old.with_tokens(["a b"]))


def test_a_folder_that_would_not_fit_its_architecture_is_refused(tmp_path, old, monkeypatch):
    build("LlamaForCausalLM", old).save_pretrained(tmp_path / "old")
    find = CheckpointGraft._find_tables
    monkeypatch.setattr(CheckpointGraft, "_find_tables", lambda self: find(self)[1:])
    with pytest.raises(FileError, match=r"would have the shape \(333, 32\), and the architecture needs \(353, 32\)"):
        graft_checkpoint(tmp_path / "old", old, extended(old), tmp_path / "new")
    assert [path.name for path in tmp_path.iterdir()] == ["old"]


def test_a_tokenizer_that_transformers_would_replace_is_warned_of(old):
    with pytest.warns(LexigraftWarning, match="^Qwen2ForCausalLM: .*other ids"):
        graft_model(build("Qwen2ForCausalLM", old), old, old)


@pytest.mark.parametrize("name", ["GPTNeoXForCausalLM", "BartForConditionalGeneration"])
def test_rows_that_were_trained_in_memory_reach_the_folder(tmp_path, old, name):
    model, new = build(name, old), extended(old)
    model.save_pretrained(tmp_path / "old")
    graft_model(model, old, new)
    for tensor in {model.get_input_embeddings().weight, model.get_output_embeddings().weight}:
        tensor.data[old.id_limit :].normal_()
    graft = CheckpointGraft(tmp_path / "old", old, new, Options())
    graft.write(tmp_path / "new", trained=TrainedRows(model, graft.plan.new_ids))
    loaded = type(model).from_pretrained(tmp_path / "new")
    torch.testing.assert_close(loaded.state_dict(), model.state_dict(), rtol=0, atol=0)
