"""What a calibration did."""

from typing import Any

import attrs


@attrs.frozen(kw_only=True, slots=False)
class CalibrationReport:
    """What `calibrate` did. The figures are of passages that it held out, and lower is better."""

    rows: int
    """How many tokens are new."""
    tokens: int = 0
    """How many tokens it trained on."""
    measure: str | None = None
    before: float | None = None
    """With the rows that it began with; None if there was nothing to train."""
    after: float | None = None
    """With the rows that the model has now."""
    skipped: tuple[str, ...] = ()
    """A sentence on each part of the method that could not run."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"skipped": ()} | state)  # a pickle of version 0.2.0 lacks that field

    def __str__(self) -> str:
        if self.before is None or self.after is None:
            result = "no rows were trained"
        elif not self.after < self.before:
            result = "calibration did not improve the new rows on held-out text, so they are as they were"
        else:
            result = (
                f"calibrated {self.rows:,} new rows on {self.tokens:,} tokens; "
                f"{self.measure} on held-out text went from {self.before:.4g} to {self.after:.4g}"
            )
        return "\n".join([result, *self.skipped])
