"""Record what each tokenizer class of transformers does with a folder, in lexigraft_formats/pretrained/classes.json.

A class keeps its pipeline and its defaults in code. This script lets each one load a tiny folder whose stages are
markers, under each combination of its options, and notes what took their place. Run it when transformers changes:

    python scripts/generate_tokenizer_classes.py
"""

import base64
import inspect
import itertools
import json
import struct
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

import tokenizers
import transformers
from transformers.convert_slow_tokenizer import SLOW_TO_FAST_CONVERTERS, SpmConverter
from transformers.models.auto import tokenization_auto as auto

Json = dict[str, Any]

TARGET = Path(__file__).parent.parent / "plugins" / "lexigraft_formats" / "pretrained" / "classes.json"
ROLES = ("bos", "eos", "unk", "sep", "pad", "cls", "mask")
OPTIONS = (
    *("add_prefix_space", "legacy", "do_lower_case", "keep_accents", "strip_accents", "tokenize_chinese_chars"),
    *("clean_text", "split_by_punct", "remove_space", "legacy_behaviour", "predict_timestamps"),
)
FLAGS = ("lstrip", "rstrip", "single_word", "normalized")
GENERIC = ("TokenizersBackend", "PreTrainedTokenizerFast", "PythonBackend", "MistralCommonBackend")
STAGES = {"normalizer": "normalizers", "pre_tokenizer": "pretokenizers", "decoder": "decoders"}
NAMED_IN_CODE = ("[CLS]", "[SEP]", "</s>", ".", "<|startoftranscript|>", "<|notimestamps|>", "__eng__", "__fra__")
UNKNOWN_ID, FIRST, SECOND = 7, 10**6, 10**6 + 1
RULES = {"type": "Precompiled", "precompiled_charsmap": base64.b64encode(struct.pack("<I1025x", 1024)).decode()}
MARKERS: Json = {
    "normalizer": {"type": "Nmt"},
    "pre_tokenizer": {"type": "CharDelimiterSplit", "delimiter": "§"},
    "decoder": {"type": "BPEDecoder", "suffix": "§"},
    "post_processor": {"type": "BertProcessing", "cls": ["§", 5], "sep": ["§", 5]},
}


def parameters(cls: Any) -> Json:
    """The arguments of a class and of its bases, with their defaults."""
    signatures = [inspect.signature(vars(base)["__init__"]) for base in cls.__mro__[::-1] if "__init__" in vars(base)]
    return {name: parameter.default for signature in signatures for name, parameter in signature.parameters.items()}


def load(cls: Any, config: Json, rules: bool = False, framed: bool = True, **arguments: object) -> Any:
    """Let a class load a folder whose vocabulary has the tokens for its roles."""
    given = parameters(cls) | config
    roles = {role: token for role in ROLES if isinstance(token := given.get(f"{role}_token"), str)}
    unknown = roles.get("unk", "<unk>")
    tokens = list(dict.fromkeys([*"abcde§g", unknown, *roles.values(), *NAMED_IN_CODE]))
    vocab = {token: at for at, token in enumerate(tokens)}
    models: dict[str, Json] = {
        "BPE": {"vocab": vocab, "merges": []},
        "Unigram": {"vocab": [(token, 0.0) for token in tokens], "unk_id": UNKNOWN_ID},
        "WordPiece": {"vocab": vocab, "unk_token": unknown, "continuing_subword_prefix": "##"},
    }
    kind = getattr(cls.model, "__name__", "Unigram" if "Unigram" in inspect.getsource(cls) else "BPE")
    document = {"version": "1.0", "added_tokens": [], **MARKERS}
    document["model"] = {"type": kind, "max_input_chars_per_word": 100, **models[kind]}
    if not framed:
        document["post_processor"] = None
    if "tags_dict" in given:
        arguments["tags_dict"] = {}
    if rules:
        document["normalizer"] = {"type": "Sequence", "normalizers": [RULES, MARKERS["normalizer"]]}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "tokenizer.json").write_text(json.dumps(document))
        Path(folder, "tokenizer_config.json").write_text(json.dumps(config))
        return cls.from_pretrained(folder, **arguments)


def leaves(component: Json | None, key: str) -> list[Json]:
    if component is None:
        return []
    if component["type"] == "Sequence":
        return [leaf for member in component[key] for leaf in leaves(member, key)]
    return [{"type": "Precompiled"} if component == RULES else component]


def languages(tokenizer: Any) -> dict[str, str]:
    return {key: code.strip("_") for key in ("src_lang", "tgt_lang") if (code := getattr(tokenizer, key, None))}


def templates(tokenizer: Any) -> list[str] | None:
    """The templates for one text and for a pair, written as in "cls A sep B:1 sep:1"; None for the file's own."""
    if languages(tokenizer):
        tokenizer("a")  # switches to the template for the source language
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({"A": FIRST, "B": SECOND}, "A"))
    words.post_processor = tokenizer.backend_tokenizer.post_processor

    def name(token: str, token_id: int) -> str:
        if token_id in (FIRST, SECOND):
            return token
        if token_id < UNKNOWN_ID:  # the class has the id in its code
            return f"#{token_id}"
        token = str(tokenizer.backend_tokenizer.id_to_token(token_id))
        for key, language in languages(tokenizer).items():
            if language in token:
                return "=" + token.replace(language, f"{{{key}}}")
        return token[1:-1] if token[0] == "§" else f"={token}"

    encodings = words.encode("A"), words.encode("A", "B")
    if "§" in encodings[0].tokens:
        return None
    rows = (zip(encoding.tokens, encoding.ids, encoding.type_ids, strict=True) for encoding in encodings)
    return [" ".join(name(token, at) + f":{kind}" * bool(kind) for token, at, kind in row) for row in rows]


def stages(cls: Any, choice: Json, **arguments: Any) -> Json:
    """The stages of a class under some options. One that it takes from the file is None."""
    config = {key: value for key, value in choice.items() if key != "rules" and value is not None}
    config |= {f"{role}_token": f"§{role}§" for role in ROLES}
    tokenizer = load(cls, config, bool(choice.get("rules")), **arguments)
    document = json.loads(tokenizer.backend_tokenizer.to_str())
    found = {stage: leaves(document[stage], key) for stage, key in STAGES.items()}
    own = {stage: None if MARKERS[stage] in steps else steps for stage, steps in found.items()}
    return own | {"template": templates(tokenizer)}


def variants(cls: Any) -> tuple[Json, Json]:
    """The options of a class with their defaults, and for each stage what it is under each choice of them."""
    plain, defaults = stages(cls, {}), {}
    concerned: dict[str, list[str]] = {stage: [] for stage in plain}
    takes_any = cls.__name__.startswith("Qwen")
    for option in ("rules", *(name for name in OPTIONS if name in parameters(cls) or takes_any)):
        results = {value: stages(cls, {option: value}) for value in (False, True)}
        for stage in plain:
            if results[False][stage] != results[True][stage]:
                concerned[stage].append(option)
                defaults[option] = next((value for value in results if results[value] == plain), None)
    table: Json = {}
    for stage, options in concerned.items():
        values = [dict.fromkeys([False, True, defaults[option]]) for option in options]
        choices = [dict(zip(options, row, strict=True)) for row in itertools.product(*values)]
        if plain[stage] is not None:
            table[stage] = [[choice, stages(cls, choice)[stage]] for choice in choices]
    return defaults, table


def forced_flags(cls: Any) -> Json:
    """Find the flags that a class sets on the token of a role, or on a listed one, whatever the folder says."""
    names = {**{role: f"§{role}§" for role in ROLES}, "listed": "<listed>"}
    config: Json = {f"{role}_token": names[role] for role in ROLES} | {"additional_special_tokens": ["<listed>"]}
    forced: dict[str, Json] = defaultdict(dict)
    for value in (False, True):
        entries = [{"content": name, "special": True, **dict.fromkeys(FLAGS, value)} for name in names.values()]
        tokenizer = load(cls, config | {"added_tokens_decoder": dict(enumerate(entries, 100))})
        added = {token.content: token for token in tokenizer.added_tokens_decoder.values()}
        for (role, name), flag in itertools.product(names.items(), FLAGS):
            if getattr(added[name], flag) != value:
                forced[role][flag] = not value
    return forced


def describe(cls: Any) -> Json:
    tokenizer = load(cls, {})
    roles = {role: token for role in ROLES if (token := getattr(tokenizer, f"{role}_token"))}
    added = {token.content: token for _, token in sorted(tokenizer.added_tokens_decoder.items())}
    listed = load(cls, {"additional_special_tokens": ["<listed>"]}).get_vocab()
    options, table = variants(cls)
    model = json.loads(tokenizer.backend_tokenizer.to_str())["model"]
    converter = SLOW_TO_FAST_CONVERTERS.get(cls.__name__, SpmConverter)
    conversion = inspect.getattr_static(converter, "convert_from_spm", None)
    facts = {
        "roles": roles,
        "flags": {
            role: flags
            for role, token in roles.items()
            if (flags := [flag for flag in FLAGS if getattr(added.get(token), flag, 0)])
        },
        "forced_flags": forced_flags(cls),
        "tokens": [token for token in added if token not in roles.values() and "<extra_id_" not in token],
        "settings": {"model_input_names": tokenizer.model_input_names}
        | ({"padding_side": "left"} if tokenizer.padding_side == "left" else {}),
        "languages": languages(tokenizer),
        "extra_ids": sum("<extra_id_" in token for token in added),
        "renumbers": hasattr(cls, "convert_from_spm_model")
        or conversion not in (None, vars(SpmConverter).get("convert_from_spm")),
        "frames": (stages(cls, {}, add_bos_token=False, add_eos_token=True)["template"] or [""])[0] == "A eos"
        and (stages(cls, {}, add_bos_token=True, add_eos_token=False)["template"] or [""])[0] == "bos A",
        "options": options,
        "stages": table,
    }
    if "template" not in table and (own := stages(cls, {}, framed=False)["template"]) and own[0] != "A":
        facts["fallback_template"] = own
    facts["always_adds_tokens"] = bool(facts["tokens"]) and all(token in listed for token in facts["tokens"])
    if "pre_tokenizer" in table:
        facts["model"] = {key: value for key, value in model.items() if key not in ("vocab", "merges")}
        if model.get("unk_id") == UNKNOWN_ID:
            facts["model"]["unk_id"] = None
    return {key: value for key, value in facts.items() if value}


def main() -> None:
    transformers.logging.set_verbosity_error()
    types = defaultdict(list)
    for model_type, name in sorted(auto.TOKENIZER_MAPPING_NAMES.items()):
        if name:
            types["PreTrainedTokenizerFast" if name in GENERIC else name.removesuffix("Fast")].append(model_type)
    names = {*types, *(name for name in dir(transformers) if name.endswith("Tokenizer"))}
    classes: Json = {}
    for name in sorted(names - {*GENERIC, "AutoTokenizer", "PreTrainedTokenizer"}):
        cls = auto.tokenizer_class_from_name(name)
        if cls is None or cls is transformers.TokenizersBackend:
            continue
        classes[name] = {"known": False}
        if cls.__name__ != name:
            classes[name] = {"like": cls.__name__}
        elif issubclass(cls, transformers.TokenizersBackend) and "_convert_token_to_id" not in vars(cls):
            try:
                classes[name] = describe(cls)
            except Exception as error:
                print(f"{name} does not load from a tokenizer.json alone: {error!r:.150}")
    sections = {
        "version": json.dumps(transformers.__version__),
        "forced": json.dumps(" ".join(sorted(auto.MODELS_WITH_INCORRECT_HUB_TOKENIZER_CLASS))),
        "model_types": rows({name: " ".join(members) for name, members in sorted(types.items())}),
        "classes": rows(classes),
    }
    TARGET.write_text("{\n" + ",\n".join(f'"{key}": {text}' for key, text in sections.items()) + "\n}\n", "utf-8")


def rows(table: Json) -> str:
    """Write a JSON object with one entry to a line, which keeps its history readable."""
    lines = (f'"{key}": {json.dumps(value, ensure_ascii=False, separators=(",", ":"))}' for key, value in table.items())
    return "{\n" + ",\n".join(lines) + "\n}"


if __name__ == "__main__":
    main()
