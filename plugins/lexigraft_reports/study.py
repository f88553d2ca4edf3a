"""The table of a study, with a row for each run, and its forms: text, CSV, JSON and a page with plots."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import ClassVar, Final, Literal

import msgspec
from attrs import field, frozen

import lexigraft_reports.html as html
from lexigraft.plugin import counted
from lexigraft_reports.display import number, storable, table
from lexigraft_reports.plot import bar_chart, line_plot
from lexigraft_reports.saving import as_csv, save_report

_MOST_PLOTS: Final = 24
_WIDTH: Final = 120
_HEADING_WIDTH: Final = 9


@frozen
class StudyRow:
    """One run of a study."""

    values: Mapping[str, str | float]
    """Of the swept variables."""
    figures: Mapping[str, float] = field(factory=dict)
    """By names such as `compare.gain`, which start with the step that reported them."""
    status: Literal["done", "unchanged", "failed"] = "done"
    error: str | None = None

    @property
    def label(self) -> str:
        return ", ".join(f"{name}={value}" for name, value in self.values.items())


@frozen
class StudyTable:
    """Every run's figures. `str` gives a table for the terminal, and a notebook shows plots too."""

    name: str
    """That of the pipeline file."""
    rows: tuple[StudyRow, ...]

    def _figures(self) -> list[str]:
        return list(dict.fromkeys(name for row in self.rows for name in row.figures))

    def _cells(self) -> tuple[list[list[str]], int]:
        """The headings and then the runs, and how many columns name a run. Columns of zeros are left out."""
        figures = [name for name in self._figures() if any(row.figures.get(name) for row in self.rows)]
        has_failed = any(row.status == "failed" for row in self.rows)
        names = [*self.rows[0].values, *["status"] * has_failed]
        return [
            [*names, *map(_in_words, figures)],
            *(
                [*map(str, row.values.values()), *[row.status] * has_failed]
                + [number(row.figures[name]) if name in row.figures else "" for name in figures]
                for row in self.rows
            ),
        ], len(names)

    def __str__(self) -> str:
        """Headings take several lines, and the columns that a terminal has no room for go on below."""
        (headings, *rows), names = self._cells()
        wrapped = [textwrap.wrap(text, _HEADING_WIDTH, break_long_words=False) for text in headings]
        height = max(map(len, wrapped), default=0)
        columns = [[""] * (height - len(lines)) + lines + [row[at] for row in rows] for at, lines in enumerate(wrapped)]

        def lines_of(block: Sequence[list[str]]) -> list[str]:
            text = table(list(zip(*columns[:names], *block, strict=True)), names=names)
            return [line.rstrip() for line in text.split("\n") if line.strip()]

        blocks: list[list[list[str]]] = [[]]
        for column in columns[names:]:
            if blocks[-1] and max(map(len, lines_of([*blocks[-1], column]))) > _WIDTH:
                blocks.append([])
            blocks[-1].append(column)
        return "\n\n".join("\n".join(lines_of(block)) for block in blocks)

    def to_csv(self) -> str:
        """A line for each run: its variables, its figures, and its error if it failed."""
        figures = self._figures()
        rows = ([*row.values.values(), *map(row.figures.get, figures), row.error] for row in self.rows)
        return as_csv([[*self.rows[0].values, *figures, "run.error"], *rows])

    def to_json(self) -> str:
        """A list with the attributes of each run."""
        return msgspec.json.format(msgspec.json.encode(_storable(msgspec.to_builtins(self.rows))), indent=2).decode()

    def to_html(self) -> str:
        """A page that needs no other file."""
        return html.page(f"Study {self.name}", self._repr_html_())

    def _repr_html_(self) -> str:
        parts = [html.table(*self._cells())]
        parts += [html.paragraph(f"The run {row.label} failed: {row.error}") for row in self.rows if row.error]
        plotted = list(filter(self._is_news, self._figures()))
        parts.append(html.charts((_in_words(name), self._plot(name)) for name in plotted[:_MOST_PLOTS]))
        if len(plotted) > _MOST_PLOTS:
            parts.append(html.remark(f"The table has {counted(len(plotted) - _MOST_PLOTS, 'more figure')}."))
        return html.fragment(parts)

    def _is_news(self, figure: str) -> bool:
        """Whether it differs between the runs, and does not only repeat a variable."""
        points = self._points(figure)
        repeats = any(all(row.values[name] == value for row, value in points) for name in self.rows[0].values)
        return len({value for _, value in points}) > 1 and not repeats

    def _points(self, figure: str) -> list[tuple[StudyRow, float]]:
        return [(row, row.figures[figure]) for row in self.rows if math.isfinite(row.figures.get(figure, math.nan))]

    def _plot(self, figure: str) -> str:
        """Against the numeric variable that has the most values, with a line for each choice of the others."""
        points, measure = self._points(figure), _in_words(figure.rpartition(".")[2])
        choices = {name: {row.values[name] for row, _ in points} for name in self.rows[0].values}
        varied = [name for name, values in choices.items() if len(values) > 1]
        numeric = [name for name in varied if not any(isinstance(value, str) for value in choices[name])]
        across = max(numeric, key=lambda name: len(choices[name]), default=varied[-1])
        groups: dict[str, list[tuple[str | float, float]]] = {}
        for row, value in points:
            label = ", ".join(f"{name}={row.values[name]}" for name in varied if name != across)
            groups.setdefault(label, []).append((row.values[across], value))
        if numeric:
            lines = {label: sorted((float(x), y) for x, y in line) for label, line in groups.items()}
            return line_plot(lines, across, measure)
        return bar_chart({label: {str(x): y for x, y in bars} for label, bars in groups.items()}, measure)

    FORMS: ClassVar = ("html", "json", "csv", "txt")
    """The suffixes of the files that `save` writes."""

    def save(self, path: str | PathLike[str]) -> None:
        """Write the table in the form that the name asks for: .html, .json, .csv or .txt."""
        save_report(path, {"html": self.to_html, "json": self.to_json, "csv": self.to_csv, "txt": self.__str__})


def _in_words(figure: str) -> str:
    return figure.replace(".", " ").replace("_", " ")


def _storable(value: object) -> object:
    if isinstance(value, dict):
        return {storable(key): _storable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_storable, value))
    return storable(value) if isinstance(value, str) else value
