"""What people read about tokenizers: evaluations, comparisons, checks and inspections."""

from typing import TYPE_CHECKING

from lexigraft import Encoding
from lexigraft.plugin import hookimpl, lazy_names

if TYPE_CHECKING:
    from lexigraft_reports.comparison import Entry, Example, FileRow, Point, Side
    from lexigraft_reports.display import readable, token_row, visible
    from lexigraft_reports.evaluation import Measures, Sample
    from lexigraft_reports.findings import Finding
    from lexigraft_reports.inspection import inspect
    from lexigraft_reports.saving import report_form

LEXIGRAFT_HOOK_API = 1
LEXIGRAFT_REQUIRES = ("lexigraft_readers",)

__all__ = [
    "Entry",
    "Example",
    "FileRow",
    "Finding",
    "Measures",
    "Point",
    "Sample",
    "Side",
    "inspect",
    "readable",
    "report_form",
    "token_row",
    "visible",
]
__getattr__ = lazy_names(
    __name__,
    {"Finding": "findings", "inspect": "inspection", "report_form": "saving"}
    | dict.fromkeys(("Entry", "Example", "FileRow", "Point", "Side"), "comparison")
    | dict.fromkeys(("Measures", "Sample"), "evaluation")
    | dict.fromkeys(("readable", "token_row", "visible"), "display"),
)


@hookimpl
def lexigraft_names() -> dict[str, str]:
    return {
        "Comparison": "lexigraft_reports.comparison:Comparison",
        "Evaluation": "lexigraft_reports.evaluation:Evaluation",
        "Findings": "lexigraft_reports.findings:Findings",
        "check": "lexigraft_reports.operations:check",
        "compare": "lexigraft_reports.operations:compare",
        "evaluate": "lexigraft_reports.operations:evaluate",
    }


@hookimpl
def lexigraft_operations() -> dict[str, str]:
    names = {"check": "CHECK", "compare": "compare", "evaluate": "EVALUATE", "inspect": "inspect_text", "show": "show"}
    return {name: f"{__name__}.operations:{attribute}" for name, attribute in names.items()}


@hookimpl(trylast=True)
def lexigraft_html(value: object) -> str | None:
    from lexigraft_reports.html import encoding_html

    return encoding_html(value) if isinstance(value, Encoding) else None


@hookimpl
def lexigraft_moved(module: str) -> str | None:
    moved = ("lexigraft.reports", "lexigraft.reports.checking", "lexigraft.reports.comparison")
    return module.replace(".", "_", 1) if module in moved else None
