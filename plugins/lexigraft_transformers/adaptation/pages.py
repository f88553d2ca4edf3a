"""The report as a page and as a section of the model card. Neither quotes the corpus, nor what the model writes."""

import math
from collections.abc import Sequence
from html import escape
from itertools import accumulate
from pathlib import Path
from typing import Final

import attrs

from lexigraft.plugin import counted, read_text
from lexigraft_transformers.adaptation.report import AdaptationReport, Figure, Tokenized, change_of

PAGE: Final = "adaptation.html"

_STYLE: Final = """:root { color-scheme: light dark; --old: #8a94a0; --new: #0072b2; --worse: #d55e00 }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.6em; overflow-wrap: anywhere } h2 { margin-top: 2em } h3 { margin-bottom: .4em }
small { opacity: .75 }
.verdict { border-left: 5px solid var(--new); padding: .1em 1em; background: #8881 }
.verdict.worse { border-color: var(--worse) } .verdict p:first-child { font-size: 1.15em; font-weight: 600 }
.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(17rem, 1fr)); gap: .7em }
figure { margin: 0; padding: .5em .8em; border: 1px solid #8884; border-radius: 6px }
figure.worse { border-color: var(--worse); --new: var(--worse) } figure b { color: var(--new) }
figcaption::first-letter, h3::first-letter { text-transform: uppercase }
svg { display: block; width: 100% } svg text { font-size: 12px; fill: currentColor }
.tokens { white-space: pre-wrap; overflow-wrap: anywhere; line-height: 1.8 }
.tokens span { background: #8883 } .tokens span:nth-child(even) { background: #8886 }
.tokens span.new { background: #e69f0060 } .tokens span.new:nth-child(even) { background: #56b4e970 }
pre { white-space: pre-wrap; overflow-wrap: anywhere }"""


def write(report: AdaptationReport, folder: Path) -> None:
    """The section goes at the end of the base model's card, so that its licence and its credits stay."""
    # A judged text is published by its number alone, and not by the name of its file.
    others = {name.partition(" (")[0] if "judged" in name else name: each for name, each in report.others.items()}
    (folder / PAGE).write_text(page(attrs.evolve(report, others=others)), encoding="utf-8", errors="replace")
    card = folder / "README.md"
    before = read_text(card).replace("\r\n", "\n").rstrip() + "\n\n" if card.is_file() else ""
    card.write_text(before + card_section(report), encoding="utf-8")


def page(report: AdaptationReport) -> str:
    title = escape(f"{report.model} with an adapted vocabulary")
    sizes = "; ".join(f"{name.lower()}: {before} to {after}" for name, before, after, *_ in report.table()[1:3])
    parts = [
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{title}</title>\n<style>{_STYLE}</style>\n<h1>{title}</h1>",
        f'<div class="verdict{" worse" * report.got_worse}">',
        *(f"<p>{escape(line)}</p>" for line in report.verdict()),
        f"</div>\n<p>{sizes.capitalize()}.</p>\n<h2>Before and after</h2>",
        "<p><small>Nothing learned from these texts. A whisker is the 95% margin of the change.</small></p>",
    ]
    for name, figures in report.texts().items():
        parts.append(f"<h3>{escape(name)} <small>{counted(figures.passages, 'sample')}</small></h3>")
        parts += ['<div class="charts">', *map(_chart, figures.measures), "</div>"]
    if report.tokenized:
        parts += ["<h2>Tokens</h2>", "<p><small>The tokens that differ are in colour.</small></p>"]
        parts += map(_coloured, report.tokenized)
    parts += ["<h2>What was done</h2>", "<pre>" + escape("\n".join(report.steps(is_public=True))) + "</pre>"]
    return "\n".join([*parts, "</html>\n"])


def _chart(figure: Figure) -> str:
    """Two bars from zero."""
    before, after, margin = (value if math.isfinite(value) else 0.0 for value in figure[1:])
    scale = 170 / (max(before, after + margin) or 1)
    marks = []
    for top, label, value, colour in ((3, "Before", figure.before, "old"), (23, "After", figure.after, "new")):
        width = scale * (before if colour == "old" else after)
        marks.append(f'<text y="{top + 12}">{label}</text>')
        marks.append(f'<text x="270" y="{top + 12}" text-anchor="end">{value:.3f}</text>')
        marks.append(f'<rect x="46" y="{top}" width="{width:.1f}" height="15" rx="2" fill="var(--{colour})"/>')
    low, high = (46 + scale * max(0, after + side * margin) for side in (-1, 1))
    marks.append(f'<path d="M{low:.1f} 26v9m0-4.5H{high:.1f}m0-4.5v9" stroke="currentColor" fill="none"/>')
    change, spread = change_of(figure)
    return (
        f'<figure class="{"worse" * figure.is_worse}"><figcaption>{escape(figure.name)}</figcaption>'
        f'<svg viewBox="0 0 270 42" role="img">{"".join(marks)}</svg>'
        f"<b>{change}{', worse' * figure.is_worse}</b> <small>margin {spread}</small></figure>"
    )


def _coloured(passage: Tokenized) -> str:
    def spans(pieces: Sequence[str]) -> list[tuple[int, str]]:
        return list(zip(accumulate(map(len, pieces)), pieces, strict=True))

    shared, lines = set(spans(passage.before)) & set(spans(passage.after)), []
    for label, pieces in zip(("Before", "After"), passage, strict=True):
        marked = (f'<span class="{"new" * (span not in shared)}">{escape(span[1])}</span>' for span in spans(pieces))
        lines.append(f"<small>{label}: {counted(len(pieces), 'token')}</small>")
        lines.append(f'<p class="tokens" dir="auto">{"".join(marked)}</p>')
    return "\n".join(lines)


def card_section(report: AdaptationReport) -> str:
    name = repr(report.model)[1:-1].replace("`", "'")
    trained = "Only the rows of new tokens were trained."
    if report.calibration and report.calibration.after == report.calibration.before:
        trained = "No weight was trained."
    elif report.is_tuned:
        trained = "The rows of new tokens were trained, and the other weights were tuned."
    return (
        "## Adapted vocabulary\n\n"
        f"This is `{name}` with its vocabulary changed by `lexigraft adapt`, "
        f"from {report.vocabulary.before:,} tokens to {report.vocabulary.after:,}.\n{trained} "
        "Whatever this card says above is about the model before that change.\n"
        f"{report.headline()} The figures are in [{PAGE}]({PAGE}).\n"
    )
