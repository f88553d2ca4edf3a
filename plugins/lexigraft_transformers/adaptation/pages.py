"""The report as a page and as a section of the model card. Text from the corpus or the model stays text in both."""

import re
from html import escape
from pathlib import Path
from typing import Final

from lexigraft.plugin import read_text
from lexigraft_transformers.adaptation.report import AdaptationReport

PAGE: Final = "adaptation.html"

_STYLE: Final = """:root { color-scheme: light dark }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 52rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .2em 1.6em .2em 0; text-align: right; border-bottom: 1px solid #8884 }
th[scope=row] { text-align: left; font-weight: normal }
pre { white-space: pre-wrap; overflow-wrap: anywhere }
.worse { border-left: 4px solid #d55e00; padding-left: 1em }"""


def write(report: AdaptationReport, folder: Path) -> None:
    """The section goes at the end of the base model's card, so that its licence and its credits stay."""
    (folder / PAGE).write_text(page(report), encoding="utf-8")
    card = folder / "README.md"
    before = read_text(card).replace("\r\n", "\n").rstrip() + "\n\n" if card.is_file() else ""
    card.write_text(before + card_section(report), encoding="utf-8")


def page(report: AdaptationReport) -> str:
    title, (heads, *rows) = escape(f"{report.model} with an adapted vocabulary"), report.table()
    parts = [
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{title}</title>\n<style>{_STYLE}</style>\n<h1>{title}</h1>",
        f'<p class="{"worse" * report.got_worse}">{escape(" ".join(report.verdict()))}</p>',
        "<table><tr><td></td>" + "".join(f'<th scope="col">{head}</th>' for head in heads[1:]) + "</tr>",
    ]
    for label, *cells in rows:
        parts.append(f'<tr><th scope="row">{label}</th>' + "".join(f"<td>{cell}</td>" for cell in cells) + "</tr>")
    parts.append("</table>")
    for heading, lines in (("Sample generations", report.sample_lines()), ("What was done", report.steps())):
        if lines:
            parts += [f"<h2>{heading}</h2>", "<pre>" + escape("\n".join(lines)) + "</pre>"]
    return "\n".join([*parts, "</html>\n"])


def card_section(report: AdaptationReport) -> str:
    heads, *rows = report.table()
    name = repr(report.model)[1:-1].replace("`", "'")
    parts = [
        "## Adapted vocabulary",
        f"This model is `{name}` with its vocabulary changed by `lexigraft adapt`. Only the rows of new tokens were "
        "trained. Whatever this card says above is about the model before that change.",
        " ".join(report.verdict()),
        "\n".join(f"| {' | '.join(row)} |" for row in [heads, ["---", "---:", "---:", "---:"], *rows]),
    ]
    if samples := "\n".join(report.sample_lines()):
        fence = "`" * (3 + max(map(len, re.findall("`+", samples)), default=0))
        parts += [
            "Sample generations, each with the most likely token at every step:",
            f"{fence}text\n{samples}\n{fence}",
        ]
    return "\n\n".join(parts) + "\n"
