"""Untrained pipelines in well-known styles, for `Tokenizer.preset(name)`. The plugin of its model offers each."""

from lexigraft import AddedToken, Registry, Tokenizer
from lexigraft_text import decoders, normalizers, post_processors, pre_tokenizers
from lexigraft_text.patterns import Regex
from lexigraft_text.patterns.families import CL100K


def _with_special_tokens(tokenizer: Tokenizer, **roles: str) -> Tokenizer:
    """The tokenizer with a special token for each role, in their order, ahead of the model's."""
    tokens = [AddedToken(content, special=True) for content in dict.fromkeys(roles.values())]
    return tokenizer.with_tokens(tokens, place="front").with_roles(**roles)


def gpt2(registry: Registry) -> Tokenizer:
    """Byte-level BPE over GPT-2's words, with `<|endoftext|>`."""
    tokenizer = Tokenizer(
        registry.get("model", "BPE")(),
        pre_tokenizer=pre_tokenizers.ByteLevel(add_prefix_space=False),
        post_processor=post_processors.ByteLevel(trim_offsets=False),
        decoder=decoders.ByteLevel(),
        registry=registry,
    )
    return _with_special_tokens(tokenizer, bos="<|endoftext|>", eos="<|endoftext|>")


def llama3(registry: Registry) -> Tokenizer:
    """Byte-level BPE over cl100k's words, which keeps digits in threes. Each text starts with `<|begin_of_text|>`."""
    words = pre_tokenizers.Split(Regex(CL100K), "isolated")
    byte_map = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer = Tokenizer(
        registry.get("model", "BPE")(ignore_merges=True),
        pre_tokenizer=pre_tokenizers.Sequence([words, byte_map]),
        decoder=decoders.ByteLevel(),
        registry=registry,
    )
    bos = "<|begin_of_text|>"
    template = post_processors.TemplateProcessing(f"{bos} $A", f"{bos} $A {bos}:1 $B:1")
    return _with_special_tokens(tokenizer, bos=bos, eos="<|end_of_text|>").replace(post_processor=template)


def bert(registry: Registry) -> Tokenizer:
    """Uncased WordPiece, with `[CLS]` and `[SEP]` around the texts."""
    tokenizer = Tokenizer(
        registry.get("model", "WordPiece")(unk_token="[UNK]"),
        normalizer=normalizers.BertNormalizer(),
        pre_tokenizer=pre_tokenizers.BertPreTokenizer(),
        decoder=decoders.WordPiece(),
        registry=registry,
    )
    tokenizer = _with_special_tokens(tokenizer, pad="[PAD]", unk="[UNK]", cls="[CLS]", sep="[SEP]", mask="[MASK]")
    template = post_processors.TemplateProcessing("[CLS] $A [SEP]", "[CLS] $A [SEP] $B:1 [SEP]:1")
    return tokenizer.replace(post_processor=template)


def sentencepiece(registry: Registry) -> Tokenizer:
    """Unigram over NFKC text with `▁` for the space, and bytes for what it has not seen. Each text ends with `</s>`."""
    tokenizer = Tokenizer(
        registry.get("model", "Unigram")([("<unk>", 0.0)], unk_id=0, byte_fallback=True),
        normalizer=normalizers.NFKC(),
        pre_tokenizer=pre_tokenizers.Metaspace(),
        decoder=decoders.Sequence([decoders.ByteFallback(), decoders.Metaspace()]),
        registry=registry,
    )
    tokenizer = _with_special_tokens(tokenizer, unk="<unk>", bos="<s>", eos="</s>", pad="<pad>")
    return tokenizer.replace(post_processor=post_processors.TemplateProcessing("$A </s>", "$A </s> $B </s>"))
