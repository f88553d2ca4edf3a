"""Encodings and comparisons as HTML that needs no script and no other file. All text is escaped."""

from collections.abc import Iterable, Iterator, Sequence
from html import escape
from typing import TYPE_CHECKING, Final

from lexigraft.plugin import counted
from lexigraft_reports.display import visible
from lexigraft_reports.plot import gain_plot

if TYPE_CHECKING:
    from lexigraft import Encoding
    from lexigraft_reports.comparison import Comparison, Entry

_MOST_TOKENS: Final = 2000
_MOST_ENTRIES: Final = 100

# Translucent colours suit light and dark notebooks alike. Every rule stays inside our own element.
_STYLE: Final = """<style>
.lexigraft { font: 15px/1.5 system-ui, sans-serif; max-width: 52rem }
.lexigraft h2 { font-size: 1.15em; margin: 1.8em 0 .5em }
.lexigraft table { border-collapse: collapse; font-variant-numeric: tabular-nums }
.lexigraft th, .lexigraft td { padding: .2em 1.6em .2em 0; text-align: right; border-bottom: 1px solid #8884 }
.lexigraft th[scope=row] { text-align: left; font-weight: normal }
.lexigraft .tokens { font: 14px/1.9 ui-monospace, monospace; white-space: pre-wrap; overflow-wrap: anywhere }
.lexigraft .token { padding: 2px 0; margin-right: 1px; border-radius: 3px; unicode-bidi: isolate }
.lexigraft .token:nth-of-type(4n+1) { background: #56b4e955 }
.lexigraft .token:nth-of-type(4n+2) { background: #e69f0055 }
.lexigraft .token:nth-of-type(4n+3) { background: #009e7344 }
.lexigraft .token:nth-of-type(4n) { background: #cc79a755 }
.lexigraft .whole > * { display: inline-block; line-height: 1.3 }
.lexigraft .marked { font-weight: bold }
.lexigraft .example { display: grid; grid-template-columns: 7.5em minmax(0, 1fr); align-items: baseline; margin: 1em 0 }
.lexigraft small { opacity: .75; font-size: .85em }
.lexigraft svg { width: 100%; max-width: 40rem; height: auto; font-size: 12px }
</style>"""


def _token(text: str, title: str = "", *, marked: bool = False) -> str:
    """`text` must have been made visible."""
    tip = f' title="{escape(visible(title))}"' if title else ""
    return f'<span class="token{" marked" * marked}"{tip}>{escape(text)}</span>'


def _lines(text: str) -> str:
    return "\\n\n".join(map(visible, text.split("\n")))


def _fragment(parts: Iterable[str]) -> str:
    return f'<div class="lexigraft">{_STYLE}\n' + "\n".join(parts) + "</div>"


def encoding_html(encoding: "Encoding") -> str:
    """The text with each token's span in a colour. Pointing at a span shows its tokens and ids."""
    total = len(encoding.ids)
    cut = f", of which the first {_MOST_TOKENS:,} are shown" if total > _MOST_TOKENS else ""
    spans = "".join(_spans(encoding))
    return _fragment([f'<div class="tokens">{spans}</div>', f"<small>{counted(total, 'token')}{cut}</small>"])


def _spans(encoding: "Encoding") -> Iterator[str]:
    tokens, ids, offsets, sequences = encoding.tokens, encoding.ids, encoding.offsets, encoding.sequence_ids
    shown = min(len(ids), _MOST_TOKENS)
    done: dict[int, int] = {}
    at = 0
    while at < shown:
        first, sequence, (start, end) = at, sequences[at], offsets[at]
        text = None if sequence is None else encoding.texts[sequence]
        at += 1
        if sequence is None or not isinstance(text, str):  # a fixed token, or one of pre-split input
            yield _token(visible(tokens[first]), f"{tokens[first]} {ids[first]}", marked=sequence is None)
            continue
        while at < shown and sequences[at] == sequence and offsets[at][0] < end:  # the bytes of one character
            end, at = max(end, offsets[at][1]), at + 1
        title = ", ".join(f"{tokens[part]} {ids[part]}" for part in range(first, at))
        yield escape(_lines(text[done.get(sequence, start) : start])) + _token(_lines(text[start:end]), title)
        done[sequence] = end


def comparison_fragment(report: "Comparison") -> str:
    """A comparison, to be set inside another page."""
    (_, *heads), *rows = report.figures()
    parts = [f"<p>{escape(report.summary())}</p>", "<table><tr><td></td>"]
    parts += [f'<th scope="col">{head}</th>' for head in heads]
    for label, *cells in rows:
        parts += [f'</tr><tr><th scope="row">{label}</th>', *(f"<td>{cell}</td>" for cell in cells)]
    parts.append("</tr></table>")
    if report.curve:
        parts += ["<h2>Gain against tokens added</h2>", gain_plot(report.curve)]
        parts.append(
            "<p><small>The last point is measured. The others estimate the gain from fewer tokens.</small></p>"
        )
    if report.examples:
        parts.append("<h2>Examples</h2>")
    for example in report.examples:
        parts.append('<div class="example">')
        for label, tokens in (("old", example.old), ("new", example.new)):
            row = "".join(_token(visible(token)) for token in tokens)
            parts.append(f"<small>{label}, {counted(len(tokens), 'token')}</small>")
            parts.append(f'<div class="tokens whole">{row}</div>')
        parts.append("</div>")
    for heading, entries in report.token_lists():
        parts += _entries(heading, entries)
    return _fragment(parts)


def _entries(heading: str, entries: Sequence["Entry"]) -> list[str]:
    spans = []
    for entry in entries[:_MOST_ENTRIES]:
        count = f"<small> {entry.count:,}</small>" if entry.count else ""
        spans.append(f"<span>{_token(visible(entry.text), f'{entry.token} {entry.id}')}{count}</span>")
    if len(entries) > _MOST_ENTRIES:
        spans.append(f"<small>and {len(entries) - _MOST_ENTRIES:,} more</small>")
    return [f"<h2>{heading}</h2>", f'<div class="tokens whole">{"  ".join(spans)}</div>']


def comparison_page(report: "Comparison") -> str:
    """A comparison as a page of its own."""
    return f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Tokenizer comparison</title>
</head>
<body style="max-width: 52rem; margin: 2rem auto; padding: 0 1rem; font-family: system-ui, sans-serif">
<h1>Tokenizer comparison</h1>
{comparison_fragment(report)}
</body>
</html>
"""
