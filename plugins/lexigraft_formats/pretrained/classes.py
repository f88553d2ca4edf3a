"""What transformers keeps in its tokenizer classes and not in files, as of its version 5."""

from collections.abc import Mapping
from typing import Final

import attrs

from lexigraft import Tokenizer
from lexigraft.plugin import StrPath, warn
from lexigraft_formats.byte_level import PATTERNS, pattern_of
from lexigraft_formats.documents import Json, steps_of
from lexigraft_formats.vocab_txt import BERT_ROLES

GENERIC_CLASS: Final = "PreTrainedTokenizerFast"
"""The class that uses tokenizer.json as it is, in every version of transformers."""


@attrs.frozen
class TokenizerClass:
    """The defaults of a class. Its templates and its pattern matter only to a folder with no tokenizer.json."""

    name: str
    model_types: str = ""
    """Those whose config.json implies this class."""
    roles: Mapping[str, str] = attrs.field(factory=dict)
    settings: Json = attrs.field(factory=dict)
    templates: tuple[str, str] | None = None
    pattern: str | None = None
    add_bos_token: bool = False


_END = "<|endoftext|>"
_PIECES = {"bos": "<s>", "eos": "</s>", "unk": "<unk>"}
_FAIRSEQ = {**_PIECES, "cls": "<s>", "sep": "</s>", "pad": "<pad>", "mask": "<mask>"}
_BERT_TEMPLATES = ("cls A sep", "cls A sep B:1 sep:1")
_FAIRSEQ_TEMPLATES = ("cls A sep", "cls A sep sep B sep")
_NO_TYPE_IDS = {"model_input_names": ["input_ids", "attention_mask"]}
_PADS_LEFT = {"padding_side": "left"}
_QWEN_ROLES = {"eos": _END, "unk": _END, "pad": _END}

_CLASSES = (
    TokenizerClass(
        "BertTokenizer",
        "bert convbert distilbert electra ernie layoutlm megatron-bert mobilebert nomic_bert squeezebert",
        BERT_ROLES,
        {"model_input_names": ["input_ids", "token_type_ids", "attention_mask"]},
        _BERT_TEMPLATES,
    ),
    TokenizerClass("DistilBertTokenizer", "", BERT_ROLES, _NO_TYPE_IDS, _BERT_TEMPLATES),
    TokenizerClass(
        "GPT2Tokenizer",
        "codegen gpt2 gpt_neo gptj opt phi starcoder2",
        {"bos": _END, "eos": _END, "unk": _END},
        pattern="gpt2",
    ),
    TokenizerClass("RobertaTokenizer", "bart longformer roberta", _FAIRSEQ, {}, _FAIRSEQ_TEMPLATES, "gpt2"),
    TokenizerClass("XLMRobertaTokenizer", "xlm-roberta xmod", _FAIRSEQ, {}, _FAIRSEQ_TEMPLATES),
    TokenizerClass("Qwen2Tokenizer", "qwen2 qwen2_moe qwen3 qwen3_moe", _QWEN_ROLES, pattern="qwen2"),
    TokenizerClass("Qwen3_5Tokenizer", "qwen3_5 qwen3_5_moe", _QWEN_ROLES, pattern="qwen3.5"),
    TokenizerClass("LlamaTokenizer", "", _PIECES, _PADS_LEFT, add_bos_token=True),
    TokenizerClass(
        "GemmaTokenizer",
        "gemma gemma2",
        {"bos": "<bos>", "eos": "<eos>", "unk": "<unk>", "pad": "<pad>"},
        _PADS_LEFT,
        add_bos_token=True,
    ),
    TokenizerClass(
        "T5Tokenizer", "mt5 t5", {"eos": "</s>", "unk": "<unk>", "pad": "<pad>"}, {}, ("A eos", "A eos B eos")
    ),
)
_BY_NAME = {known.name: known for known in _CLASSES}
_BY_MODEL_TYPE = {model_type: known for known in _CLASSES for model_type in known.model_types.split()}
_ALIASES = {
    **dict.fromkeys(("ConvBertTokenizer", "ElectraTokenizer", "MobileBertTokenizer"), "BertTokenizer"),
    **dict.fromkeys(("BartTokenizer", "LongformerTokenizer"), "RobertaTokenizer"),
    "MT5Tokenizer": "T5Tokenizer",
}
# For these model types AutoTokenizer disregards tokenizer_class.
_FORCED = {
    "qwen2": "Qwen2Tokenizer",
    **dict.fromkeys(("qwen3_5", "qwen3_5_moe", "qwen3_5_moe_text", "qwen4_exp"), "Qwen3_5Tokenizer"),
    "hyperclovax_vision_v2": "GPT2Tokenizer",
    "siglip2": "Siglip2Tokenizer",
}


def class_of(name: str | None, model_type: str | None) -> TokenizerClass:
    """The class that a folder names or implies. One that is not known here has its name and no defaults."""
    if name is None:
        return _BY_MODEL_TYPE.get(model_type or "", TokenizerClass(GENERIC_CLASS))
    name = GENERIC_CLASS if name in (GENERIC_CLASS, "TokenizersBackend") else name.removesuffix("Fast")
    return _BY_NAME.get(_ALIASES.get(name, name), TokenizerClass(name))


def is_known(tokenizer_class: TokenizerClass) -> bool:
    return tokenizer_class.name in (GENERIC_CLASS, *_BY_NAME)


def warn_of_forced_class(tokenizer: Tokenizer, model_type: object, place: StrPath) -> None:
    """Warn if AutoTokenizer would put another pipeline in the place of this tokenizer's."""
    name = _FORCED.get(str(model_type))
    if name is None:
        return
    pattern = class_of(name, None).pattern
    normalizers = [step["type"] for step in steps_of(tokenizer, "normalizer")]
    if (
        pattern is None
        or pattern_of(steps_of(tokenizer, "pre_tokenizer")) != PATTERNS[pattern]
        or normalizers != (["NFC"] if name.startswith("Qwen") else [])
        or not hasattr(tokenizer.model, "merges")
        or getattr(tokenizer.model, "ignore_merges", False)
    ):
        warn(
            f"{place}: for the model type {model_type}, AutoTokenizer uses {name}, which has a pipeline of its own "
            f"and will give other ids; load this tokenizer with {GENERIC_CLASS}.from_pretrained"
        )
