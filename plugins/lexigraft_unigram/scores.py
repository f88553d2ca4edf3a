"""Scores as `tokenizers` reads them.

Its JSON parser can miss the nearest float by one step, and that is enough to settle a tie between two splits the other
way. So a score is kept as the text that is saved, and its value is always taken from that text in the same manner.
"""

import math

DECIMALS = 6
"""Learned scores have so few decimals that every parser reads them alike."""

MARGIN = 0.05
"""By how much a piece that is added to a model beats a split of its text. Half of it is taken to be a safe lead.

SentencePiece sums the scores of a whole document in single precision, so each addition may be off by 1/256.
"""

_MAX_SIGNIFICAND = (1 << 64) - 1
_MAX_DIGITS = 19
_MAX_POWER = 308
_MAX_EXACT_POWER = 22
_POWERS_OF_TEN = [float(10**power) for power in range(_MAX_POWER + 1)]


def just_above(score: float, margin: float) -> float:
    """A slightly higher score. The least margin grows with a huge one, so that rounding cannot swallow it."""
    return round(score + max(margin, 1e-5, abs(score) * 1e-9), DECIMALS)


def is_symbol(piece: str, score: float) -> bool:
    """Whether a piece has the score that SentencePiece gives a user-defined symbol, which no trainer would."""
    return len(piece) > 1 and score > 0 and math.isclose(score, (len(piece.encode()) - 1) / 10, abs_tol=1e-6)


def score_value(number: str) -> float:
    """The leading digits of a JSON number, rounded to a float and then scaled by a power of ten; inf if too large.

    >>> score_value("-2.5"), score_value("-2.0122928619384766")
    (-2.5, -2.012292861938477)
    """
    if len(number) <= 15 and number.lstrip("-").replace(".", "", 1).isdigit():
        return float(number)  # with so few digits, no step below is inexact but the last
    mantissa, _, power = number.lstrip("-").lower().partition("e")
    whole, _, fraction = mantissa.partition(".")
    significand, taken = _append_digits(0, whole)
    exponent = len(whole) - taken
    significand, taken = _append_digits(significand, fraction)
    exponent += int(max(-1e9, min(float(power or 0), 1e9))) - taken
    value = float(significand)
    while value and exponent < -_MAX_POWER:
        value, exponent = value / _POWERS_OF_TEN[_MAX_POWER], exponent + _MAX_POWER
    if value and exponent < 0:
        value /= _POWERS_OF_TEN[-exponent]
    elif value:
        value *= _POWERS_OF_TEN[exponent] if exponent <= _MAX_POWER else math.inf
    return -value if number.startswith("-") else value


def exact_number(value: float) -> bytes | None:
    """A JSON number that `tokenizers` and an exact parser both read as this float. A few floats have none.

    If a float holds both the digits and the power of ten exactly, their quotient is rounded only once.

    >>> exact_number(-2.0122928619384766)
    b'-2012292861938476544e-18'
    """
    most = min(_MAX_EXACT_POWER, _MAX_DIGITS - 1 - math.floor(math.log10(abs(value) or 1)))
    for power in range(most, max(most - 4, -1), -1):
        digits = value * _POWERS_OF_TEN[power]
        if digits / _POWERS_OF_TEN[power] == value and digits.is_integer():
            return b"%de-%d" % (digits, power)
    return None


def _append_digits(significand: int, digits: str) -> tuple[int, int]:
    """The significand with as many of the digits as 64 bits hold, and how many those are."""
    if digits and len(digits) < 20 and (longer := significand * 10 ** len(digits) + int(digits)) <= _MAX_SIGNIFICAND:
        return longer, len(digits)
    for taken, digit in enumerate(digits):
        if significand * 10 + int(digit) > _MAX_SIGNIFICAND:
            return significand, taken
        significand = significand * 10 + int(digit)
    return significand, len(digits)
