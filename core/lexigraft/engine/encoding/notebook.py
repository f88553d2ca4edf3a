"""How a notebook shows an encoding."""

from collections.abc import Sequence
from html import escape
from itertools import cycle

from lexigraft.base.errors import counted
from lexigraft.protocols.stages import Span

_MOST_TOKENS = 2000
_COLOURS = ("#56b4e955", "#e69f0055", "#009e7344", "#cc79a755")  # translucent, for light and dark notebooks alike


def coloured(
    texts: Sequence[object],
    tokens: Sequence[str],
    ids: Sequence[int],
    offsets: Sequence[Span],
    sequences: Sequence[int | None],
) -> str:
    """The texts in HTML, with each token's span in a colour. Pointing at a span shows its tokens and ids."""
    parts, colours = [], cycle(_COLOURS)
    done: dict[int, int] = {}
    at, shown = 0, min(len(ids), _MOST_TOKENS)
    while at < shown:
        first, sequence, (start, end) = at, sequences[at], offsets[at]
        label, at = tokens[first], at + 1
        if sequence is not None and isinstance(text := texts[sequence], str):  # else a fixed token, or pre-split input
            while at < shown and sequences[at] == sequence and offsets[at][0] < end:  # the bytes of one character
                end, at = max(end, offsets[at][1]), at + 1
            parts.append(_escaped(text[done.get(sequence, start) : start]))
            label, done[sequence] = text[start:end], end
        title = _escaped(", ".join(f"{tokens[part]} {ids[part]}" for part in range(first, at)))
        style = f"background: {next(colours)}; margin-right: 1px; unicode-bidi: isolate"
        style += "; font-weight: bold" * (sequence is None)
        parts.append(f'<span class="token" style="{style}" title="{title}">{_escaped(label)}</span>')
    note = counted(len(ids), "token") + f", of which the first {shown:,} are shown" * (shown < len(ids))
    style = "font: 14px/1.9 ui-monospace, monospace; white-space: pre-wrap; overflow-wrap: anywhere"
    return f'<div style="{style}">{"".join(parts)}</div><small>{note}</small>'


def _escaped(text: str) -> str:
    """Text that stays text in a page, where each unseen character is spelled out and a line break also breaks."""
    return escape("".join(char if char.isprintable() else ascii(char)[1:-1] + "\n" * (char == "\n") for char in text))
