"""What a step of a pipeline must do, and what it may ask for."""

from typing import TYPE_CHECKING, Protocol, runtime_checkable

if TYPE_CHECKING:
    from collections.abc import Iterable
    from pathlib import Path

    from lexigraft.base.files import StrPath
    from lexigraft.protocols.executors import Executor
    from lexigraft.registry.catalog import Registry
    from lexigraft.tokenizer import Tokenizer


class StepContext(Protocol):
    """The pipeline as its steps see it."""

    @property
    def registry(self) -> "Registry": ...

    @property
    def folder(self) -> "Path":
        """Where the config is."""

    @property
    def executor(self) -> "Executor | None": ...

    @property
    def show_progress(self) -> bool: ...

    @property
    def baseline(self) -> "Tokenizer":
        """The tokenizer as it was loaded or, if it started with no vocabulary, as it was first trained."""

    def will_read(self, source: "StrPath | Iterable[str]") -> None:
        """For `check`: refuse a path or a `Corpus` that cannot be read, unless an earlier step writes it."""

    def will_write(self, path: "StrPath", *, folder: bool = False) -> None:
        """For `check`: refuse an output that cannot be written, or that would replace a file of a corpus."""

    def show(self, text: str) -> None:
        """Print a result."""

    def tell(self, text: str) -> None:
        """Say on standard error what has been done, unless the pipeline is to be quiet."""


@runtime_checkable
class Step(Protocol):
    """One entry of a pipeline's `steps`. It is an attrs class whose fields are the entry's keys.

    A field of type `pathlib.Path` is taken from the config's folder, and one of type `Corpus` takes any form of corpus.

    Optional member: `check(context)`, which is called on every step before the first one runs. It raises an
    `InvalidValueError` for anything that would make `run` fail.
    """

    def run(self, tokenizer: "Tokenizer", context: StepContext) -> "Tokenizer":
        """The tokenizer for the next step."""
