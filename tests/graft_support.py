"""Small tokenizers, and tiny transformers models built from their configs."""

import inspect
import random
from functools import cache

import lexigraft
from lexigraft import AddedToken, Tokenizer
from lexigraft_bpe import BpeTrainer


def made_up(syllables, seed):
    rng = random.Random(seed)
    words = ["".join(rng.choices(syllables, k=rng.randint(1, 3))) for _ in range(300)]
    return [" ".join(rng.choices(words, k=12)).capitalize() + rng.choice([".", ", 12!", "?"]) for _ in range(300)]


TEXTS = made_up(["the", "an", "ing", "so", "un", "set", "ra", "in", "bow", "er"], 0)
FOREIGN_TEXTS = made_up(["kü", "la", "õu", "nä", "mm", "ja", "ke", "el", "ta"], 1)


@cache
def small_gpt2():
    """330 tokens, of which the first is "<|endoftext|>"."""
    return lexigraft.train(Tokenizer.preset("gpt2"), TEXTS, BpeTrainer(vocab_size=330, show_progress=False))


def special(*names):
    return [AddedToken(name, special=True) for name in names]


# A number in a config gets the value of the first entry whose name ends its key.
_TINY = {
    **dict.fromkeys(["head_dim", "d_kv", "d_head", "head_size", "kv_channels", "attention_head_size"], 16),
    **dict.fromkeys(["qk_rope_head_dim", "qk_nope_head_dim", "rotary_dim"], 8),
    **dict.fromkeys(["heads", "n_head", "num_head"], 2),
    **dict.fromkeys(["intermediate_size", "ffn_dim", "d_ff", "dff", "d_inner", "n_inner", "ffn_hidden_size"], 24),
    **dict.fromkeys(["feed_forward_size", "intermediate_size_mlp", "mlp_dim", "dim_ff", "hidden_dim"], 24),
    **dict.fromkeys(
        ["hidden_size", "d_model", "n_embd", "emb_dim", "embed_dim", "embedding_size", "embedding_dim"], 32
    ),
    **dict.fromkeys(["word_embed_proj_dim", "lru_width", "bottleneck_size", "projection_dim"], 32),
    **dict.fromkeys(["lora_rank", "per_layer_input", "state_size", "d_state", "chunk_size"], 16),
    **dict.fromkeys(["experts_per_tok", "moe_topk", "moe_k", "top_k_experts", "experts_per_token"], 2),
    **dict.fromkeys(["experts", "expert_num"], 4),
    **dict.fromkeys(["n_group", "topk_group", "n_groups"], 1),
    **dict.fromkeys(["max_position_embeddings", "n_positions", "max_seq_len"], 128),
    **dict.fromkeys(["entity_vocab_size", "ngram_vocab_size_base", "hash_byte_group_vocab"], 50),
    **dict.fromkeys(["shape_vocab_size", "vision_vocab_size"], 50),
    **dict.fromkeys(["d_latents", "projector_input_dim", "projector_output_dim", "vision_output_dim"], 32),
}
_NEEDED = {"num_key_value_heads": 2, "num_experts_per_tok": 2, "n_routed_experts": 4, "n_shared_experts": 1}
_LAYERS = ("num_hidden_layers", "n_layer", "n_layers", "num_layers", "coder_layers", "depth", "num_blocks")
_SIZES = ("vocab_size", "vocab_size_per_layer_input", "src_vocab_size", "tgt_vocab_size", "decoder_vocab_size")


def tiny_values(values, tokenizer, layers, is_text=True):
    """A config's values with small widths, and with the sizes and ids of a tokenizer."""
    controls = iter(sorted(at for at, token in tokenizer.added_tokens.items() if "control" in token.content))
    roles = {f"{role}_token_id": tokenizer.token_to_id(token) for role, token in tokenizer.roles.items()}
    roles |= {key.replace("token_id", "index"): at for key, at in roles.items()}
    roles |= {"decoder_start_token_id": roles["eos_token_id"], "forced_eos_token_id": roles["eos_token_id"]}
    depth = next((values[key] for key in _LAYERS if key in values), None)
    tiny = {}
    for key, value in values.items():
        if (
            isinstance(value, dict)
            and key != "per_layer_config"
            and (key.endswith("config") or key in ("encoder", "decoder"))
        ):
            value = tiny_values(value, tokenizer, layers, not key.startswith(("vision", "audio", "vq", "protein")))
        elif key == "per_layer_config" and value and layers:
            value = {at: own for at, own in value.items() if int(at) < layers}
        elif value is None and key in _NEEDED:
            value = _NEEDED[key]
        elif key == "head_dim" and values.get("qk_rope_head_dim") == value:
            value = _TINY["qk_rope_head_dim"]
        elif key in ("conv_dim", "intermediate_size") and isinstance(value, list | tuple):
            value = [8] * (min(len(value), layers or len(value)) if len(value) == depth else len(value))
        elif key in (*_SIZES, "unpadded_vocab_size") and (value is not None or key == "vocab_size") and is_text:
            value = tokenizer.id_limit
        elif key in roles and is_text:
            value = roles[key]
        elif key.endswith(("_token_id", "_token_index")) and type(value) is int and is_text:
            value = next(controls, roles["bos_token_id"])
        elif key.endswith("suppress_tokens"):
            value = value and [roles["eos_token_id"]]
        elif isinstance(value, list) and len(value) == depth and layers and key != "architectures":
            value = value[: layers - 1] + value[-1:]
        elif type(value) is int and key.endswith(_LAYERS):
            value = min(value, layers or value)
        elif type(value) is int and value > 0:
            ending = max((name for name in _TINY if key.endswith(name) or key == "dim"), key=len, default=None)
            value = 32 if key == "dim" else min(value, _TINY.get(ending, value))
        tiny[key] = value
    return tiny


def run(model, ids):
    """The logits or, from a model with no head, the last states."""
    import torch
    from transformers.modeling_outputs import BaseModelOutput

    takes, row = inspect.signature(model.forward).parameters, torch.tensor([ids])
    inputs = {"input_ids": row}
    if "decoder_input_ids" in takes:
        inputs["decoder_input_ids"] = row.clone()
    if (
        model.main_input_name in ("input_features", "input_values", "pixel_values", "inputs", "flattened_patches")
        and "decoder_input_ids" in takes
    ):
        del inputs["input_ids"]
        inputs["encoder_outputs"] = BaseModelOutput(torch.linspace(-1, 1, 64).reshape(1, 2, 32))
        inputs["encoder_outputs"].attention_mask = None
    with torch.no_grad():
        torch.manual_seed(0)
        return model(**inputs, **{"use_cache": False} if "use_cache" in takes else {})[0][0]
