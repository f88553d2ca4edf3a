"""The report of `adapt` goes by every measure, gives its uncertainty, and keeps text as text."""

import math
import pickle
from html.parser import HTMLParser
from pathlib import Path

import pytest

from lexigraft_transformers.adaptation import pages, report
from lexigraft_transformers.adaptation.report import AdaptationReport, Change, Figure, Figures, Sample, Tokenized


def report_with(figure, text="plain", kind="causal"):
    good = Figure("bits per byte", 2.0, 1.9, 0.02)
    return AdaptationReport(
        model=text,
        kind=kind,
        measure="bits per byte",
        corpus=Figures(40, Change(1000, 730), Change(2.0, 1.9), [good]),
        kept=None,
        others={text: Figures(12, Change(1000, 1000), None, [figure])},
        vocabulary=Change(100, 120),
        parameters=Change(5000, 5640),
        samples=[Sample(text, text, text)],
        tokenized=[Tokenized(list(text), [text])],
    )


@pytest.mark.parametrize(
    ("name", "before", "as_good", "worse"),
    [
        ("bits per byte", 1.0, 1.001, 1.03),
        ("bits per byte", 1.0, 0.9, math.nan),
        (report.LONG, 1.0, 1.005, 1.05),
        (report.COPY, 0.02, 0.025, 0.14),
        (report.QUOTE, 0.96, 0.99, 0.66),
        (report.LOOPS, 0.12, 0.14, 0.21),
        (report.RESPELLED, 1.0, 1.02, 1.11),
        (report.CHAT, 1.0, 0.94, 0.8),
        (report.ANSWERS, 1.0, 0.99, 0.81),
    ],
)
def test_a_loss_in_any_measure_on_any_text_makes_the_verdict(name, before, as_good, worse):
    good, bad = (report_with(Figure(name, before, after, 0.001)) for after in (as_good, worse))
    assert (good.got_worse, bad.got_worse) == (False, True)
    assert "27.0% fewer tokens. The model is as good as before" in str(good)
    assert "WORSE" not in str(good) + pages.page(good) + pages.card_section(good)
    for text in (str(bad), pages.page(bad), pages.card_section(bad)):
        assert "got WORSE" in text
        assert "as good as before" not in text


def test_a_loss_within_the_margin_is_called_neither_sure_nor_none():
    unsure = report_with(Figure("bits per byte", 1.0, 1.02, 0.05))
    assert unsure.got_worse
    assert all(part in str(unsure) for part in ("may have got WORSE", "+2.0%", "±5.0"))
    assert "In 1 of them, the margin of error leaves room" in str(report_with(Figure("bits per byte", 1.0, 1.0, 0.05)))


@pytest.mark.parametrize(("kind", "advice"), [("encoder", "Embed"), ("reranker", "rankings"), ("tagger", "labelled")])
def test_the_advice_fits_the_kind_of_model(kind, advice):
    shown = str(report_with(Figure(report.ANSWERS, 1.0, 0.8, 0.01), kind=kind))
    assert advice in shown
    assert ("Embed stored texts" in shown) == (kind == "encoder")


def test_the_margin_is_that_of_a_paired_t_test():
    pytest.importorskip("torch")
    from lexigraft_transformers.adaptation.measuring import figure_of

    before, after = [1.0, 2.0, 3.0, 4.0, 5.0], [1.0, 3.0, 5.0, 7.0, 9.0]
    figure = figure_of("bits", [(each, 1) for each in before], [(each, 1) for each in after])
    assert figure[1:] == pytest.approx((3.0, 5.0, 2.776 * math.sqrt(2.5 / 5)), rel=0.01)


def test_generated_text_stays_text():
    shown, tags = report_with(Figure("bits per byte", 1.0, 2.0, 0.1), "<script>\x1b[2J\n```\n# Title"), []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append(tag)
    parser.feed(pages.page(shown))
    assert {"svg", "span"} < set(tags)
    assert "script" not in tags
    assert "\x1b" not in str(shown) + pages.card_section(shown)
    assert [line for line in pages.card_section(shown).splitlines() if line.startswith(("#", "`"))] == [
        "## Adapted vocabulary"
    ]


def test_a_report_that_version_0_2_0_pickled_still_opens():
    stored = pickle.loads((Path(__file__).parents[2] / "promises/saved/0.2.0/adaptation_report.pickle").read_bytes())
    assert stored.got_worse
    assert stored.calibration.rows == 20
    assert all(part in str(stored) for part in ("27.0% fewer tokens", "Kept text: bits per byte", "+3.0%"))
