"""The charts of the reports, as inline SVG."""

import math
from collections.abc import Mapping, Sequence
from html import escape
from typing import Final

from lexigraft_reports.display import visible

_LEFT: Final = 64
_RIGHT: Final = 610
_TOP: Final = 14
_BOTTOM: Final = 254
_COLOUR: Final = "#2b87c8"
_BAR_COLOURS: Final = (_COLOUR, "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#999999")
_BAR_LEFT: Final = 190
_BAR_STEP: Final = 20


def _ticks(largest: float, least_step: float) -> list[float]:
    """About five round values, from 0 to one that is no less than `largest`."""
    rough = max(largest / 5, least_step)
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    return [step * at for at in range(max(1, math.ceil(largest / step)) + 1)]


def _label(x: float, y: float, text: str, anchor: str = "middle", more: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" fill="currentColor"{more}>{text}</text>'


def gain_plot(curve: Sequence[tuple[int, float]]) -> str:
    """The rise in bytes per token against the tokens added, in percent of the first point's."""
    points = [(added, 100 * (bytes_per_token / curve[0][1] - 1)) for added, bytes_per_token in curve]
    most_added, last_gain = points[-1]
    across, up = _ticks(most_added, 1), _ticks(last_gain, 0.01)

    def x(added: float) -> float:
        return _LEFT + (_RIGHT - _LEFT) * added / across[-1]

    def y(gain: float) -> float:
        return _BOTTOM - (_BOTTOM - _TOP) * gain / up[-1]

    summary = f"Bytes per token rise by {last_gain:.1f}% with {most_added:,} tokens added"
    parts = [f'<svg viewBox="0 0 640 300" role="img" aria-label="{summary}">']
    for gain in up:
        parts.append(f'<path d="M{_LEFT} {y(gain):.1f}H{_RIGHT}" stroke="#8884"/>')
        parts.append(_label(_LEFT - 8, y(gain) + 4, f"{gain:g}%", "end"))
    parts += [_label(x(added), _BOTTOM + 18, f"{added:,.0f}") for added in across]
    parts.append(_label((_LEFT + _RIGHT) / 2, _BOTTOM + 40, "tokens added"))
    parts.append(_label(-(_TOP + _BOTTOM) / 2, 12, "gain in bytes per token", more=' transform="rotate(-90)"'))
    line = " ".join(f"{x(added):.1f},{y(gain):.1f}" for added, gain in points)
    parts.append(f'<polyline points="{line}" fill="none" stroke="{_COLOUR}" stroke-width="2"/>')
    for added, gain in points:
        tip = f"<title>{added:,} tokens: +{gain:.1f}%</title>"
        parts.append(f'<circle cx="{x(added):.1f}" cy="{y(gain):.1f}" r="3" fill="{_COLOUR}">{tip}</circle>')
    return "\n".join([*parts, "</svg>"])


def bar_chart(groups: Mapping[str, Mapping[str, float]], measure: str) -> str:
    """A bar for each name in each group, all on one scale that starts at zero."""
    ticks = _ticks(max(value for bars in groups.values() for value in bars.values()), 0.01)
    scale = (_RIGHT - 20 - _BAR_LEFT) / ticks[-1]
    parts, y = [], 0
    for group, bars in groups.items():
        y += _BAR_STEP + 8
        parts.append(_label(0, y - 8, _shortened(group, 70), "start", ' font-weight="bold"'))
        for at, (name, value) in enumerate(bars.items()):
            colour, width = _BAR_COLOURS[at % len(_BAR_COLOURS)], value * scale
            tip = f"<title>{escape(visible(name))}: {value:.3f}</title>"
            parts.append(_label(_BAR_LEFT - 8, y + 12, _shortened(name, 26), "end"))
            parts.append(f'<rect x="{_BAR_LEFT}" y="{y}" width="{width:.1f}" height="16" fill="{colour}">{tip}</rect>')
            parts.append(_label(_BAR_LEFT + width + 5, y + 12, f"{value:.2f}", "start"))
            y += _BAR_STEP
    axis = [f'<path d="M{_BAR_LEFT} {y + 4}H{_RIGHT - 20}" stroke="#888"/>']
    axis += [_label(_BAR_LEFT + tick * scale, y + 20, f"{tick:g}") for tick in ticks]
    axis.append(_label((_BAR_LEFT + _RIGHT - 20) / 2, y + 40, measure))
    return "\n".join([f'<svg viewBox="0 0 640 {y + 48}" role="img" aria-label="{measure}">', *parts, *axis, "</svg>"])


def _shortened(name: str, most: int) -> str:
    """Names are often paths, whose ends tell them apart."""
    name = visible(name)
    return escape(name if len(name) <= most else "…" + name[1 - most :])
