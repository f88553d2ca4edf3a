"""A model's sizes, worked out from its config. Importing torch and transformers would take longer than the plan."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Final, NamedTuple

from lexigraft import FileError, MissingFileError
from lexigraft_transformers.calibration.costs import ModelSize
from lexigraft_transformers.grafting.folders import read_json

_SPELLINGS: Final = {
    "vocabulary": ("vocab_size",),
    "width": ("hidden_size", "d_model", "n_embd", "n_embed", "dim"),
    "table_width": ("embedding_size", "word_embed_proj_dim"),
    "layers": ("encoder_layers", "num_hidden_layers", "num_layers", "n_layer", "n_layers"),
    "decoder_layers": ("decoder_layers", "num_decoder_layers"),
    "heads": ("num_attention_heads", "num_heads", "n_head", "n_heads", "encoder_attention_heads"),
    "key_heads": ("num_key_value_heads",),
    "head_width": ("head_dim", "d_kv"),
    "inner": ("intermediate_size", "d_ff", "n_inner", "hidden_dim", "ffn_dim", "ffn_hidden_size", "encoder_ffn_dim"),
    "experts": ("num_local_experts", "num_experts", "n_routed_experts"),
    "chosen_experts": ("num_experts_per_tok",),
    "expert_inner": ("moe_intermediate_size",),
}
_WRITERS: Final = ("CausalLM", "LMHeadModel", "ConditionalGeneration")


class Outline(NamedTuple):
    """What the costs of running and of adapting a model depend on."""

    size: ModelSize
    writing: int | None
    """The weights of the layers that a written token goes through, or None if the model writes no text."""
    number_bytes: int
    """The size of one number of a stored row."""


def outline_of(folder: Path, name: str) -> Outline:
    if not (path := folder / "config.json").is_file():
        raise MissingFileError(f"{name}: it has no config.json, so it is not a transformers model")
    whole = read_json(path)
    config = whole | (whole["text_config"] if isinstance(whole.get("text_config"), dict) else {})
    classes = str(whole.get("architectures") or _WRITERS)
    writes = any(kind in classes for kind in _WRITERS)
    if counted := _count(config, has_head=writes or "MaskedLM" in classes):
        size, writing = counted
    else:
        size = _ask_transformers(folder, name)
        writing = size.active - size.vocabulary * size.width
    is_half = "16" in str(config.get("dtype") or config.get("torch_dtype"))
    return Outline(size, max(1, writing) if writes else None, 2 if is_half else 4)


def _count(config: Mapping[str, Any], *, has_head: bool) -> tuple[ModelSize, int] | None:
    """The matrices of a usual transformer, and those that a written token meets; None for another kind of model."""
    found = {
        name: next((config[key] for key in keys if type(config.get(key)) is int and config[key] > 0), 0)
        for name, keys in _SPELLINGS.items()
    }
    vocabulary, width, layers, heads = (found[name] for name in ("vocabulary", "width", "layers", "heads"))
    if not (vocabulary and width and layers and heads) or "num_hidden_groups" in config:  # such groups share weights
        return None
    key_heads = found["key_heads"] or (1 if config.get("multi_query") else heads)
    attention = 2 * width * (found["head_width"] or width // heads) * (heads + key_heads)
    is_gated = "rms_norm_eps" in config or "norm_bias" in config or "gated" in str(config.get("feed_forward_proj"))
    expert = (2 + is_gated) * width * (found["expert_inner"] or found["inner"] or 4 * width)
    stored, used = (expert * (count or 1) for count in (found["experts"], found["chosen_experts"]))
    body, writing = layers * (attention + stored), layers * (attention + used)
    if config.get("is_encoder_decoder"):
        decoder_layers = found["decoder_layers"] or layers
        body, writing = body + decoder_layers * (2 * attention + stored), decoder_layers * (2 * attention + used)
    table_width = found["table_width"] or width
    table = vocabulary * table_width
    tables = 2 if has_head and config.get("tie_word_embeddings") is False else 1
    size = ModelSize(body + tables * table, body + table * has_head, table_width, layers, vocabulary, tables)
    return size, writing


def _ask_transformers(folder: Path, name: str) -> ModelSize:
    """The model's own code can build it with no weights."""
    try:
        from lexigraft_transformers.grafting.architecture import skeleton
        from lexigraft_transformers.grafting.model_classes import class_and_config

        return ModelSize.of(skeleton(*class_and_config(folder), {}))
    except Exception as error:  # each architecture has its own errors
        raise FileError(
            f"{name}: config.json does not give the model's sizes, and transformers cannot build it: {error}"
        ) from error
