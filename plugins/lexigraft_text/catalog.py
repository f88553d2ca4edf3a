"""Which module defines each component, so that a file imports only those that it uses."""

NORMALIZERS: dict[str, str] = {
    **dict.fromkeys(("BertNormalizer", "Bert"), "bert"),
    **dict.fromkeys(("Lowercase", "Nmt", "StripAccents"), "characters"),
    **dict.fromkeys(("NFC", "NFD", "NFKC", "NFKD"), "forms"),
    **dict.fromkeys(("Prepend", "Strip"), "ends"),
    "ByteLevel": "byte_level",
    "Precompiled": "precompiled",
    "Replace": "replace",
    "Sequence": "sequence",
}

PRE_TOKENIZERS: dict[str, str] = {
    "BertPreTokenizer": "whitespace",
    "ByteLevel": "byte_level",
    "CharDelimiterSplit": "delimiters",
    "Digits": "delimiters",
    "FixedLength": "fixed_length",
    "Metaspace": "metaspace",
    "Punctuation": "delimiters",
    "Sequence": "sequence",
    "Split": "split",
    "UnicodeScripts": "unicode_scripts",
    "Whitespace": "whitespace",
    "WhitespaceSplit": "whitespace",
}

POST_PROCESSORS: dict[str, str] = {
    "BertProcessing": "bert",
    "ByteLevel": "byte_level",
    "RobertaProcessing": "bert",
    "Sequence": "sequence",
    "TemplateProcessing": "template",
}

DECODERS: dict[str, str] = {
    "BPEDecoder": "bpe",
    "ByteFallback": "byte_fallback",
    "ByteLevel": "byte_level",
    "CTC": "ctc",
    "Fuse": "fuse",
    "Metaspace": "metaspace",
    "Replace": "replace",
    "Sequence": "sequence",
    "Strip": "strip",
    "WordPiece": "wordpiece",
}

# For old files with no `type`: the first component of a kind whose keys are all there.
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


def offers(package: str, modules: dict[str, str]) -> dict[str, str]:
    return {name: f"lexigraft_text.{package}.{module}:{name}" for name, module in modules.items()}
