"""The plot of gain against tokens added, as inline SVG."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Final

if TYPE_CHECKING:
    from lexigraft_reports.comparison import Point

_LEFT: Final = 64
_RIGHT: Final = 610
_TOP: Final = 14
_BOTTOM: Final = 254
_COLOUR: Final = "#2b87c8"


def _ticks(largest: float, least_step: float) -> list[float]:
    """About five round values, from 0 to one that is no less than `largest`."""
    rough = max(largest / 5, least_step)
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    return [step * at for at in range(max(1, math.ceil(largest / step)) + 1)]


def _label(x: float, y: float, text: str, anchor: str = "middle", more: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" fill="currentColor"{more}>{text}</text>'


def gain_plot(curve: Sequence["Point"]) -> str:
    """The rise in bytes per token, in percent of the first point's."""
    points = [(point.added, 100 * (point.bytes_per_token / curve[0].bytes_per_token - 1)) for point in curve]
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
