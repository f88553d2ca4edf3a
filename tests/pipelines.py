"""A Hypothesis strategy for whole tokenizer.json documents."""

import base64
from functools import cache

from hypothesis import strategies as st
from tokenizers.pre_tokenizers import ByteLevel

flag = st.booleans()
CL100K = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
BEHAVIORS = st.sampled_from(["Removed", "Isolated", "MergedWithPrevious", "MergedWithNext", "Contiguous"])
PATTERNS = st.sampled_from(
    [{"String": text} for text in (" ", "ab", "▁", "é")]
    + [{"Regex": regex} for regex in (r"\s+", r" {2,}", r"[0-9]+", r"\p{Lu}", r"\w+|[^\w\s]+", CL100K)]
)
SCHEMES = st.sampled_from(["always", "first", "never"])
MERGES = [
    ("a", "b"),
    ("t", "h"),
    ("th", "e"),
    ("▁", "a"),
    ("Ġ", "a"),
    ("▁", "the"),
    ("ab", "ab"),
    ("▁", "▁"),
    ("1", "2"),
]
CHARACTERS = sorted({*ByteLevel.alphabet(), *"▁я中 \n"} - {"z", "ß"})
BYTES = [f"<0x{byte:02X}>" for byte in range(256)]


def component(name, **options):
    return st.fixed_dictionaries({"type": st.just(name), **options})


def sequence(key, parts):
    return parts | component("Sequence", **{key: st.lists(parts, max_size=3)})


@cache
def charsmap():
    """SentencePiece's own nmt_nfkc table."""
    import sentencepiece
    from sentencepiece.sentencepiece_model_pb2 import NormalizerSpec

    spec = NormalizerSpec.FromString(
        sentencepiece.SentencePieceNormalizer(rule_name="nmt_nfkc").serialized_normalizer_spec()
    )
    return base64.b64encode(spec.precompiled_charsmap).decode()


normalizers = sequence(
    "normalizers",
    st.one_of(
        *map(component, ["NFC", "NFD", "NFKC", "NFKD", "Lowercase", "StripAccents", "Nmt", "ByteLevel"]),
        component("Strip", strip_left=flag, strip_right=flag),
        component("Replace", pattern=PATTERNS, content=st.sampled_from(["", " ", "▁", "[N]"])),
        component("Prepend", prepend=st.sampled_from(["▁", "a "])),
        component(
            "BertNormalizer", clean_text=flag, handle_chinese_chars=flag, strip_accents=st.none() | flag, lowercase=flag
        ),
        component("Precompiled", precompiled_charsmap=st.builds(charsmap)),
    ),
)
byte_level = component("ByteLevel", add_prefix_space=flag, trim_offsets=flag, use_regex=flag)
metaspace = component("Metaspace", replacement=st.sampled_from("▁_"), prepend_scheme=SCHEMES, split=flag)
pre_tokenizers = sequence(
    "pretokenizers",
    st.one_of(
        byte_level,
        metaspace,
        *map(component, ["Whitespace", "WhitespaceSplit", "BertPreTokenizer", "UnicodeScripts"]),
        component("Split", pattern=PATTERNS, behavior=BEHAVIORS, invert=flag),
        component("Punctuation", behavior=BEHAVIORS),
        component("Digits", individual_digits=flag),
        component("CharDelimiterSplit", delimiter=st.sampled_from(" aé")),
        component("FixedLength", length=st.integers(1, 4)),
    ),
)
decoders = sequence(
    "decoders",
    st.one_of(
        byte_level,
        metaspace,
        *map(component, ["ByteFallback", "Fuse"]),
        component("WordPiece", prefix=st.just("##"), cleanup=flag),
        component("BPEDecoder", suffix=st.just("</w>")),
        component("CTC", pad_token=st.just("a"), word_delimiter_token=st.just("_"), cleanup=flag),
        component("Strip", content=st.just(" "), start=st.integers(0, 2), stop=st.just(0)),
        component("Replace", pattern=PATTERNS, content=st.just(" ")),
    ),
)


def template(*pieces):
    return [{"Sequence" if name in "AB" else "SpecialToken": {"id": name, "type_id": kind}} for name, kind in pieces]


layouts = st.one_of(
    component("BertProcessing", sep=st.just(["</s>", 2]), cls=st.just(["<s>", 1])),
    component(
        "RobertaProcessing", sep=st.just(["</s>", 2]), cls=st.just(["<s>", 1]), trim_offsets=flag, add_prefix_space=flag
    ),
    component(
        "TemplateProcessing",
        single=st.sampled_from([template(("<s>", 0), ("A", 1)), template(("A", 0), ("<s>", 2), ("A", 0))]),
        pair=st.sampled_from([template(("A", 0), ("<s>", 0), ("B", 1)), template(("B", 0), ("A", 3), ("<s>", 1))]),
        special_tokens=st.just({"<s>": {"id": "<s>", "ids": [1, 2], "tokens": ["<s>", "</s>"]}}),
    ),
)
post_processors = byte_level | layouts | component("Sequence", processors=st.tuples(byte_level, layouts).map(list))


def numbered(tokens):
    return {token: number for number, token in enumerate(dict.fromkeys(["<unk>", "<s>", "</s>", *tokens]))}


@st.composite
def bpe(draw):
    prefix, suffix = draw(st.sampled_from([("", ""), ("", ""), ("##", ""), ("", "</w>")]))
    merges = [[left, prefix + right] for left, right in draw(st.permutations(MERGES))]
    made = [token for left, right in MERGES for token in (left + right, prefix + left + right)]
    fallback = draw(flag)
    alphabet = [form for char in CHARACTERS for form in (char, prefix + char, char + suffix)]
    return {
        "type": "BPE",
        "vocab": numbered([*alphabet, *made, "abc", *(BYTES if fallback else ())]),
        "merges": merges,
        "unk_token": draw(st.sampled_from(["<unk>", None])),
        "continuing_subword_prefix": prefix or None,
        "end_of_word_suffix": suffix or None,
        "fuse_unk": draw(flag),
        "byte_fallback": fallback,
        "ignore_merges": draw(flag),
    }


PIECES = [*CHARACTERS, *map("".join, MERGES)]
models = st.one_of(
    bpe(),
    component(
        "WordPiece",
        vocab=st.just(numbered([*PIECES, *("##" + piece for piece in PIECES)])),
        unk_token=st.just("<unk>"),
        continuing_subword_prefix=st.just("##"),
        max_input_chars_per_word=st.sampled_from([4, 100]),
    ),
    component("WordLevel", vocab=st.just(numbered(PIECES)), unk_token=st.just("<unk>")),
    component(
        "Unigram",
        vocab=st.just([[token, -1 - number % 7 / 4] for token, number in numbered([*PIECES, *BYTES]).items()]),
        unk_id=st.just(0),
        byte_fallback=flag,
    ),
)
# No two of these normalize to one text, where the reference's choice is left to chance, and none to nothing.
added_tokens = st.lists(
    st.fixed_dictionaries(
        {
            "id": st.just(0),
            "content": st.sampled_from(["<s>", "the", "the the", "'s", "s.", "中文", "##", "a-"]),
            **dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized", "special"], flag),
        }
    ),
    max_size=4,
    unique_by=lambda token: token["content"],
)


def pipelines():
    return st.fixed_dictionaries(
        {
            "version": st.just("1.0"),
            "added_tokens": added_tokens,
            "normalizer": st.none() | normalizers,
            "pre_tokenizer": st.none() | pre_tokenizers,
            "post_processor": st.none() | post_processors,
            "decoder": st.none() | decoders,
            "model": models,
        }
    )
