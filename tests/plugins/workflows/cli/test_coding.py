import gzip
import json
from pathlib import Path

import numpy as np
import pytest

import lexigraft
from commands import ENGLISH, ESTONIAN, as_reference, command, succeed, write


def rows(result):
    return [json.loads(line) for line in result.out.splitlines()]


def ids_of(texts, path="base.json"):
    return [as_reference(path).encode(text).ids for text in texts]


def test_encode_prints_the_reference_ids_for_each_line_of_each_file():
    result = succeed("encode", "base.json", "english.txt", "--quiet", "estonian.txt")
    assert (rows(result), result.err) == (ids_of(ENGLISH + ESTONIAN), "")


def test_encode_reads_a_field_of_compressed_records(folder):
    (folder / "a.jsonl.gz").write_bytes(gzip.compress(b'{"body": "the\\ndog"}\n{"body": "fox"}\n'))
    assert rows(succeed("encode", "base.json", "a.jsonl.gz", "--field", "body")) == ids_of(["the\ndog", "fox"])


def test_encode_can_add_tokens_and_offsets():
    expected = as_reference("base.json").encode("the dog")
    assert rows(succeed("encode", "base.json", "--text", "the dog", "--tokens", "--offsets")) == [
        {"ids": expected.ids, "tokens": expected.tokens, "offsets": [list(span) for span in expected.offsets]}
    ]


def test_special_tokens_in_the_text_can_stay_text():
    assert rows(succeed("encode", "base.json", "--text", "<eos>")) == [[0]]
    assert 0 not in rows(succeed("encode", "base.json", "--text", "<eos>", "--split-special-tokens"))[0]


def test_saved_truncation_applies_with_a_warning_and_padding_does_not_depend_on_neighbours():
    tokenizer = as_reference("base.json")
    tokenizer.enable_truncation(12)
    tokenizer.enable_padding(pad_token="<eos>")
    tokenizer.save("cut.json")
    texts = ["fox", ESTONIAN[0]]
    write("two.txt", "\n".join(texts))
    result = succeed("encode", "cut.json", "two.txt")
    assert rows(result) == ids_of(texts, "cut.json")
    assert "warning: the tokenizer cuts each document to 12 ids" in result.err
    assert rows(succeed("encode", "cut.json", "two.txt", "--whole")) == ids_of(texts)
    assert rows(succeed("encode", "cut.json", "two.txt", "--max-length", 20))[1] == ids_of(texts)[1][:20]


def test_kept_newlines_round_trip_byte_for_byte(folder):
    text = "one\r\n\r\n  \ntwo\u2028\x1b[0m <eos>\rlast"
    write("odd.txt", text)
    succeed("encode", "base.json", "odd.txt", "--keep-newlines", "-o", "ids.jsonl")
    succeed("decode", "base.json", "ids.jsonl", "--keep-newlines", "-o", "back.txt")
    assert (folder / "back.txt").read_bytes() == text.encode()


def test_decode_takes_lists_objects_and_bare_numbers():
    (ids,) = ids_of(["the dog"])
    forms = [json.dumps(ids), json.dumps({"ids": ids, "tokens": []}), "", " ".join(map(str, ids)), str(ids)[1:-1], "[]"]
    write("ids.txt", "\ufeff" + "\r\n".join(forms))
    assert succeed("decode", "base.json", "ids.txt").out == "the dog\n" * 4 + "\n"
    assert rows(succeed("decode", "base.json", "--ids", *ids, "--jsonl")) == [{"text": "the dog"}]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("[1, 999]", "the id 999 is not in the vocabulary; --skip-unknown-ids"),
        ("[-1]", "the id -1 is not"),
        *((bad, "expected a list of ids") for bad in ("[1.5]", "[true]", "[[1]]", "hello", "[1, 2", "[" * 5000)),
    ],
    ids=lambda value: value[:12],
)
def test_decode_names_the_line_at_fault_and_leaves_no_output(folder, line, cause):
    write("ids.txt", f"[1]\n\n{line}\n")
    result = command("decode", "base.json", "ids.txt", "-o", "out.txt")
    assert result.code == 1
    assert f"ids.txt: line 3: {cause}" in result.err
    assert not (folder / "out.txt").exists()


def test_shards_hold_the_reference_ids(folder):
    succeed("encode", "base.json", "english.txt", "--shards", "out", "--end-of-text", "<eos>", "--shard-tokens", 30)
    shards = json.loads((folder / "out/manifest.json").read_text())["shards"]
    assert len(shards) > 1
    written = np.concatenate([np.load(folder / "out" / shard["ids"]) for shard in shards])
    assert written.tolist() == [token_id for ids in ids_of(ENGLISH) for token_id in [*ids, 0]]


@pytest.mark.parametrize("padding", [None, lexigraft.Padding(length=64, pad_token="<|end_of_text|>")])
def test_bytes_come_back_with_their_special_tokens_and_without_those_around_each_line(padding):
    lexigraft.retrain(lexigraft.Tokenizer.preset("llama3"), ["a b"]).replace(padding=padding).save("framed.json")
    data = b"one<|end_of_text|>\r\n\n<|begin_of_text|>two"
    Path("marked.txt").write_bytes(data)
    succeed("encode", "framed.json", "marked.txt", "--keep-newlines", "-o", "ids.jsonl")
    succeed("decode", "framed.json", "ids.jsonl", "--keep-newlines", "-o", "back.txt")
    assert Path("back.txt").read_bytes() == data
