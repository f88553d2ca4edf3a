"""The numbers of a step's report, each under a name."""

from collections.abc import Iterator

from lexigraft_workflows.cli.streams import as_data


def figures_of(report: object, step: str) -> dict[str, float]:
    """What the report's `key_figures` gives, or else every number of its JSON that is in no list."""
    return dict(_numbers(report.key_figures() if hasattr(report, "key_figures") else as_data(report), step))


def _numbers(value: object, name: str) -> Iterator[tuple[str, float]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _numbers(item, f"{name}.{key}")
    elif isinstance(value, int | float):
        yield name, int(value) if isinstance(value, int) else float(value)
