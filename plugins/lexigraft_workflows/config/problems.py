"""What is wrong with a config, each thing under the path of its key."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from typing import Any, Self

from lexigraft import FileError, InvalidValueError
from lexigraft.plugin import quoted


def join(path: str, key: str | int) -> str:
    """The path of a key or an index under another, as in `steps[1].corpus`."""
    if isinstance(key, int):
        return f"{path}[{key}]"
    key = key if key.isidentifier() else quoted(key)
    return f"{path}.{key}" if path else key


class ConfigError(InvalidValueError):
    """Pairs of a path and a cause. The paths grow at the front as the error travels outwards."""

    def __init__(self, problems: Iterable[tuple[str, str]]) -> None:
        self.problems = list(problems)
        super().__init__(self.problems)

    @classmethod
    def at(cls, path: str, cause: str) -> Self:
        return cls([(path, cause)])

    def __str__(self) -> str:
        return "\n".join(self._lines())

    def _lines(self) -> list[str]:
        return [f"{path}: {cause}" if path else cause for path, cause in self.problems]

    def under(self, outer: str) -> "ConfigError":
        return ConfigError(
            (f"{outer}.{path}" if outer and path and path[0] != "[" else outer + path, cause)
            for path, cause in self.problems
        )

    def in_file(self, path: str | PathLike[str]) -> FileError:
        return FileError("\n".join(f"{path}: {line}" for line in self._lines()))


class UsageError(InvalidValueError):
    """Options that do not go together. A command then exits as it does for any mistake in its arguments."""


class FailedReport(InvalidValueError):
    """A step has reported that all is not well. It stops a pipeline, and sets a command's exit code."""

    def __init__(self, step: str, report: Any) -> None:
        super().__init__(f"the {step} found {report.summary()}" if hasattr(report, "summary") else f"{step} failed")


@contextmanager
def blame(path: str) -> Iterator[None]:
    """Report a bad value that is found in the block as a problem of the key at `path`."""
    try:
        yield
    except ConfigError as error:
        raise error.under(path) from error.__cause__
    except InvalidValueError as error:
        raise ConfigError.at(path, str(error)) from error


def require_at_least(least: int, **numbers: int | None) -> None:
    for key, number in numbers.items():
        if number is not None and number < least:
            raise ConfigError.at(key, f"it must be at least {least}, not {number}")
