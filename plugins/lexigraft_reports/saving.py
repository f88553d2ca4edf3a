"""Saving a report in the form that the name of its file asks for."""

import csv
import io
import os
from collections.abc import Callable, Collection, Iterable, Mapping
from os import PathLike

from lexigraft import InvalidValueError
from lexigraft.plugin import checked, open_atomically
from lexigraft_formats import folders
from lexigraft_reports.display import visible


@checked
def report_form(path: str | PathLike[str], forms: Collection[str] = ("html", "json", "txt")) -> str:
    """The one of `forms` that a name ends with. A job calls it first, so that a wrong name wastes no work."""
    suffix = os.path.splitext(path)[1].lower().removeprefix(".")
    if (form := "html" if suffix == "htm" else suffix) not in forms:
        *others, last = forms
        raise InvalidValueError(f"{path}: end the name of a report with .{', .'.join(others)} or .{last}")
    return form


def as_csv(rows: Iterable[Iterable[object]]) -> str:
    out = io.StringIO()
    csv.writer(out, lineterminator="\n").writerows(map(_cell, row) for row in rows)
    return out.getvalue()


def _cell(value: object) -> object:
    """A spreadsheet takes text that starts with one of these signs for a formula, unless an apostrophe precedes it."""
    if not isinstance(value, str):
        return value
    return "'" * value.lstrip().startswith(("=", "+", "-", "@")) + visible(value)


def save_report(path: str | PathLike[str], forms: Mapping[str, Callable[[], str]]) -> None:
    """Write the text of the form that the name asks for."""
    text = forms[report_form(path, forms)]()
    folders.check_not_a_models(path)
    with open_atomically(path) as file:
        file.write((text.rstrip("\n") + "\n").encode())
