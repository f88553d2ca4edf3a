"""What `check` found."""

from typing import Literal

import attrs
import msgspec
from attrs import frozen

from lexigraft.plugin import counted
from lexigraft_reports.display import visible

Kind = Literal["file", "shared id", "model", "unreachable", "role", "post-processor", "padding", "weights", "untrained"]


@frozen
class Finding:
    """One thing that is wrong or unusual."""

    kind: Kind
    message: str
    tokens: tuple[str, ...] = ()
    """All the tokens concerned; the message names only the first few."""


@frozen
class Findings:
    """Faults give wrong ids or errors, or waste an entry that someone meant to use. Notes are common in sound files."""

    faults: tuple[Finding, ...] = ()
    notes: tuple[Finding, ...] = ()

    @property
    def ok(self) -> bool:
        return not self.faults

    def summary(self) -> str:
        notes = f", {counted(len(self.notes), 'note')}" if self.notes else ""
        return (counted(len(self.faults), "fault") if self.faults else "no faults") + notes

    def __str__(self) -> str:
        groups = (("fault", self.faults), ("note", self.notes))
        lines = [f"{level}: {found.kind}: {visible(found.message)}" for level, group in groups for found in group]
        return "\n".join([*lines, self.summary()])

    def to_json(self) -> str:
        return msgspec.json.format(msgspec.json.encode({"ok": self.ok} | attrs.asdict(self)), indent=2).decode()


class StrictFindings(Findings):
    """Findings for which a note is a failure too."""

    @property
    def ok(self) -> bool:
        return not (self.faults or self.notes)
