"""What is learned from a text file is the text that a model will get, with its line breaks."""

import argparse
import gzip
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lexigraft
from effort import rounds
from lexigraft import Corpus, FileError, Tokenizer
from lexigraft_readers import parts as file_parts
from lexigraft_readers import plain_text
from lexigraft_scale import cut_into_parts

SOURCE = Path(argparse.__file__).read_text("utf-8")


@pytest.mark.parametrize("style", ["gpt2", "llama3", "sentencepiece"])
def test_a_file_keeps_its_tokens_when_it_is_what_pruning_goes_by(style):
    tok = lexigraft.retrain(Tokenizer.preset(style), [SOURCE, "zebra quokka " * 9], vocab_size=1500)
    pruned = lexigraft.prune(tok, Corpus(argparse.__file__))
    assert pruned.get_vocab_size() < tok.get_vocab_size()
    assert pruned.encode(SOURCE).tokens == tok.encode(SOURCE).tokens


@pytest.mark.parametrize("style", ["gpt2", "llama3", "bert"])
@pytest.mark.parametrize("data", [SOURCE.encode(), SOURCE.replace("\n", "\r\n").encode("utf-16")], ids=["LF", "CRLF"])
def test_the_passages_of_a_large_file_have_the_words_of_the_whole(tmp_path, monkeypatch, style, data):
    monkeypatch.setattr(plain_text, "PASSAGE_BYTES", 3000)
    (tmp_path / "a.gz").write_bytes(gzip.compress(data))
    corpus, tok = Corpus(tmp_path / "a.gz"), Tokenizer.preset(style)
    assert len(list(corpus.running_text())) > 20
    assert lexigraft.count_words(tok, corpus) == lexigraft.count_words(tok, [SOURCE])


@settings(max_examples=rounds(400), deadline=None)
@given(st.text("aé. \n\r", max_size=200), st.sampled_from(["utf-8", "utf-8-sig"]))
def test_workers_get_the_same_passages_as_one_reader(tmp_path_factory, text, codec):
    path = tmp_path_factory.getbasetemp() / "passages.txt"
    path.write_bytes(text.encode(codec))
    with (
        mock.patch.multiple(plain_text, PASSAGE_BYTES=9, _SEARCHED=6),
        mock.patch.object(file_parts, "RANGE_BYTES", 20),
    ):
        passages = list(Corpus(path).running_text())
        batches = [batch for part in cut_into_parts(Corpus(path).running_text()) for _, batch in part.batches(99)]
    assert [passage for batch in batches for passage in batch] == passages
    assert "".join(passages).strip() == path.read_text(codec).strip()


def test_lines_stay_documents_where_they_are_asked_for(tmp_path):
    (path := tmp_path / "a.txt").write_bytes(b"a\r\n\r\nb\n")
    assert list(Corpus(path).running_text()) == ["a\n\nb\n"]
    assert list(Corpus(path)) == list(Corpus(path, unit="line").running_text()) == ["a", "b"]
    assert list(Corpus(path, keep_newlines=True).running_text()) == ["a\r\n", "\r\n", "b\n"]


def test_a_bad_byte_costs_only_its_line(tmp_path, monkeypatch):
    monkeypatch.setattr(plain_text, "PASSAGE_BYTES", 4)
    (path := tmp_path / "a.txt").write_bytes(b"first\nsecond\nb\xe9d\nlast")
    assert "".join(Corpus(path, errors="skip").running_text()) == "first\nsecond\nlast"
    with pytest.raises(FileError, match="line 3: byte 0xE9"):
        list(Corpus(path).running_text())


def test_a_file_is_judged_with_its_line_breaks():
    old, new = (lexigraft.retrain(Tokenizer.preset("gpt2"), [SOURCE], vocab_size=size) for size in (300, 400))
    comparison = lexigraft.compare(old, new, Corpus(argparse.__file__), examples=3)
    [row] = lexigraft.evaluate({"old": old}, {"code": Corpus(argparse.__file__)}).rows
    assert comparison.old.tokens == row.tokens == len(old.encode(SOURCE).ids)
    assert len({example.text for example in comparison.examples}) == 3
