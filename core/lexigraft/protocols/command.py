"""What a subcommand must do."""

from typing import TYPE_CHECKING, Protocol, runtime_checkable

if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace


@runtime_checkable
class Command(Protocol):
    """A subcommand of `lexigraft`. Its class is called with no arguments.

    Its docstring is its help, and the first line is its entry in the list of commands.
    """

    def configure(self, parser: "ArgumentParser") -> None:
        """Add its arguments."""

    def run(self, args: "Namespace") -> int | None:
        """Do the work, and return the exit code unless it is 0. A `LexigraftError` is shown without a traceback."""
