"""How a function declares itself as an operation, which gives it a command, a pipeline step and their help."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Annotated, Any, Literal, Protocol, TypeAlias, runtime_checkable

from attrs import field, frozen

from lexigraft.base.files import StrPath

if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace


@frozen
class Operation:
    """A function with more to declare than its signature can say. Offer it from the hook `lexigraft_operations`.

    Args:
        function: It does the work. Its parameters are the options, and its docstring is the help.
        check: Is called before any step runs, with the function's arguments as attributes of one object and with a
            `StepContext`. It raises an `InvalidValueError` for what would make the function fail.
        unreadable: Makes the command's report from the error, if the tokenizer's file is there but does not load.
        is_step: False for a command that has no place in a pipeline.
    """

    function: Callable[..., object]
    check: Callable[[Any, Any], None] | None = field(default=None, kw_only=True)
    unreadable: Callable[[Exception], object] | None = field(default=None, kw_only=True)
    is_step: bool = field(default=True, kw_only=True)


_Role: TypeAlias = Literal[
    "corpus", "stream", "model", "input", "output", "output folder", "output tokenizer", "work folder",
    "baseline", "preset", "origin", "names",
]  # fmt: skip


@frozen
class Option:
    """What a parameter's type does not tell, as in `Annotated[int, Option("-n --count")]`.

    Args:
        flags: Its spelling in the command, if that is not its name. A word in capitals makes it an argument.
        key: Its key in the step, if that is not its name.
        role: What it stands for. The reference of pipelines lists the roles.
        holds: What a file holds, such as "word counts", or what a table describes, such as "trainer".
    """

    flags: str | None = None
    key: str | None = field(default=None, kw_only=True)
    role: _Role | None = field(default=None, kw_only=True)
    holds: str | None = field(default=None, kw_only=True)


Documents: TypeAlias = Annotated[Iterable[str], Option(role="corpus")]
"""A corpus. Without this marker, an `Iterable[str]` that is not named `texts` is a list of words."""
ModelName: TypeAlias = Annotated[StrPath, Option(role="model")]
"""A model's folder or hub id, which the function reads. In a pipeline it is by default the tokenizer's own."""
InputFile: TypeAlias = Annotated[StrPath, Option(role="input")]
"""A file or a folder that the function reads, and that no output may replace."""
OutputFile: TypeAlias = Annotated[StrPath, Option(role="output")]
"""A file that the function writes."""
OutputFolder: TypeAlias = Annotated[StrPath, Option(role="output folder")]
"""A folder in which the function saves a tokenizer or a model."""


@runtime_checkable
class Command(Protocol):
    """A subcommand of `lexigraft` that parses its own arguments. Its class is called with no arguments.

    Its docstring is its help, and the first line is its entry in the list of commands.
    """

    def configure(self, parser: "ArgumentParser") -> None:
        """Add its arguments."""

    def run(self, args: "Namespace") -> int | None:
        """Do the work, and return the exit code unless it is 0. A `LexigraftError` is shown without a traceback."""
