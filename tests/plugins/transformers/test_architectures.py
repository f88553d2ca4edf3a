"""Every architecture of transformers that can be made tiny from its config is pruned, extended, grafted and reloaded.

To try a few, name them: `pytest tests/plugins/transformers/test_architectures.py -k "llama or whisper"`.
"""

import warnings
from functools import cache

import pytest

import lexigraft
from graft_support import FOREIGN_TEXTS, TEXTS, run, small_gpt2, special, tiny_values
from lexigraft_transformers import fit_tokenizer, graft_checkpoint, graft_model

torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]

KINDS = ("CAUSAL_LM", "MASKED_LM", "SEQ_TO_SEQ_CAUSAL_LM", "IMAGE_TEXT_TO_TEXT", "SPEECH_SEQ_2_SEQ")
AUTO = transformers.models.auto.modeling_auto
FORCED = transformers.models.auto.tokenization_auto.MODELS_WITH_INCORRECT_HUB_TOKENIZER_CLASS
CLASSES = sorted(
    {name for kind in KINDS for name in getattr(AUTO, f"MODEL_FOR_{kind}_MAPPING_NAMES").values() if type(name) is str}
)
MOST_PARAMETERS = 3_000_000

# What a config needs, beside small numbers, to describe a model that runs.
HEAD = {"head_dim": 16}
MAMBA = {"mamba_d_head": 32}
REFORMER = {"axial_pos_embds_dim": [16, 16], "axial_pos_shape": [8, 16], "attn_layers": ["local"]}
ROPE = {"rope_type": "default", "rope_theta": 1e4}
MROPE = {"text_config": {"rope_parameters": ROPE | {"mrope_section": [2, 3, 3], "partial_rotary_factor": 1.0}}}
ADJUSTMENTS = {
    **dict.fromkeys(["hunyuan_v1_dense", "hunyuan_v1_moe", "ministral"], HEAD),
    "bamba": MAMBA,
    **dict.fromkeys(["glm4v", "glm46v", "glm4v_moe", "glm_ocr", "paddleocr_vl", "cosmos3_edge"], MROPE),
    **dict.fromkeys(["qwen2_vl", "qwen2_5_vl", "qwen2_5_omni_thinker"], MROPE),
    "dbrx": {"attn_config": {"rope_theta": 1e4, "clip_qkv": 8.0}, "ffn_config": {"hidden_size": 32}},
    "falcon_h1": {"mamba_d_ssm": 64, **MAMBA},
    "funnel": {"block_sizes": [1, 1], "block_repeats": [1, 1]},
    "gemma3n_text": {"num_kv_shared_layers": 0},
    "lfm2_moe": {"layer_types": ["conv", "full_attention"]},
    "mamba2": {"head_dim": 32},
    "perceiver": {"d_latents": 32, "num_self_attends_per_block": 1, "qk_channels": 32, "v_channels": 32},
    "reformer": REFORMER,
    "ReformerModelWithLMHead": REFORMER | {"is_decoder": True},
    "xmod": {"default_language": "en_XX"},
}
# transformers saves their embeddings cut into two tensors at another row than the vocabulary ends.
REFUSED_ON_DISK = {"Molmo2ForConditionalGeneration", "Molmo3ForConditionalGeneration"}
# These need sound or an image to run, predict no text, or do not get tiny by the rules of `tiny_values`.
LEFT_OUT = {
    *("Apertus1p5ForConditionalGeneration", "BailingHybridForCausalLM", "Blip2ForConditionalGeneration"),
    *("BlipForConditionalGeneration", "BltForCausalLM", "ChameleonForConditionalGeneration"),
    *("CohereCompassForCausalLM", "CohereCompassForConditionalGeneration", "DeepseekOcr2ForConditionalGeneration"),
    *("DeepseekVLHybridForConditionalGeneration", "DiaForConditionalGeneration", "DiffusionGemmaForBlockDiffusion"),
    *("Dots3NoteForConditionalGeneration", "Emu3ForConditionalGeneration", "Ernie4_5_VLMoeForConditionalGeneration"),
    *("FastVlmForConditionalGeneration", "Florence2ForConditionalGeneration", "FunAsrNanoForConditionalGeneration"),
    *("Gemma3nForConditionalGeneration", "Gemma4AssistantForCausalLM", "Gemma4UnifiedAssistantForCausalLM"),
    *("Granite4VisionForConditionalGeneration", "GraniteMoeHybridForCausalLM", "HYV4VLForConditionalGeneration"),
    *("HunYuanVLForConditionalGeneration", "IdeficsForVisionText2Text", "InstructBlipForConditionalGeneration"),
    *("InstructBlipVideoForConditionalGeneration", "JanusForConditionalGeneration", "Kolibri1_1ForCausalLM"),
    *("Kosmos2ForConditionalGeneration", "KyutaiSpeechToTextForConditionalGeneration"),
    *("MoonshineStreamingForConditionalGeneration", "MuseSparkForConditionalGeneration", "MusicgenForCausalLM"),
    *("MusicgenMelodyForCausalLM", "Ovis2_5ForConditionalGeneration", "PI05ForConditionalGeneration"),
    *("PI0ForConditionalGeneration", "PPFormulaNetForConditionalGeneration", "PerceptionLMForConditionalGeneration"),
    *("Qwen4ExpForCausalLM", "Qwen4ExpForConditionalGeneration", "Step3p7ForConditionalGeneration"),
    *("UdopForConditionalGeneration", "UnlimitedOcrForConditionalGeneration"),
    *("VibeVoiceAsrForConditionalGeneration", "VibeVoiceForConditionalGeneration"),
    *("VoxtralRealtimeForConditionalGeneration", "Zamba2ForCausalLM"),
}


@cache
def tokenizers():
    """Control tokens come last, so that pruning moves them."""
    controls = special("<eos>", *(f"<control{number}>" for number in range(12)))
    old = small_gpt2().with_tokens(special("<pad>", "<bos>"), place="front").with_tokens(controls)
    old = old.with_roles(bos="<bos>", pad="<pad>", eos="<eos>")
    return old, lexigraft.extend(lexigraft.prune(old, TEXTS, remove=10), FOREIGN_TEXTS, new_tokens=23)


def tiny_model(name, tokenizer, layers):
    model_class = getattr(transformers, name)
    values = tiny_values(model_class.config_class().to_dict(), tokenizer, layers)
    for key, value in (ADJUSTMENTS.get(name) or ADJUSTMENTS.get(values["model_type"], {})).items():
        values[key] = values[key] | value if isinstance(values.get(key), dict) else value
    config = model_class.config_class.from_dict(values)
    with torch.device("meta"):
        if (size := model_class(config).num_parameters()) > MOST_PARAMETERS:
            raise ValueError(f"it has {size} parameters")
    torch.manual_seed(0)
    model = model_class(config).eval()
    for key, tensor in model.state_dict().items():
        if key.endswith("bias") and tensor.is_floating_point():
            tensor.normal_(std=0.1)
        if key.endswith("tid2eid"):
            tensor.random_(4)
    return model


def saved_model(name, tokenizer, ids, folder):
    """A tiny model as it is loaded from its folder, and its logits. What fails here is no fault of a graft."""
    for layers in (2, None):
        try:
            tiny_model(name, tokenizer, layers).save_pretrained(folder)
            model = getattr(transformers, name).from_pretrained(folder)
            logits = run(model, ids)
        except Exception as error:
            reason = f"{type(error).__name__}: {error}"[:100]
        else:
            if logits.shape[-1] == tokenizer.id_limit and logits.isfinite().all():
                return model, logits
            reason = "its output is not over the vocabulary"
    return pytest.fail(f"{name} cannot be made tiny from its config: {reason}")


def named_tokens(config, tokenizer):
    found = {}
    for key, value in config.items():
        if isinstance(value, dict) and not key.startswith(("vision", "audio", "vq", "protein")):
            found[key] = named_tokens(value, tokenizer)
        elif str(key).endswith(("_token_id", "_token_index")) and type(value) is int and not key.startswith("t2u"):
            found[key] = tokenizer.id_to_token(value)
    return found


@pytest.mark.parametrize("name", [name for name in CLASSES if name not in LEFT_OUT])
def test_an_architecture_computes_the_same_logits_for_kept_tokens_and_the_mean_for_new_ones(name, tmp_path):
    old, new = tokenizers()
    ordinary = [
        token for token, at in old.get_vocab().items() if at not in old.added_tokens and token in new.get_vocab()
    ]
    text = ["<bos>", *sorted(ordinary, key=old.token_to_id)[-6:], "a", "<eos>"]
    model, before = saved_model(name, old, list(map(old.token_to_id, text)), tmp_path / "old")
    names = named_tokens(model.config.to_dict(), old)
    if model.config.model_type in FORCED:  # its users get the stages of its class
        with warnings.catch_warnings(action="ignore"):
            old.save_pretrained(tmp_path / "old")

    def check(grafted, tokenizer):
        expected = torch.stack([before[..., ids].mean(-1) for ids in lexigraft.embedding_map(old, tokenizer)], -1)
        found = run(grafted, list(map(tokenizer.token_to_id, text)))
        kept = [at for token, at in tokenizer.get_vocab().items() if old.token_to_id(token) is not None]
        torch.testing.assert_close(found[..., kept], expected[..., kept], atol=1e-5, rtol=1e-4)
        torch.testing.assert_close(found, expected, atol=0.02 * float(before.abs().max()), rtol=0)  # some cap logits
        assert named_tokens(grafted.config.to_dict(), tokenizer) == names
        run(
            grafted,
            [
                max({*tokenizer.get_vocab().values()} - tokenizer.added_tokens.keys()),
                *map(tokenizer.token_to_id, text[1:]),
            ],
        )

    if name in REFUSED_ON_DISK:
        with pytest.raises(lexigraft.FileError, match="use graft_model"):
            graft_checkpoint(tmp_path / "old", old, new, tmp_path / "new")
    else:
        report = graft_checkpoint(tmp_path / "old", old, new, tmp_path / "new")
        assert report.checked
        check(type(model).from_pretrained(tmp_path / "new"), report.tokenizer)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "the graft is not verified")
        new = fit_tokenizer(model, old, new)
        graft_model(model, old, new)
    check(model, new)
    model.save_pretrained(tmp_path / "saved")
    check(type(model).from_pretrained(tmp_path / "saved"), new)
