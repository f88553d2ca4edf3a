"""Shards hold exactly the corpus's ids, and a later run mends or finishes them."""

import json

import numpy as np
import pytest

import lexigraft
from lexigraft import Corpus, FileError, InvalidValueError, LexigraftWarning, Tokenizer, encode_to_shards
from lexigraft_bpe import BpeTrainer
from lexigraft_readers import parts as file_parts
from lexigraft_scale import parts
from long_jobs import files_read, rewrite_in_disguise, write_files, zipf_lines
from support import reference

LINES = zipf_lines(120)


@pytest.fixture(scope="module")
def tok():
    return lexigraft.train(Tokenizer.preset("bert"), LINES, BpeTrainer(vocab_size=100))


@pytest.fixture
def corpus(tmp_path, monkeypatch):
    monkeypatch.setattr(file_parts, "GROUP_BYTES", 0)
    return write_files(tmp_path / "corpus", LINES, 4)


def load(folder):
    """The documents of each shard, read as the manual says."""
    manifest = json.loads((folder / "manifest.json").read_text())
    assert [path.name for path in sorted(folder.glob("*.npy"))] == [shard["ids"] for shard in manifest["shards"]]
    shards = []
    for shard in manifest["shards"]:
        ids, starts = np.load(folder / shard["ids"], mmap_mode="r"), np.load(folder / shard["starts"])
        assert (ids.dtype, len(ids), len(starts) - 1) == (manifest["dtype"], shard["tokens"], shard["documents"])
        shards.append([row.tolist() for row in np.split(ids, starts[1:-1])])
    return shards


def documents(folder):
    return [row for shard in load(folder) for row in shard]


def expected(tok, lines, **options):
    return [encoding.ids for encoding in reference(tok).encode_batch(lines, **options)]


@pytest.mark.parametrize("size", [1, 100, 500, 10**6])
def test_shards_are_bounded_and_split_no_document(tok, corpus, tmp_path, size, monkeypatch):
    monkeypatch.setattr("lexigraft_workflows.shards.encoder._BATCH_CHARS", 1000)
    manifest = encode_to_shards(tok, Corpus(corpus), tmp_path / "out", shard_tokens=size)
    rows = expected(tok, LINES)
    assert documents(tmp_path / "out") == rows
    assert all(sum(map(len, shard)) <= size or len(shard) == 1 for shard in load(tmp_path / "out"))
    assert (manifest.version, manifest.documents, manifest.tokens) == (1, len(rows), sum(map(len, rows)))
    assert len(manifest.shards) <= 4 + 2 * manifest.tokens // size


def test_the_end_of_text_follows_every_document_even_an_empty_one(tok, tmp_path):
    texts = ["", LINES[0], "", "", LINES[1]]
    encode_to_shards(tok, iter(texts), tmp_path, end_of_text="[SEP]", add_special_tokens=False)
    end = reference(tok).token_to_id("[SEP]")
    assert documents(tmp_path) == [[*row, end] for row in expected(tok, texts, add_special_tokens=False)]


def test_saved_truncation_and_padding_lose_no_text(tok, tmp_path):
    saved = tok.replace(truncation=lexigraft.Truncation(max_length=5), padding=lexigraft.Padding())
    encode_to_shards(saved, LINES[:5], tmp_path)
    assert documents(tmp_path) == expected(tok, LINES[:5])


@pytest.mark.parametrize(("largest", "dtype"), [(255, "uint8"), (256, "uint16"), (65535, "uint16"), (65536, "uint32")])
def test_the_dtype_is_the_smallest_that_fits(tok, tmp_path, largest, dtype):
    tok = tok.with_tokens([lexigraft.AddedToken("<x>", id=largest)])
    assert encode_to_shards(tok, ["<x>"], tmp_path, add_special_tokens=False).dtype == dtype
    assert documents(tmp_path) == [[largest]]


@pytest.mark.slow
def test_encoding_goes_on_after_a_kill(tok, corpus, tmp_path):
    tok.save(path := tmp_path / "tokenizer.json")
    out = tmp_path / "out"
    arguments = f"lexigraft.Tokenizer.from_file({str(path)!r}), lexigraft.Corpus({str(corpus)!r}), {str(out)!r}"
    program = f"import lexigraft; lexigraft.encode_to_shards({arguments})"
    assert files_read(program, kill_at="2.txt") == ["0.txt", "1.txt"]
    assert not (out / "manifest.json").exists()
    assert files_read(program) == ["2.txt", "3.txt"]
    assert documents(out) == expected(tok, LINES)


def test_only_a_changed_or_damaged_part_is_redone(tok, corpus, tmp_path):
    out = tmp_path / "out"
    shards = [out / shard.ids for shard in encode_to_shards(tok, Corpus(corpus), out).shards]
    rewrite_in_disguise(corpus / "1.txt", (corpus / "1.txt").read_text(encoding="utf-8").replace("1", "2"))
    shards[2].write_bytes(shards[2].read_bytes()[:-1])
    before = [shard.stat().st_mtime_ns for shard in shards]
    with pytest.warns(LexigraftWarning, match=r"1.txt.* changed"):
        encode_to_shards(tok, Corpus(corpus), out)
    assert [shard.stat().st_mtime_ns == then for shard, then in zip(shards, before, strict=True)][::3] == [True, True]
    assert documents(out) == expected(
        tok, [*LINES[:30], *(line.replace("1", "2") for line in LINES[30:60]), *LINES[60:]]
    )


def test_another_tokenizer_or_less_text_leaves_no_old_shard(tok, corpus, tmp_path):
    out, other = tmp_path / "out", tok.with_tokens(["1"])
    encode_to_shards(tok, Corpus(corpus), out, shard_tokens=200)
    (out / "notes.txt").write_text("mine")
    for tokenizer in (tok, other):
        with pytest.warns(LexigraftWarning, match="changed"):
            encode_to_shards(tokenizer, Corpus(corpus), out)
        assert documents(out) == expected(tokenizer, LINES)
    encode_to_shards(other, Corpus(corpus / "0.txt"), out)
    assert documents(out) == expected(other, LINES[:30])
    assert (out / "notes.txt").exists()


def test_a_failed_run_leaves_no_manifest_over_mixed_shards(tok, corpus, tmp_path):
    encode_to_shards(tok, Corpus(corpus), tmp_path / "out")
    (corpus / "2.txt").write_bytes(b"\xff")
    with pytest.warns(LexigraftWarning), pytest.raises(FileError, match=r"2.txt: line 1"):
        encode_to_shards(tok, Corpus(corpus), tmp_path / "out", add_special_tokens=False)
    assert not (tmp_path / "out" / "manifest.json").exists()


def test_files_of_others_are_not_replaced(tok, tmp_path):
    (tmp_path / "manifest.json").write_text("{}")
    with pytest.raises(FileError, match="choose another folder"):
        encode_to_shards(tok, ["a"], tmp_path)


@pytest.mark.parametrize("options", [{"shard_tokens": 0}, {"shard_tokens": "1M"}, {"end_of_text": "</s>"}], ids=str)
def test_bad_options_are_refused_before_anything_is_written(tok, tmp_path, options):
    with pytest.raises(InvalidValueError, match=str(*options)):
        encode_to_shards(tok, ["a"], tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_a_bad_text_is_named_by_its_place_in_the_corpus(tok, tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "STREAM_CHARS", 1000)
    with pytest.raises(InvalidValueError, match="text 120 has a lone surrogate"):
        encode_to_shards(tok, [*LINES, "a\ud800"], tmp_path)
