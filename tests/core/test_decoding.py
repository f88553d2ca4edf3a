"""From ids to text: the forms that ids take, bad ids, added tokens, streams, and the native table."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import attrs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from effort import rounds
from lexigraft import AddedToken, InvalidValueError, Tokenizer
from lexigraft.engine.decoding.decoding import Decoding
from lexigraft.plugin import LiteralToken, Vocab, native_module
from lexigraft_text import decoders, normalizers
from lexigraft_text.normalizers.byte_level import ALPHABET
from lexigraft_text.word_level import WordLevel
from support import TOKENIZERS, corpus, pure, reference, shared_tokenizer

WORDS = WordLevel({"zero": 0, "one": 1, "two": 2, "a-token-of-many-bytes": 4})
BYTES = WordLevel({char: byte for byte, char in enumerate(ALPHABET)})
BYTE_TOKENS = WordLevel({f"<0x{byte:02X}>": byte for byte in range(256)})
needs_native = pytest.mark.skipif(not native_module("lexigraft.engine.decoding"), reason="needs the native path")


@pytest.fixture(params=["native", "python"])
def path(request):
    if request.param == "native":
        yield
    else:
        with pure():
            yield


@pytest.fixture
def tok(path):
    return Tokenizer(WORDS).with_tokens([AddedToken("<end>", special=True, id=5)])


def streamed(tok, ids, **options):
    stream = tok.decode_stream(**options)
    return [*map(stream.step, ids), stream.flush()]


def test_without_a_decoder_tokens_are_joined_by_spaces(tok):
    assert tok.decode_batch([[1, 4, 2], [0], []]) == ["one a-token-of-many-bytes two", "zero", ""]


def test_special_tokens_are_skipped_only_when_asked(tok):
    ids = [5, 1, 5, 2, 5]
    for _ in range(2):
        assert tok.decode(ids) == "one two"
        assert tok.decode(ids, skip_special_tokens=False) == "<end> one <end> two <end>"
    assert tok.decode([5, 5]) == ""


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", ">i4", object])
def test_ids_may_be_an_array_of_any_integer_type(tok, dtype):
    ids = np.array([[1, 0], [2, 1], [0, 2]], dtype)
    assert tok.decode(ids[:, 0]) == tok.decode(list(ids[:, 0])) == "one two zero"
    assert tok.decode_batch(ids) == ["one zero", "two one", "zero two"]


def test_ids_may_be_any_iterable(tok):
    for ids in [(1, 2), range(1, 3), iter([1, 2]), memoryview(b"\1\2")]:
        assert tok.decode(ids) == "one two"
    assert tok.decode_batch(iter([iter([1]), (2,)])) == ["one", "two"]


@pytest.mark.slow
def test_ids_may_be_tensors(tok):
    torch = pytest.importorskip("torch")
    ids = torch.tensor([[1, 2], [0, 1]], dtype=torch.int32)
    assert tok.decode_batch(ids) == ["one two", "zero one"]
    assert tok.decode(list(ids[0])) == "".join(streamed(tok, ids[0])) == "one two"
    for wrong in (ids[0].bfloat16(), ids[0].bool(), ids):
        with pytest.raises(InvalidValueError, match="position 0 of ids is not an integer"):
            tok.decode(wrong)


@pytest.mark.parametrize("bad", [3, 6, -1, -100, 2**30, 2**32 + 1, 2**62, 2**64 + 1])
@pytest.mark.parametrize("position", range(3))
def test_an_unknown_id_is_named_or_else_dropped(tok, bad, position):
    ids = [1, 2]
    ids.insert(position, bad)
    with pytest.raises(InvalidValueError, match=f"id {bad} at position {position} of ids .*skip_unknown_ids"):
        tok.decode(ids)
    with pytest.raises(InvalidValueError, match=f"id {bad} at position {position} of row 1 "):
        tok.decode_batch([[0], np.array(ids, object if bad >= 2**63 else "i8")])
    assert tok.decode(ids, skip_unknown_ids=True) == "one two"
    assert "".join(streamed(tok, ids, skip_unknown_ids=True)) == "one two"


def test_a_huge_id_is_shown_as_it_is_or_by_its_size(tok):
    with pytest.raises(InvalidValueError, match=f"id {2**64 - 1} at"):
        tok.decode(np.array([2**64 - 1], "u8"))
    with pytest.raises(InvalidValueError, match="id of 100001 bits"):
        tok.decode([1 << 100_000])


@pytest.mark.parametrize("bad", [1.0, "1", None, True, [1], np.float32(1), np.True_])
def test_what_is_not_an_integer_is_never_skipped(tok, bad):
    with pytest.raises(InvalidValueError, match="at position 1 of ids is not an integer id"):
        tok.decode([1, bad, 2], skip_unknown_ids=True)


@pytest.mark.parametrize("bad", [1, None, "one", {1, 2}, {"input_ids": [1]}, np.array(1)])
def test_what_is_not_a_sequence_is_refused(tok, bad):
    with pytest.raises(InvalidValueError, match="ids must be a sequence"):
        tok.decode(bad)
    with pytest.raises(InvalidValueError, match="rows must be a sequence"):
        tok.decode_batch(bad)


def test_an_error_in_the_callers_iterator_comes_through(tok):
    with pytest.raises(ZeroDivisionError):
        tok.decode(1 // number for number in [1, 0])


def test_a_stream_survives_a_bad_id_and_starts_anew_after_a_flush(tok):
    stream = tok.decode_stream()
    assert stream.step(1) == "one"
    with pytest.raises(InvalidValueError, match="id 3 at position 1 of the stream"):
        stream.step(3)
    assert [stream.step(2), stream.flush(), stream.flush(), stream.step(0)] == [" two", "", "", "zero"]


@pytest.mark.parametrize(("model", "decoder"), [(BYTES, decoders.ByteLevel()), (BYTE_TOKENS, decoders.ByteFallback())])
def test_a_stream_gives_up_on_a_bad_byte_at_the_next_one(model, decoder):
    pieces = streamed(Tokenizer(model, decoder=decoder), [0xE2] * 50_000)
    assert pieces == ["", *["\ufffd"] * 50_000]


# Bytes that start, continue or spoil characters, at the edges of each range of UTF-8.
EDGES = [0x00, 0x7F, 0x80, 0x8F, 0x90, 0x9F, 0xA0, 0xBF, 0xC0, 0xC1, 0xC2, 0xC3, 0xC4, 0xDF]
EDGES += [0xE0, 0xE1, 0xED, 0xEF, 0xF0, 0xF1, 0xF4, 0xF5, 0xFF]


@pytest.mark.kernel
def test_every_kind_of_byte_sequence_reads_as_python_reads_it():
    samples = [b"a" * (at % 19) + bytes(four) for at, four in enumerate(itertools.product(EDGES, repeat=4))]
    assert Tokenizer(BYTES, decoder=decoders.ByteLevel()).decode_batch(samples) == [
        sample.decode(errors="replace") for sample in samples
    ]


@pytest.mark.kernel
@settings(max_examples=rounds(300))
@given(st.lists(st.sampled_from(["a", "plain ASCII text, ", "é", "ÿ", "Ā", "я", "中", "\uffff", "😀"]), max_size=60))
def test_strings_of_every_width_are_built_right(parts):
    text = "".join(parts)
    decoded = Tokenizer(BYTES, decoder=decoders.ByteLevel()).decode(text.encode())
    assert (decoded, decoded.isascii()) == (text, text.isascii())


@pytest.mark.kernel
def test_threads_share_one_table():
    tok = Tokenizer(BYTES, decoder=decoders.ByteLevel()).with_tokens([f"<{number}>" for number in range(500)])
    start = threading.Barrier(8)

    def decode(number):
        start.wait()
        return tok.decode([*range(256, 756), *f"{number}é".encode() * 400_000])

    with ThreadPoolExecutor(8) as pool:
        texts = list(pool.map(decode, range(8)))
    assert texts == ["".join(f"<{n}>" for n in range(500)) + f"{number}é" * 400_000 for number in range(8)]


@attrs.frozen
class Builder:
    """A model that builds "Ã" and records what it is asked."""

    asked: list = attrs.Factory(list)

    def builds(self, token):
        self.asked.append(token)
        return token == "Ã"


def test_an_added_token_is_literal_unless_the_model_builds_it(path):
    model, vocab = Builder(), Vocab({"Ã": 0, "©": 1, "Ġø": 2, "plain": 3})
    added = {0: AddedToken("Ã"), 2: AddedToken("Ġø"), 3: AddedToken("plain"), 4: AddedToken("č")}
    decoding = Decoding(model, vocab, added, {}, decoders.ByteLevel())
    assert decoding.decode([0, 1, 2, 3, 4] * 2, True, False) == "éĠøplainč" * 2
    assert model.asked == ["Ã", "Ġø"]


def test_an_added_token_decodes_to_its_normalized_form_and_is_still_skipped(path):
    added = {0: AddedToken("Big"), 1: AddedToken("<S>", special=True)}
    decoding = Decoding(WORDS, Vocab(), added, {0: "big", 1: "<s>"}, None)
    assert [decoding.decode([0, 1], skip, False) for skip in (False, True)] == ["big <s>", "big"]


def test_an_added_token_that_the_normalizer_spells_in_bytes_round_trips(path):
    normalizer = normalizers.Sequence([normalizers.Lowercase(), normalizers.ByteLevel()])
    tok = Tokenizer(BYTES, normalizer, decoder=decoders.ByteLevel()).with_tokens(["a é", "Čaj"])
    assert tok.encode("a éČaj").ids == [256, 257]
    assert tok.decode([256, 257]) == "a éČaj"


def test_decoders_that_multiply_the_text_are_stopped(path):
    tok = Tokenizer(WORDS, decoder=decoders.Sequence([decoders.Replace("o", "oooo")] * 30))
    for decode in (tok.decode, lambda ids: streamed(tok, ids)):
        with pytest.raises(InvalidValueError, match=r"Replace makes .* 64 times as long"):
            decode([1, 2])


@attrs.frozen
class Brackets:
    def decode(self, tokens):
        return [f"[{token}]" if isinstance(token, LiteralToken) else token.upper() for token in tokens]


@attrs.frozen
class Commas:
    def decode(self, tokens):
        return [", ".join(tokens)]


@attrs.frozen
class Backwards:
    def decode(self, tokens):
        return tokens[::-1]


@attrs.frozen
class PlainBytes:
    def decode(self, tokens):
        return decoders.ByteLevel().decode(tokens)


def test_a_decoder_with_only_decode_streams_too():
    tok = Tokenizer(WORDS, decoder=decoders.Sequence([Brackets(), Commas()])).with_tokens([AddedToken("x", id=5)])
    assert tok.decode([1, 5, 2]) == "ONE, [x], TWO"
    assert "".join(streamed(tok, [1, 5, 2] * 9)) == ", ".join(["ONE, [x], TWO"] * 9)
    assert streamed(tok.replace(decoder=Commas()), [1, 2]) == ["one", ", two", ""]
    assert streamed(Tokenizer(BYTES, decoder=PlainBytes()), "a€".encode()) == ["a", "", "", "€", ""]
    assert "".join(streamed(Tokenizer(BYTES, decoder=PlainBytes()), [0xFF] * 20_000)) == "\ufffd" * 20_000


def test_a_stream_refuses_a_decoder_that_takes_text_back():
    with pytest.raises(InvalidValueError, match="Backwards changed text"):
        streamed(Tokenizer(WORDS, decoder=Backwards()), [1, 2])


@needs_native
@pytest.mark.parametrize(
    ("steps", "native"),
    [
        ([decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1)], True),
        ([decoders.ByteFallback(), decoders.Metaspace()], False),
        ([decoders.Fuse(), Commas()], False),
    ],
)
def test_explain_tells_whether_the_chain_is_native(steps, native):
    decoding = Decoding(WORDS, WORDS.vocab, {}, {}, decoders.Sequence(steps))
    assert decoding.explain() == [(type(step).__name__, native) for step in steps]


@pytest.mark.shared
class TestRealTokenizers:
    @pytest.mark.parametrize("name", TOKENIZERS)
    def test_text_equals_the_references(self, name):
        ours, theirs = shared_tokenizer(name), reference(name)
        rows = [row.ids for row in theirs.encode_batch_fast([text[:1500] for text in corpus("multilingual")[::150]])]
        for skip in (True, False):
            expected = theirs.decode_batch(rows, skip_special_tokens=skip)
            assert ours.decode_batch(rows, skip) == expected
            assert ["".join(streamed(ours, row, skip_special_tokens=skip)) for row in rows] == expected

    def test_an_added_token_is_literal_text(self):
        tok = shared_tokenizer("gpt2").with_tokens(["smørbrød", "čaj"])
        for copy in (tok, Tokenizer.from_str(tok.to_str())):
            ids = copy.encode("smørbrød čaj").ids
            assert copy.decode(ids) == "".join(streamed(copy, ids)) == "smørbrød čaj"

    def test_a_bad_byte_spoils_only_itself(self):
        tok, ids = shared_tokenizer("mistral"), [3614, 13, 229, 576]
        assert tok.decode(ids) == "ok\n\ufffd go"
        assert streamed(tok, ids) == ["ok", "\n", "", "\ufffd go", ""]

    def test_a_stream_ends_where_decode_does(self):
        tok = shared_tokenizer("gpt2")
        assert streamed(tok, [482, 20543]) == ["ok", " \ufffd", ""]
        assert streamed(tok, [482, 564]) == ["ok", " ", "\ufffd"]
        assert tok.decode([482, 20543]) == tok.decode([482, 564]) == "ok \ufffd"

    def test_an_unknown_id_is_not_dropped(self):
        with pytest.raises(InvalidValueError, match="999999"):
            shared_tokenizer("gpt2").decode([15496, 999999])
        assert shared_tokenizer("gpt2").decode([15496, 999999], skip_unknown_ids=True) == "Hello"
