import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import lexigraft
from commands import ENGLISH, ESTONIAN, base_json
from lexigraft import AddedToken, Padding, Tokenizer, Truncation
from lexigraft_bpe import BPE
from lexigraft_text.pre_tokenizers import WhitespaceSplit
from lexigraft_wordpiece import WordPiece
from support import corpus, reference, shared_tokenizer


def bpe(*merges, alphabet="abc"):
    tokens = [*alphabet, *dict.fromkeys(map("".join, merges))]
    return Tokenizer(BPE({token: at for at, token in enumerate(tokens)}, merges), pre_tokenizer=WhitespaceSplit())


def test_the_figures_of_a_case_worked_by_hand():
    new = bpe(("a", "b"), ("b", "c"), ("a", "bc"), ("c", "c"))
    report = lexigraft.compare(bpe(), new, iter(["ab ab", "ca", "", "abc"]), examples=5)
    assert (report.documents, report.bytes, report.changed_documents, report.changed_share) == (4, 10, 2, 0.5)
    assert (report.old.tokens, report.new.tokens, report.gain) == (9, 6, 0.5)
    assert (report.old.bytes_per_token, report.new.bytes_per_token) == (10 / 9, 10 / 6)
    assert (report.added, report.removed, report.moved) == (4, 0, 0)
    assert [(entry.token, entry.count) for entry in report.most_used] == [("ab", 3)]
    assert [entry.token for entry in report.unused] == ["bc", "abc", "cc"]
    assert [entry.token for entry in report.unreachable] == ["abc"]
    assert (report.new.unused, report.new.unreachable) == (4, 1)
    assert [(example.document, example.old, example.new) for example in report.examples] == [
        (0, ("a", "b", "a", "b"), ("ab", "ab")),
        (3, ("a", "b", "c"), ("ab", "c")),
    ]
    assert json.loads(report.to_json())["unused"][0] == {"id": 4, "token": "bc", "text": "bc", "count": 0}


def test_renumbering_truncation_and_padding_are_no_change():
    old = Tokenizer.from_str(base_json())
    new = old.with_tokens([AddedToken("<pad>", special=True)], place="front")
    report = lexigraft.compare(old, new.replace(truncation=Truncation(3), padding=Padding(99)), ENGLISH)
    assert (report.changed_documents, report.gain, report.examples, report.curve) == (0, 0, (), ())
    assert report.moved >= 299


@given(st.lists(st.text("abc ", max_size=4), max_size=8))
def test_changed_documents_are_those_whose_tokens_differ(texts):
    old, new, texts = bpe(("a", "b"), alphabet="cab"), bpe(("b", "c")), ["a", *texts]
    before, after = ([encoding.tokens for encoding in reference(side).encode_batch(texts)] for side in (old, new))
    changed = [at for at in range(len(texts)) if before[at] != after[at]]
    report = lexigraft.compare(old, new, texts, examples=99)
    assert report.changed_documents == len(changed)
    assert [(example.document, list(example.new)) for example in report.examples] == [(at, after[at]) for at in changed]


def test_an_example_is_the_passage_that_changed_in_the_letters_of_the_text():
    old = Tokenizer.from_str(base_json())
    filler = "the dog " * 200
    report = lexigraft.compare(old, lexigraft.fold(old, ["üle"]), [f"{filler}üle {filler}"], examples=1)
    (example,) = report.examples
    assert len(example.text) < 100
    assert "".join(example.new) == example.text
    assert " üle" in example.new
    assert "\\xc3" in example.old


def test_a_corpus_has_a_row_for_each_file_and_the_report_names_its_subjects(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in {"a.txt": "ca\nc\n", "b.txt": "ab ab\n", "empty.txt": ""}.items():
        (tmp_path / name).write_text(text)
    report = lexigraft.compare(
        bpe(), bpe(("a", "b")), lexigraft.Corpus("*.txt", unit="line"), names=("one.json", "two.json"), examples=1
    )
    assert [tuple(row.values()) for row in json.loads(report.to_json())["files"]] == [
        ("a.txt", 2, 3, 0, 3, 3, 0.0),
        ("b.txt", 1, 5, 1, 4, 2, 1.0),
        ("empty.txt", 0, 0, 0, 0, 0, 0.0),
    ]
    assert (report.documents, report.examples[0].document) == (3, 2)
    for form, example in ((str(report), "new  ab|ab"), (report.to_html(), "<h2>Examples")):
        assert all(name in form for name in ("one.json", "two.json", "a.txt, b.txt", "+100.0%"))
        assert form.index(example) < form.index("Most used added tokens")


def test_unknown_tokens_are_counted():
    old = Tokenizer(WordPiece({"?": 0, "a": 1}, unk_token="?"), pre_tokenizer=WhitespaceSplit())
    report = lexigraft.compare(old, old.with_tokens(["b"]), ["a b b c"])
    assert (report.old.unknown, report.new.unknown) == (3, 1)
    assert "Unknown tokens in the texts" in str(report)


def curve_and_truth(base, seen, unseen, new_tokens):
    """The estimate near the middle of the curve, and the result of really stopping there."""
    report = lexigraft.compare(base, lexigraft.extend(base, seen, new_tokens=new_tokens, min_frequency=1), unseen)
    assert (report.curve[0].added, report.curve[-1].added) == (0, new_tokens)
    assert report.curve[0].bytes_per_token == pytest.approx(report.old.bytes_per_token)
    assert report.curve[-1].bytes_per_token == pytest.approx(report.new.bytes_per_token)
    point = report.curve[len(report.curve) // 2]
    shorter = reference(lexigraft.extend(base, seen, new_tokens=point.added, min_frequency=1))
    return point.bytes_per_token, report.bytes / sum(map(len, shorter.encode_batch(unseen, add_special_tokens=False)))


def test_the_curve_tells_what_fewer_tokens_would_give():
    estimate, truth = curve_and_truth(Tokenizer.from_str(base_json()), ESTONIAN, ESTONIAN, 40)
    assert estimate == pytest.approx(truth, rel=0.01)


@pytest.mark.shared
@pytest.mark.slow
@pytest.mark.parametrize("name", ["gpt2", "bert", "t5"])
def test_the_curve_is_close_on_real_text(name):
    texts = corpus("estonian")
    estimate, truth = curve_and_truth(shared_tokenizer(name), texts[:300], texts[300:400], 1000)
    assert estimate == pytest.approx(truth, rel=0.05)


@pytest.mark.parametrize("texts", ["abc", [], [""], [b"a"], None])
def test_what_is_not_some_texts_is_refused(texts):
    with pytest.raises(lexigraft.InvalidValueError, match="text"):
        lexigraft.compare(bpe(), bpe(), texts)


def test_no_report_quotes_the_corpus_unless_asked():
    old, texts = Tokenizer.from_str(base_json()), ["an üle of patient 7"]
    new = lexigraft.fold(old, ["üle"])
    assert "patient 7" in lexigraft.compare(old, new, texts, examples=1).to_json()
    for report in (lexigraft.compare(old, new, texts), lexigraft.evaluate({"new": new}, {"notes": texts})):
        assert "patient 7" not in re.sub(r"<[^>]*>|\|", "", str(report) + report.to_json() + report.to_html())
