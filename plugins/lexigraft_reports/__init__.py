"""What people read about tokenizers: evaluations, comparisons, checks and inspections."""

from typing import TYPE_CHECKING

import lazy_loader

from lexigraft.plugin import hookimpl

if TYPE_CHECKING:
    from lexigraft_reports import display, html, plot, saving
    from lexigraft_reports.comparison import Entry, Example, FileRow, Point, Side
    from lexigraft_reports.evaluation import Measures, Sample
    from lexigraft_reports.findings import Finding
    from lexigraft_reports.saving import report_form
    from lexigraft_reports.study import StudyRow, StudyTable
else:
    __getattr__, __dir__, _ = lazy_loader.attach(
        __name__,
        ["display", "html", "plot", "saving"],
        submod_attrs={
            "comparison": ["Entry", "Example", "FileRow", "Point", "Side"],
            "evaluation": ["Measures", "Sample"],
            "findings": ["Finding"],
            "saving": ["report_form"],
            "study": ["StudyRow", "StudyTable"],
        },
    )

LEXIGRAFT_HOOK_API = 1
LEXIGRAFT_REQUIRES = ("lexigraft_formats", "lexigraft_readers", "lexigraft_transformers")

__all__ = [
    "Entry",
    "Example",
    "FileRow",
    "Finding",
    "Measures",
    "Point",
    "Sample",
    "Side",
    "StudyRow",
    "StudyTable",
    "display",
    "html",
    "plot",
    "report_form",
    "saving",
]


@hookimpl
def lexigraft_operations() -> dict[str, str]:
    names = {"check": "CHECK", "compare": "compare", "evaluate": "EVALUATE", "inspect": "inspect", "show": "show"}
    return {name: f"{__name__}.operations:{attribute}" for name, attribute in names.items()}
