"""Saving a report in the form that the name of its file asks for."""

import os
from collections.abc import Callable, Collection, Mapping

from lexigraft import InvalidValueError
from lexigraft.plugin import StrPath, checked, write_atomically


@checked
def report_form(path: StrPath, forms: Collection[str] = ("html", "json", "txt")) -> str:
    """The one of `forms` that a name ends with. A job calls it first, so that a wrong name wastes no work."""
    suffix = os.path.splitext(path)[1].lower().removeprefix(".")
    if (form := "html" if suffix == "htm" else suffix) not in forms:
        *others, last = forms
        raise InvalidValueError(f"{path}: end the name of a report with .{', .'.join(others)} or .{last}")
    return form


def save_report(path: StrPath, forms: Mapping[str, Callable[[], str]]) -> None:
    text = forms[report_form(path, forms)]()
    write_atomically(path, (text.rstrip("\n") + "\n").encode())
