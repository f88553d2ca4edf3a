"""The standard decoders: equal to the reference, to their kernels, and to their streams."""

import json
import pickle

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from effort import rounds
from lexigraft import AddedToken, FileError, InvalidValueError, Tokenizer
from lexigraft.engine.decoding.decoding import Decoding
from lexigraft.plugin import LiteralToken, Vocab
from lexigraft_text.decoders import (
    CTC,
    BPEDecoder,
    ByteFallback,
    ByteLevel,
    Fuse,
    Metaspace,
    Replace,
    Sequence,
    Strip,
    WordPiece,
)
from lexigraft_text.patterns import Regex
from lexigraft_text.word_level import WordLevel
from support import pure, reference

PARTS = [*"aab  ▁▁|.,'ĠÃ©âĤ¬ðŁé中😀", "##", "</w>", "<pad>", "n't", "'s", " do not", " ' ", "<0x41>", "<0x", "C3>"]
BYTES = [f"<0x{byte}>" for byte in ["20", "61", "C3", "a9", "E2", "82", "AC", "F0", "9F", "ED", "FF", "ZZ"]]
tokens = st.lists(st.lists(st.sampled_from(PARTS), max_size=5).map("".join) | st.sampled_from(BYTES), max_size=10)
marks = st.sampled_from(["##", "</w>", "a", "aa", "aba", " ", "▁", "|", "é", ""])
characters = st.sampled_from(" a▁")
steps = st.one_of(
    st.builds(BPEDecoder, marks),
    st.just(ByteFallback()),
    st.just(ByteLevel()),
    st.builds(CTC, st.just("<pad>") | marks, marks, st.booleans()),
    st.just(Fuse()),
    st.builds(Metaspace, characters, st.sampled_from(["always", "first", "never"])),
    st.builds(Replace, marks, marks),
    st.builds(Replace, st.sampled_from([Regex("a*"), Regex(r"\s+"), Regex(r"\Aa|b\z")]), marks),
    st.builds(Strip, characters, st.integers(0, 3), st.integers(0, 3)),
    st.builds(WordPiece, marks, st.booleans()),
)
chains = st.lists(steps, max_size=4).map(Sequence)


def decoding_of(decoder, texts, added):
    """Id i is the i-th text. The ids in `added` are added tokens, and the odd ones among those are special."""
    tokens = {at: AddedToken(texts[at], special=at % 2 == 1) for at in added if texts[at : at + 1] not in ([], [""])}
    return Decoding(WordLevel(), Vocab.from_rows(texts), tokens, {}, decoder)


def load(decoder):
    model = {"type": "WordLevel", "vocab": {}, "unk_token": "?"}
    return Tokenizer.from_str(json.dumps({"version": "1.0", "model": model, "decoder": decoder})).decoder


def differs_on_purpose(step, texts):
    """Whether the reference would panic, drop a space from inside the first token, or spoil good bytes."""
    match step:
        case BPEDecoder():
            return not texts
        case Strip():
            return step.stop and any(not text.strip(step.content) for text in texts)
        case Metaspace():
            return texts and step.replacement in texts[0][1:]
        case ByteFallback():
            pieces = step.decode(texts)
            return "\ufffd" in pieces and any(piece not in [*texts, "\ufffd"] for piece in pieces)
    return False


@settings(max_examples=rounds(600))
@given(chains, tokens)
def test_text_equals_the_references(decoder, texts):
    pieces = texts
    for step in decoder.decoders:
        assume(not differs_on_purpose(step, pieces))
        pieces = step.decode(pieces)
    assert "".join(decoder.decode(texts)) == reference(Tokenizer(WordLevel(), decoder=decoder)).decoder.decode(texts)


@pytest.mark.kernel
@settings(max_examples=rounds(1000))
@given(chains, tokens, st.sets(st.integers(0, 9), max_size=3), st.booleans())
def test_kernels_equal_python(decoder, texts, added, skip):
    rows = [list(range(len(texts))), list(range(len(texts)))[::-1] * 2]
    with pure():
        expected = decoding_of(decoder, texts, added).decode_batch(rows, skip, False)
    assert decoding_of(decoder, texts, added).decode_batch(rows, skip, False) == expected


@settings(max_examples=rounds(1500))
@given(chains, tokens, st.sets(st.integers(0, 9), max_size=3), st.booleans())
def test_a_stream_joins_to_the_whole_text(decoder, texts, added, skip):
    decoding, ids = decoding_of(decoder, texts, added), [at // 2 for at in range(len(texts))] + [*range(len(texts))]
    stream = decoding.stream(skip, False)
    assert "".join([*map(stream.step, ids), stream.flush()]) == decoding.decode(ids, skip, False)


@pytest.mark.parametrize(
    ("decoder", "texts", "pieces"),
    [
        (ByteLevel(), ["a", "Ã", "©Ġ", "Ã"], ["a", "", "é ", "", "\ufffd"]),
        (WordPiece(), ["ice", "te", "##a"], ["ice", " te", "a", ""]),
        (BPEDecoder(), ["ice</w>", "te", "a</w>"], ["ice", " te", "a", ""]),
        (Sequence([ByteFallback(), Metaspace()]), ["▁a", "<0xC3>", "<0xA9>", "▁b"], ["a", "", "é", " b", ""]),
        (Sequence([Fuse(), Replace("ab", "-")]), ["xa", "by", "a"], ["x", "-y", "", "a"]),
        (Sequence([Fuse(), Strip(" ", 1, 1)]), ["  a ", " b "], [" a", "  b", ""]),
        (CTC(), ["a", "a", "<pad>", "a", "|"], ["a", "", "", "a", " ", ""]),
    ],
)
def test_a_stream_holds_back_only_what_may_still_change(decoder, texts, pieces):
    stream = decoding_of(decoder, texts, ()).stream(True, False)
    assert [*map(stream.step, range(len(texts))), stream.flush()] == pieces


def test_metaspace_removes_only_what_was_prepended():
    assert "".join(Metaspace().decode(["▁ice▁tea", "▁now"])) == "ice tea now"
    assert "".join(Metaspace().decode(["▁▁a"])) == "".join(Metaspace(prepend_scheme="never").decode(["▁a"])) == " a"


def test_byte_fallback_keeps_the_good_bytes_of_a_run():
    assert "".join(ByteFallback().decode(["<0x0A>", "<0xE2>", "<0x82>", "<0xC3>", "<0xA9>"])) == "\n\ufffd\ufffdé"


def test_strip_takes_a_token_that_is_all_content():
    assert Strip(" ", left=1, right=2).decode(["", " ", "  ", "    "]) == ["", "", "", " "]


def test_a_literal_token_is_not_read_as_bytes_after_other_steps():
    before = [Replace("▁", " "), Metaspace(), Strip(), BPEDecoder(), CTC(), WordPiece()]
    assert Sequence([*before, ByteFallback()]).decode([LiteralToken("<0x41>")]) == ["<0x41>"]
    assert Sequence([*before, ByteFallback(), ByteLevel()]).decode([LiteralToken("čø")]) == ["čø"]


@settings(max_examples=rounds(50))
@given(chains)
def test_decoders_survive_saving_and_pickling(decoder):
    saved = Tokenizer(WordLevel(), decoder=decoder).to_str()
    assert Tokenizer.from_str(saved).decoder == pickle.loads(pickle.dumps(decoder)) == decoder


@pytest.mark.parametrize(
    ("fields", "decoder"),
    [
        ({"suffix": "x"}, BPEDecoder("x")),
        ({"prefix": "@", "cleanup": False}, WordPiece("@", False)),
        ({"pad_token": "_", "word_delimiter_token": "/", "cleanup": True}, CTC("_", "/")),
        ({"pattern": {"Regex": "a+"}, "content": "b"}, Replace(Regex("a+"), "b")),
        ({"content": "_", "start": 1, "stop": 2}, Strip("_", left=1, right=2)),
        ({"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}, ByteLevel(False)),
        ({"type": "Metaspace", "replacement": "_", "str_rep": "_", "add_prefix_space": True}, Metaspace("_")),
        ({"type": "Metaspace", "replacement": "_", "add_prefix_space": False}, Metaspace("_", "never")),
    ],
)
def test_old_and_untyped_spellings_load(fields, decoder):
    assert load(fields) == decoder


def test_a_bad_option_in_a_file_is_named_with_its_place():
    with pytest.raises(FileError, match=r"decoder.decoders\[0\].*start must be"):
        load({"type": "Sequence", "decoders": [{"type": "Strip", "content": " ", "start": -1, "stop": 0}]})


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (lambda: BPEDecoder(None), "suffix"),
        (lambda: ByteLevel(use_regex="no"), "use_regex"),
        (lambda: CTC(pad_token=0), "pad_token"),
        (lambda: Metaspace("__"), "replacement"),
        (lambda: Metaspace(prepend_scheme="alway"), "always"),
        (lambda: Replace(1, ""), "pattern"),
        (lambda: Replace("a", "\ud800"), "content"),
        (lambda: Sequence([Fuse]), "decoders"),
        (lambda: Strip(""), "content"),
        (lambda: Strip(start=1, left=2), "left"),
        (lambda: WordPiece(cleanup=1), "cleanup"),
    ],
)
def test_bad_options_are_refused_by_name(make, name):
    with pytest.raises(InvalidValueError, match=name):
        make()
