"""What people read about tokenizers: comparisons, checks and inspections."""

from typing import TYPE_CHECKING

from lexigraft import Encoding
from lexigraft.plugin import hookimpl, lazy_names

if TYPE_CHECKING:
    from lexigraft_reports.checking import Finding
    from lexigraft_reports.comparison import report_form
    from lexigraft_reports.display import readable, token_row, visible
    from lexigraft_reports.inspection import inspect

LEXIGRAFT_HOOK_API = 1
LEXIGRAFT_REQUIRES = ("lexigraft_transformers",)

__all__ = ["Finding", "inspect", "readable", "report_form", "token_row", "visible"]
__getattr__ = lazy_names(
    __name__,
    {"Finding": "checking", "inspect": "inspection", "report_form": "comparison"}
    | dict.fromkeys(("readable", "token_row", "visible"), "display"),
)


@hookimpl
def lexigraft_names() -> dict[str, str]:
    return {
        "Comparison": "lexigraft_reports.comparison:Comparison",
        "Findings": "lexigraft_reports.checking:Findings",
        "check": "lexigraft_reports.checking:check",
        "compare": "lexigraft_reports.comparing:compare",
    }


@hookimpl(trylast=True)
def lexigraft_html(value: object) -> str | None:
    from lexigraft_reports.html import encoding_html

    return encoding_html(value) if isinstance(value, Encoding) else None


@hookimpl
def lexigraft_moved(module: str) -> str | None:
    moved = ("lexigraft.reports", "lexigraft.reports.checking", "lexigraft.reports.comparison")
    return module.replace(".", "_", 1) if module in moved else None
