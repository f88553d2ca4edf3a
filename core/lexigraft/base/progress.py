"""Progress bars, on standard error and only if that is a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

Advance: TypeAlias = Callable[[int], object]


@contextmanager
def progress_bar(label: str, total: int | None = None, *, enabled: bool = True, unit: str = "") -> Iterator[Advance]:
    """Show a bar while the block runs. It gives a function that takes the amount done so far."""
    if not (enabled and sys.stderr is not None and sys.stderr.isatty()):
        yield lambda done: None
        return
    from tqdm import tqdm

    with tqdm(desc=label, total=total, unit=unit, unit_scale=True, leave=False, file=sys.stderr) as bar:
        yield lambda done: bar.update(done - bar.n)
