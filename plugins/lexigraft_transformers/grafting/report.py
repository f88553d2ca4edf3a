"""What a graft changed and what it checked."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Final

import attrs

from lexigraft import Tokenizer
from lexigraft.plugin import counted, quoted
from lexigraft_transformers.grafting.configs import value_at

if TYPE_CHECKING:
    from lexigraft_transformers.grafting.plan import GraftPlan

NEW_IDS: Final = "new_token_ids.json"


@attrs.define(kw_only=True)
class GraftReport:
    """What a graft changed and what it checked. Printing it gives the summary that `lexigraft graft` shows."""

    tokenizer: Tokenizer
    """The tokenizer that goes with the model: the new one, renumbered if the model needs that."""
    new_ids: list[int] = attrs.field(repr=False)
    """The ids of the tokens whose rows are new. A saved folder lists them in `new_token_ids.json`."""
    changed: list[str]
    checked: list[str] = attrs.field(factory=list)
    not_checked: list[str] = attrs.field(factory=list)
    left_out: list[str] = attrs.field(factory=list)
    """The files and folders of the base model that no loader needs, or that were made for the old vocabulary."""

    def __str__(self) -> str:
        groups = {
            "Changed": self.changed,
            "Left out, as the new model does not need them": [quoted(name) for name in self.left_out],
            "Checked": self.checked,
            "Not checked": self.not_checked,
        }
        return "\n".join("\n  ".join([f"{title}:", *lines]) for title, lines in groups.items() if lines)


def report_of(plan: "GraftPlan", shapes: Mapping[str, Sequence[int]], generates: bool) -> GraftReport:
    """`shapes` are the new ones of the tensors that changed."""
    tokens = plan.tokens
    moved = sum(at != old_id for at, old_id in tokens.kept.items())
    removed = len(tokens.old.tokens) - len(tokens.moved)
    lines = [
        f"tokens: {len(tokens.kept):,} kept ({moved:,} at other ids), {len(tokens.parts):,} new, {removed:,} removed"
    ]
    lines += plan.notes
    if plan.renumbered:
        lines.append(
            f"tokenizer: {counted(len(plan.renumbered), 'token')} renumbered: {'; '.join(plan.numbering.reasons)}"
        )
    lines += [f"tensor {quoted(name)}: {list(plan.shapes[name])} to {list(shapes[name])}" for name in shapes]
    for key, value in plan.config_changes.items():
        lines.append(f"config {quoted('.'.join(key))}: {_change(value_at(plan.config, key), value)}")
    for name, value in plan.generation_changes.items() if generates else ():
        lines.append(f"generation config {quoted(name)}: {_change(plan.generation.get(name), value)}")
    return GraftReport(tokenizer=plan.new, new_ids=plan.new_ids, changed=lines)


def write_new_ids(folder: Path, report: GraftReport) -> None:
    (folder / NEW_IDS).write_text(f"{report.new_ids}\n", "utf-8")


def _change(before: Any, after: Any) -> str:
    return f"{before!r} to {after!r}" if len(f"{before}{after}") < 60 else f"now has {len(after or ()):,} entries"
