import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from effort import rounds
from lexigraft_transformers.backend.lists import lists_of
from support import pure

numbers = st.integers(0, 300) | st.integers(0, 2**32 - 1)


@pytest.mark.kernel
@settings(max_examples=rounds(100))
@given(st.lists(st.lists(st.tuples(numbers, numbers))))
def test_both_paths_give_the_rows_back(rows):
    spans = np.array([span for row in rows for span in row], np.uint32).reshape(-1, 2)
    sizes, starts = [*map(len, rows)], [[start for start, _ in row] for row in rows]
    with pure():
        assert (lists_of(spans, sizes), lists_of(spans[:, 0], sizes)) == (rows, starts)
    assert (lists_of(spans, sizes), lists_of(spans[:, 0], sizes)) == (rows, starts)
