"""The charts of the reports, as inline SVG. All text is escaped here."""

import math
from collections.abc import Mapping, Sequence
from html import escape
from typing import Final

from lexigraft_reports.display import number, visible

_LEFT: Final = 84
_RIGHT: Final = 610
_TOP: Final = 14
_BOTTOM: Final = 254
_COLOURS: Final = ("#2b87c8", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#999999")
_DASHES: Final = ("none", "6 3", "2 3")
_BAR_LEFT: Final = 190
_ROW: Final = 20


def _ticks(values: Sequence[float]) -> list[float]:
    """About five round values that enclose all of `values`. They are whole numbers if those are."""
    low, high = min(values), max(values)
    rough = max((high - low) / 5, 1 if all(value == int(value) for value in values) else 1e-9, abs(high) * 1e-6)
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    first = math.floor(low / step)
    return [step * at for at in range(first, max(first + 1, math.ceil(high / step)) + 1)]


def _label(x: float, y: float, text: str, anchor: str = "middle", more: str = "", most: int = 90) -> str:
    """Names are often paths, whose ends tell them apart, so a long one loses its start."""
    text = visible(text)
    text = escape(text if len(text) <= most else "…" + text[1 - most :])
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" fill="currentColor"{more}>{text}</text>'


def _tip(text: str) -> str:
    return f"<title>{escape(visible(text))}</title>"


def _svg(height: float, summary: str, parts: Sequence[str]) -> str:
    head = f'<svg viewBox="0 0 640 {height}" role="img" aria-label="{escape(visible(summary))}">'
    return "\n".join([head, *parts, "</svg>"])


def line_plot(
    lines: Mapping[str, Sequence[tuple[float, float]]], across: str, up: str, *, unit: str = "", summary: str = ""
) -> str:
    """A line through each name's points. `across` and `up` name the axes, and `unit` follows the values of `up`."""
    xs, ys = (_ticks([point[axis] for line in lines.values() for point in line]) for axis in (0, 1))

    def x(value: float) -> float:
        return _LEFT + (_RIGHT - _LEFT) * (value - xs[0]) / (xs[-1] - xs[0])

    def y(value: float) -> float:
        return _BOTTOM - (_BOTTOM - _TOP) * (value - ys[0]) / (ys[-1] - ys[0])

    parts, height = [], _BOTTOM + 46
    for tick in ys:
        parts.append(f'<path d="M{_LEFT} {y(tick):.1f}H{_RIGHT}" stroke="{"#8884" if tick else "#888"}"/>')
        parts.append(_label(_LEFT - 8, y(tick) + 4, f"{tick:,.10g}{unit}", "end"))
    parts += [_label(x(tick), _BOTTOM + 18, f"{tick:,.10g}") for tick in xs]
    parts.append(_label((_LEFT + _RIGHT) / 2, _BOTTOM + 40, across))
    parts.append(_label(-(_TOP + _BOTTOM) / 2, 12, up, more=' transform="rotate(-90)"', most=40))
    for at, (name, line) in enumerate(lines.items()):
        colour, dashes = _COLOURS[at % len(_COLOURS)], _DASHES[at // len(_COLOURS) % len(_DASHES)]
        stroke = f'fill="none" stroke="{colour}" stroke-width="2" stroke-dasharray="{dashes}"'
        parts.append(f'<polyline points="{" ".join(f"{x(a):.1f},{y(b):.1f}" for a, b in line)}" {stroke}/>')
        for a, b in line:
            tip = _tip(f"{name}{', ' * bool(name)}{across} {a:,.10g}: {number(b)}{unit}")
            parts.append(f'<circle cx="{x(a):.1f}" cy="{y(b):.1f}" r="3" fill="{colour}">{tip}</circle>')
        if name:
            height += _ROW
            parts += [f'<path d="M{_LEFT} {height - 10}h24" {stroke}/>', _label(_LEFT + 32, height - 6, name, "start")]
    return _svg(height, summary or f"{up} against {across}", parts)


def gain_plot(curve: Sequence[tuple[int, float]]) -> str:
    """The rise in bytes per token against the tokens added, in percent of the first point's."""
    points = [(added, 100 * (bytes_per_token / curve[0][1] - 1)) for added, bytes_per_token in curve]
    summary = f"Bytes per token rise by {points[-1][1]:.1f}% with {points[-1][0]:,} tokens added"
    return line_plot({"": points}, "tokens added", "gain in bytes per token", unit="%", summary=summary)


def bar_chart(groups: Mapping[str, Mapping[str, float]], measure: str) -> str:
    """A bar for each name in each group, all on one scale and all from zero."""
    ticks = _ticks([0, *(value for bars in groups.values() for value in bars.values())])

    def x(value: float) -> float:
        return _BAR_LEFT + (_RIGHT - 40 - _BAR_LEFT) * (value - ticks[0]) / (ticks[-1] - ticks[0])

    parts, y = [], 0
    for group, bars in groups.items():
        y += _ROW * bool(group) + 8
        parts.append(_label(0, y - 8, group, "start", ' font-weight="bold"', most=70))
        for at, (name, value) in enumerate(bars.items()):
            left, right = sorted((x(0), x(value)))
            colour = _COLOURS[at % len(_COLOURS)]
            shape = f'x="{left:.1f}" y="{y}" width="{right - left:.1f}" height="16" fill="{colour}"'
            parts.append(_label(_BAR_LEFT - 8, y + 12, name, "end", most=26))
            parts.append(f"<rect {shape}>{_tip(f'{name}: {number(value)}')}</rect>")
            parts.append(_label(right + 5, y + 12, number(value), "start"))
            y += _ROW
    parts.append(f'<path d="M{_BAR_LEFT} {y + 4}H{x(ticks[-1]):.1f}" stroke="#888"/>')
    parts += [_label(x(tick), y + 20, f"{tick:,.10g}") for tick in ticks]
    parts.append(_label((_BAR_LEFT + x(ticks[-1])) / 2, y + 40, measure))
    return _svg(y + 48, measure, parts)
