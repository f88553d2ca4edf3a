"""Which module defines each component, so that a file imports only those that it uses."""

from collections.abc import Iterable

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


def offers(package: str, names: Iterable[str]) -> dict[str, str]:
    """Where the registry finds each component: in its public package, which imports it on first use."""
    return {name: f"lexigraft_text.{package}:{name}" for name in names}
