"""Which components each module defines, so that a file imports only those that it uses."""

from collections.abc import Mapping

NORMALIZERS = {
    "bert": ["BertNormalizer"],
    "characters": ["Lowercase", "Nmt", "StripAccents"],
    "forms": ["NFC", "NFD", "NFKC", "NFKD"],
    "ends": ["Prepend", "Strip"],
    "byte_level": ["ByteLevel"],
    "precompiled": ["Precompiled"],
    "replace": ["Replace"],
    "sequence": ["Sequence"],
}

PRE_TOKENIZERS = {
    "whitespace": ["BertPreTokenizer", "Whitespace", "WhitespaceSplit"],
    "byte_level": ["ByteLevel"],
    "delimiters": ["CharDelimiterSplit", "Digits", "Punctuation"],
    "fixed_length": ["FixedLength"],
    "metaspace": ["Metaspace"],
    "sequence": ["Sequence"],
    "split": ["Split"],
    "unicode_scripts": ["UnicodeScripts"],
}

POST_PROCESSORS = {
    "bert": ["BertProcessing", "RobertaProcessing"],
    "byte_level": ["ByteLevel"],
    "sequence": ["Sequence"],
    "template": ["TemplateProcessing"],
}

DECODERS = {
    "bpe": ["BPEDecoder"],
    "byte_fallback": ["ByteFallback"],
    "byte_level": ["ByteLevel"],
    "ctc": ["CTC"],
    "fuse": ["Fuse"],
    "metaspace": ["Metaspace"],
    "replace": ["Replace"],
    "sequence": ["Sequence"],
    "strip": ["Strip"],
    "wordpiece": ["WordPiece"],
}

# Old files may give a component no `type`. It is taken to be the first one here whose keys are all present.
UNTYPED: dict[str, dict[str, set[str]]] = {
    "normalizer": {
        "BertNormalizer": {"clean_text", "handle_chinese_chars", "lowercase"},
        "Strip": {"strip_left", "strip_right"},
        "Sequence": {"normalizers"},
        "Precompiled": {"precompiled_charsmap"},
        "Replace": {"pattern", "content"},
        "Prepend": {"prepend"},
    },
    "model": {"WordLevel": {"vocab", "unk_token"}},
    "post_processor": {
        "RobertaProcessing": {"sep", "cls", "trim_offsets", "add_prefix_space"},
        "BertProcessing": {"sep", "cls"},
        "TemplateProcessing": {"single", "pair", "special_tokens"},
    },
    "decoder": {
        "BPEDecoder": {"suffix"},
        "WordPiece": {"prefix", "cleanup"},
        "CTC": {"pad_token", "word_delimiter_token", "cleanup"},
        "Replace": {"pattern", "content"},
        "Strip": {"content", "start", "stop"},
    },
}


def offers(package: str, modules: Mapping[str, list[str]]) -> dict[str, str]:
    """Where the registry finds each component."""
    return {name: f"lexigraft_text.{package}.{module}:{name}" for module in modules for name in modules[module]}
