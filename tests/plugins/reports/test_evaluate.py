import csv
import io
import json
import math
import pickle
import re
from collections import Counter

import pytest

import lexigraft
from commands import ENGLISH, ESTONIAN
from lexigraft import InvalidValueError, Padding, Tokenizer, Truncation
from lexigraft_text.pre_tokenizers import WhitespaceSplit
from lexigraft_wordpiece import WordPiece
from small import trained
from support import reference

LETTERS = Tokenizer(WordPiece({"?": 0, "a": 1, "b": 2, "##b": 3}, unk_token="?"), pre_tokenizer=WhitespaceSplit())
STYLES = ["gpt2", "bert", "sentencepiece"]


def test_the_measures_of_a_case_worked_by_hand():
    report = lexigraft.evaluate({"mine": LETTERS}, {"one": iter(["a a", "ab é"]), "two": ["b"]}, renyi_order=2)
    one, two = report.rows
    # The tokens are a, a, a, ##b and ?.
    assert (one.tokenizer, one.corpus, one.documents, one.bytes, one.words, one.tokens) == ("mine", "one", 2, 8, 4, 5)
    assert (one.bytes_per_token, one.tokens_per_word, one.unknown_rate) == (8 / 5, 5 / 4, 1 / 5)
    assert (one.round_trip_rate, one.vocabulary_use, one.byte_fallback_rate) == (1 / 2, 3 / 4, 0)
    assert one.renyi_efficiency == pytest.approx(-math.log2(9 / 25 + 1 / 25 + 1 / 25) / 2)
    assert (two.tokens, two.vocabulary_use, two.renyi_efficiency) == (1, 1 / 4, 0)
    assert report.gini == {"mine": pytest.approx(3 / 26)}  # the costs are 5/8 and 1


@pytest.mark.parametrize("order", [0, 1, 2.5])
@pytest.mark.parametrize("style", STYLES)
def test_the_measures_follow_from_the_tokens_of_the_reference(style, order):
    tokenizer, corpora = trained(style), {"en": ENGLISH, "et": ESTONIAN, "zh": ["中文 sea", ""]}
    limited = tokenizer.replace(truncation=Truncation(4), padding=Padding(99, pad_id=0))
    report, peer, costs = lexigraft.evaluate({style: limited}, corpora, renyi_order=order), reference(tokenizer), []
    for row, texts in zip(report.rows, corpora.values(), strict=True):
        encodings = peer.encode_batch(texts, add_special_tokens=False)
        counts = Counter(peer.id_to_token(at) for encoding in encodings for at in encoding.ids)
        shares = [count / counts.total() for count in counts.values()]
        if order == 1:
            entropy = -sum(share * math.log2(share) for share in shares)
        else:
            entropy = math.log2(sum(share**order for share in shares)) / (1 - order)
        decoded = [peer.decode(encoding.ids, skip_special_tokens=False) for encoding in encodings]
        assert row.tokens == counts.total()
        assert row.renyi_efficiency == pytest.approx(entropy / math.log2(peer.get_vocab_size()))
        assert row.unknown_rate == (counts["[UNK]"] + counts["<unk>"]) / row.tokens
        assert row.byte_fallback_rate == sum(counts[token] for token in counts if token.startswith("<0x")) / row.tokens
        assert row.round_trip_rate == sum(map(str.__eq__, texts, decoded)) / len(texts)
        costs.append(row.tokens / len("".join(texts).encode()))
    # The same coefficient by its other definition, from the area under the Lorenz curve.
    weighted = sum((3 - at) * cost for at, cost in enumerate(sorted(costs)))
    assert report.gini[style] == pytest.approx((4 - 2 * weighted / sum(costs)) / 3)
    assert (report.rows[2].byte_fallback_rate > 0) == (style == "sentencepiece")


def test_every_form_has_every_pair(tmp_path):
    report = lexigraft.evaluate({style: trained(style) for style in STYLES}, {"en": ENGLISH, "et": ESTONIAN})
    for form in ("csv", "json", "txt", "html"):
        report.save(tmp_path / f"report.{form}")
    saved = {path.suffix: path.read_text("utf-8") for path in tmp_path.iterdir()}
    expected = [(row.tokenizer, row.corpus, row.bytes_per_token) for row in report.rows]
    assert [pair[:2] for pair in expected] == [(style, name) for name in ("en", "et") for style in STYLES]
    for rows in (list(csv.DictReader(io.StringIO(saved[".csv"]))), json.loads(saved[".json"])["rows"]):
        assert [(row["tokenizer"], row["corpus"], float(row["bytes_per_token"])) for row in rows] == expected
    assert all(f"{rate:.3f}" in saved[".txt"] and f"{rate:.3f}" in saved[".html"] for *_, rate in expected)
    assert saved[".html"].count("<rect") == 6
    assert "".join(report.samples[0].tokens["gpt2"]).startswith(r"H\xc3\xa9llo, w")
    assert pickle.loads(pickle.dumps(report)) == report
    with pytest.raises(InvalidValueError, match=r"\.csv or \.txt"):
        report.save(tmp_path / "report.xlsx")


def test_names_and_tokens_stay_text():
    markup, formula = "<img src=x>\x1b[0m", "=1+1"
    tokenizers = {markup: LETTERS.with_tokens([markup]), formula: LETTERS}
    report = lexigraft.evaluate(tokenizers, {markup: [markup], "\udcff": ["a"]}, sample=f"a {markup}")
    assert not re.search("<img|\x1b", report.to_html())
    assert "\x1b" not in str(report) + report.to_csv() + report.to_json()
    assert [row[0] for row in csv.reader(io.StringIO(report.to_csv()))][1:3] == ["<img src=x>\\x1b[0m", "'=1+1"]
    assert json.loads(report.to_json())["samples"][0]["tokens"][markup] == ["a", markup]


def test_text_that_gives_no_tokens_divides_by_nothing():
    report = lexigraft.evaluate({"mine": LETTERS}, {"blank": [" "]})
    assert (report.rows[0].bytes_per_token, report.rows[0].tokens_per_word, report.gini) == (0, 0, {})
    assert "<svg" in report.to_html()


@pytest.mark.parametrize(
    ("tokenizers", "corpora", "cause"),
    [
        ({}, {"en": ["a"]}, "tokenizers is empty"),
        ([LETTERS], {"en": ["a"]}, "tokenizers must be a Mapping"),
        ({"mine": "gpt2"}, {"en": ["a"]}, '"mine" must be a Tokenizer'),
        ({"mine": LETTERS}, {"en": "english.txt"}, 'the corpus "en": .*Corpus'),
        ({"mine": LETTERS}, {"en": [b"a"]}, 'the corpus "en": text 0 is bytes'),
        ({"mine": LETTERS}, {"en": ["a"], "et": iter([])}, 'the corpus "et" has no text'),
        ({"mine": Tokenizer(WordPiece({"a": 0}))}, {"en": ["b"]}, 'en: the tokenizer "mine" fails'),
    ],
)
def test_bad_arguments_are_named(tokenizers, corpora, cause):
    with pytest.raises(InvalidValueError, match=cause):
        lexigraft.evaluate(tokenizers, corpora)
