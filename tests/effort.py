"""How hard the random and the exhaustive tests try. LEXIGRAFT_TEST_EFFORT=1 gives their long form."""

import os

EFFORT = float(os.environ.get("LEXIGRAFT_TEST_EFFORT") or 0.25)
IS_LONG = EFFORT >= 1


def rounds(in_long_form):
    """How many random cases to try."""
    return max(5, round(in_long_form * EFFORT))


def sampled(items, step, start=0):
    """Every item in the long form, and otherwise one in `step`."""
    return items if IS_LONG else items[start % step :: step]
