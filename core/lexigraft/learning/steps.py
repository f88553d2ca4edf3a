"""What a step of a pipeline must do, and what it may ask for."""

from typing import TYPE_CHECKING, Any, NoReturn, Protocol, runtime_checkable

if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping
    from contextlib import AbstractContextManager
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

    @property
    def origin(self) -> str | None:
        """The folder or hub id that the tokenizer came from, or the folder of the model last saved for it."""

    @property
    def model_class(self) -> type:
        """For `check`: the class of the model that the step will be given."""

    @property
    def trained(self) -> bool:
        """For `check`: whether that model will have a vocabulary."""

    @property
    def unsaved(self) -> bool:
        """For `check`: whether an earlier step learns something that has not been saved since."""

    def key(self, path: str) -> "AbstractContextManager[None]":
        """For `check`: an `InvalidValueError` that is raised in the `with` block names this key of the step."""

    def refuse(self, message: str) -> NoReturn:
        """For `check`: the options do not go together. A command then exits with 2, as for any mistake in them."""

    def build(self, kind: str, table: "Mapping[str, object]", /) -> Any:
        """Make what a plugin offers, such as a "trainer", from a table of its `type` and its options."""

    def will_read(self, source: "StrPath | Iterable[str]", *, kind: str | None = None) -> bool:
        """For `check`: refuse a path or a `Corpus` that cannot be read. Returns False if an earlier step writes it.

        `kind` says what the path holds, such as "word counts". A "tokenizer" may be a model's folder too; it is
        protected from the outputs, but not opened.
        """

    def will_write(self, path: "StrPath", *, folder: bool = False, kind: str | None = None) -> None:
        """For `check`: refuse an output that cannot be written, or that would replace an input."""

    def will_learn(self, model_class: type | None = None) -> None:
        """For `check`: the step does long work whose result should be saved, and may train a model of this class."""

    def will_add(self, tokens: "Iterable[str]", *, others: bool = False) -> None:
        """For `check`: the step adds these tokens, and no `others`. A step that does not say may add any."""

    def will_use(self, token: str) -> None:
        """For `check`: refuse a token that the step will not find, or warn if only learning could bring it."""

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
