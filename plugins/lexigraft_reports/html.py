"""The parts of a page that needs no script and no other file. All text is escaped here."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import Final

from lexigraft.plugin import counted
from lexigraft_reports.display import visible

# Translucent colours suit light and dark notebooks alike. Every rule stays inside our own element.
_STYLE: Final = """<style>
.lexigraft { font: 15px/1.5 system-ui, sans-serif; max-width: 64rem }
.lexigraft h2 { font-size: 1.15em; margin: 1.8em 0 .5em }
.lexigraft .scrolls { overflow-x: auto; margin: 1em 0 }
.lexigraft table { border-collapse: collapse; font-variant-numeric: tabular-nums }
.lexigraft th, .lexigraft td { padding: .2em 1em .2em 0; text-align: right; border-bottom: 1px solid #8884 }
.lexigraft th.name { text-align: left; min-width: 7em; overflow-wrap: anywhere }
.lexigraft th[scope=row] { font-weight: normal }
.lexigraft h2, .lexigraft p, .lexigraft small { overflow-wrap: anywhere }
.lexigraft .tokens { font: 14px/1.9 ui-monospace, monospace; white-space: pre-wrap; overflow-wrap: anywhere }
.lexigraft .token { padding: 2px 0; margin-right: 1px; border-radius: 3px; unicode-bidi: isolate }
.lexigraft .token:nth-of-type(4n+1) { background: #56b4e955 }
.lexigraft .token:nth-of-type(4n+2) { background: #e69f0055 }
.lexigraft .token:nth-of-type(4n+3) { background: #009e7344 }
.lexigraft .token:nth-of-type(4n) { background: #cc79a755 }
.lexigraft .whole > * { display: inline-block; line-height: 1.3 }
.lexigraft .marked { font-weight: bold }
.lexigraft .example { display: grid; grid-template-columns: 7.5em minmax(0, 1fr); gap: .4em 1em; margin: 1.2em 0 }
.lexigraft small { opacity: .75; font-size: .85em }
.lexigraft svg { width: 100%; max-width: 40rem; height: auto; font-size: 12px }
.lexigraft th[scope=col] { vertical-align: bottom }
.lexigraft .charts { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(28rem, 100%), 1fr)); gap: 0 2em }
</style>"""


def _token(text: str, title: str = "", *, marked: bool = False) -> str:
    """`text` must have been made visible."""
    tip = f' title="{escape(visible(title))}"' if title else ""
    return f'<span class="token{" marked" * marked}"{tip}>{escape(text)}</span>'


def fragment(parts: Iterable[str]) -> str:
    """Some parts with their style, to be set inside another page."""
    return f'<div class="lexigraft">{_STYLE}\n' + "\n".join(parts) + "</div>"


def _text(text: str) -> str:
    return escape(visible(text))


def heading(text: str) -> str:
    return f"<h2>{_text(text)}</h2>"


def paragraph(text: str) -> str:
    return f"<p>{_text(text)}</p>"


def remark(text: str) -> str:
    return f"<p><small>{_text(text)}</small></p>"


def table(rows: Sequence[Sequence[str]], names: int = 1) -> str:
    """The first row has the headings. The first `names` columns name each row, and the others hold numbers."""

    def cell(row: int, column: int, text: str) -> str:
        if row and column >= names:
            return f"<td>{_text(text)}</td>"
        style = ' class="name"' * (column < names)
        return f'<th scope="{"row" if row else "col"}"{style}>{_text(text)}</th>'

    lines = ("".join(cell(row, *item) for item in enumerate(cells)) for row, cells in enumerate(rows))
    return '<div class="scrolls"><table>' + "\n".join(f"<tr>{line}</tr>" for line in lines) + "</table></div>"


def charts(titled: Iterable[tuple[str, str]]) -> str:
    """Some plots side by side, each under its title."""
    return '<div class="charts">' + "\n".join(f"<div>{heading(title)}{svg}</div>" for title, svg in titled) + "</div>"


def example(splits: Iterable[tuple[str, Sequence[str]]]) -> str:
    """One text in coloured tokens, with a row for each tokenizer's name and tokens."""
    rows = (
        f"<small>{_text(name)}<br>{counted(len(tokens), 'token')}</small>"
        f'<div class="tokens whole">{"".join(_token(visible(token)) for token in tokens)}</div>'
        for name, tokens in splits
    )
    return '<div class="example">' + "\n".join(rows) + "</div>"


def token_list(entries: Iterable[tuple[str, str, int]], more: int) -> str:
    """Each entry is a token's text, what pointing at it shows, and its count. `more` entries were left out."""
    spans = [
        f"<span>{_token(visible(text), title)}{f'<small> {count:,}</small>' if count else ''}</span>"
        for text, title, count in entries
    ]
    rest = [f"<small>and {more:,} more</small>"] if more > 0 else []
    return f'<div class="tokens whole">{"  ".join(spans + rest)}</div>'


def page(title: str, body: str) -> str:
    """A fragment as a page of its own."""
    return f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{_text(title)}</title>
</head>
<body style="max-width: 64rem; margin: 2rem auto; padding: 0 1rem; font-family: system-ui, sans-serif">
<h1>{_text(title)}</h1>
{body}
</body>
</html>
"""
