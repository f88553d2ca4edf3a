"""Files, folders and globs as one stream of documents."""

import codecs
import copy
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, groupby
from os import PathLike
from typing import Any, Literal, Self

from attrs import evolve

from lexigraft import FileError, InvalidValueError, PluginError, Registry, default_registry
from lexigraft.plugin import quoted, warn
from lexigraft_readers.compression import STDIN, SUFFIXES
from lexigraft_readers.parts import Files, Input, group
from lexigraft_readers.paths import find_files
from lexigraft_readers.plain_text import PresumedTextReader, TextReader
from lexigraft_readers.source import Reader, Source
from lexigraft_scale import Part


class Corpus:
    """The documents of some files, streamed anew each time that it is iterated.

    Args:
        paths: Files, folders, globs, "-" for standard input, or "python:MODULE" for an installed module's source.
        format: A reader's name: "text", "jsonl", "csv" or "parquet". By default each file's suffix tells.
        field: The key or column that holds the text. By default "text" in any letter case, or else a chat. Several
            fields of a record, such as a prompt and its completion, are the turns of one chat.
        unit: Whether each line of a text file is a document, or the whole file. By default a file is encoded line by
            line, and is learned from and measured as running text, with its line breaks.
        errors: Whether bad bytes are an error, become U+FFFD, or drop their document. "skip" also drops bad records.
        keep_newlines: Leave line ends in the documents, as they are, and keep blank lines.
        encoding: By default UTF-8, unless a byte-order mark declares UTF-16 or UTF-32.
        delimiter: Between the cells of a table. By default its header tells.

    >>> "import json" in Corpus("python:json.tool")
    True
    """

    _is_running_text = True
    """Whether the user has left it open what a document of a text file is."""
    _is_beside = False

    def __init__(
        self,
        paths: str | PathLike[str] | Iterable[str | PathLike[str]],
        *,
        format: str | None = None,
        field: str | Sequence[str] | None = None,
        unit: Literal["line", "file"] | None = None,
        errors: Literal["strict", "replace", "skip"] = "strict",
        keep_newlines: bool = False,
        encoding: str | None = None,
        delimiter: str | None = None,
        registry: Registry | None = None,
    ) -> None:
        delimiter = "\t" if delimiter in ("\\t", "tab") else delimiter
        _check_choice("unit", "line" if unit is None else unit, ("line", "file"))
        _check_choice("errors", errors, ("strict", "replace", "skip"))
        _check_choice("keep_newlines", keep_newlines, (False, True))
        fields: list[Any] = list(field) if isinstance(field, list | tuple) and field else [field]
        for each in fields:
            _check_names(format=format, field=each, encoding=encoding, delimiter=delimiter)
        self._paths = _as_paths(paths)
        self._is_running_text = unit is None and not keep_newlines
        readers = _Readers(registry or default_registry(), format, self._is_beside)
        fields = list(dict.fromkeys([*fields, None] if self._is_beside else fields))
        self._inputs = [
            Input(
                reader,
                Source(
                    path=file if file == STDIN else os.path.join(os.getcwd(), file),
                    name="standard input" if file == STDIN else file,
                    field=each,
                    unit=unit or "line",
                    errors=errors,
                    keep_newlines=keep_newlines,
                    encoding=encoding,
                    delimiter=delimiter,
                ),
            )
            for path in self._paths
            for file in find_files(path, all_parquet=(format or "").lower() == "parquet")
            for reader in [readers.choose(file)]
            for each in _passes(reader, fields)
        ]
        self._drained: set[str] = set()

    @classmethod
    def beside(cls, paths: Sequence[str], **options: Any) -> Self:
        """Files that share the options of another corpus, as the text to keep does on the command line.

        A file that has none of the fields is read as if none were named, and a known suffix overrules `format`.
        """
        corpus = cls.__new__(cls)
        corpus._is_beside = True
        cls.__init__(corpus, paths, **options)
        return corpus

    def running_text(self) -> Self:
        """This corpus as a model will get it, which is how every operation learns from it and measures it.

        Unless `unit` or `keep_newlines` was given, a text file is then one document with its line breaks. A large one
        comes in passages of about a megabyte.
        """
        corpus = copy.copy(self)
        corpus._inputs = [
            Input(
                reader,
                evolve(source, unit="passage") if self._is_running_text and isinstance(reader, TextReader) else source,
            )
            for reader, source in self._inputs
        ]
        return corpus

    @property
    def files(self) -> list[str]:
        """The files, in the order in which they are read."""
        return [entry.source.path for entry in self._inputs]

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(entry.documents() for entry in inputs_of(self))

    def by_file(self) -> Iterator[tuple[str, Iterable[str]]]:
        """One pass over the corpus, which gives the name and the documents of each file."""
        return ((entry.source.name, entry.documents()) for entry in inputs_of(self))

    def divide(self) -> Iterator[Callable[[int], Part] | Iterator[str]]:
        """For executors: files in parts that workers read themselves, and pipes as streams of documents."""
        for are_files, entries in groupby(inputs_of(self), lambda entry: entry.source.is_file):
            if are_files:
                yield from (partial(Files, inputs=inputs, size=size) for inputs, size in group(entries))
            else:
                yield chain.from_iterable(map(Input.documents, entries))

    def total_bytes(self) -> int | None:
        """The size of the files on disk; None if one is a pipe."""
        return sum(map(os.path.getsize, self.files)) if all(map(os.path.isfile, self.files)) else None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_inputs": list(map(tuple, self._inputs))}  # a pickle names only public classes

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _inputs=[Input(*entry) for entry in state["_inputs"]])

    def __repr__(self) -> str:
        return f"Corpus({self._paths!r}, {len(self._inputs)} file{'s' * (len(self._inputs) != 1)})"


def inputs_of(corpus: Corpus) -> Iterator[Input]:
    """For one pass over a corpus. A second pass over a pipe would find it empty, and so is refused."""
    for entry in corpus._inputs:
        if not entry.source.is_file:
            if entry.source.path in corpus._drained:
                raise FileError(
                    f"{entry.source.name}: it can be read only once, and is needed again; save it to a file"
                )
            if entry.source.path == STDIN or os.path.exists(entry.source.path):
                corpus._drained.add(entry.source.path)
        yield entry


def _passes(reader: Reader, fields: list[Any]) -> list[Any]:
    """The `field` of each pass over one file."""
    if len(fields) > 1 and getattr(reader, "reads_several_fields", False):
        return [tuple(fields)]
    return list(filter(None, fields)) or [None]


class _Readers:
    """Picks a reader by suffix. Of two readers for one suffix, that of the hook which pluggy calls first wins."""

    def __init__(self, registry: Registry, format: str | None, suffix_wins: bool) -> None:
        self._fixed: Reader | None = registry.get("reader", format)() if format else None
        self._by_suffix: dict[str, Reader] = {}
        for offer in [] if format and not suffix_wins else reversed(registry.offers("reader")):
            try:
                reader = registry.get("reader", offer.name)()
            except PluginError as error:
                warn(str(error))
            else:
                self._by_suffix.update(dict.fromkeys(reader.suffixes, reader))

    def choose(self, file: str) -> Reader:
        name = file.lower()
        name = os.path.splitext(name)[0] if name.endswith(SUFFIXES) else name
        if suffix := max(filter(name.endswith, self._by_suffix), key=len, default=None):
            return self._by_suffix[suffix]
        return self._fixed or PresumedTextReader()


def _as_paths(paths: str | PathLike[str] | Iterable[str | PathLike[str]]) -> list[str]:
    given = list(paths) if isinstance(paths, Iterable) and not isinstance(paths, str | bytes) else [paths]
    for path in given:
        if not isinstance(path, str | os.PathLike) or not os.fspath(path):
            raise InvalidValueError(f"a corpus is made of paths, and {path!r:.60} is not one")
    if not given:
        raise InvalidValueError("a corpus needs at least one path")
    return [os.fsdecode(path) for path in given]


def _check_choice(option: str, value: object, choices: tuple[object, ...]) -> None:
    if value not in choices:
        raise InvalidValueError(f"{option} is {value!r}; the choices are {', '.join(map(repr, choices))}")


def _check_names(**options: str | None) -> None:
    for option, value in options.items():
        if value is not None and not (isinstance(value, str) and value):
            raise InvalidValueError(f"{option} is {value!r}; it must be a non-empty string")
    if (delimiter := options["delimiter"]) and (len(delimiter) != 1 or delimiter in '"\r\n'):
        raise InvalidValueError(f"delimiter is {delimiter!r}; it must be one character, not a quote or a line end")
    if encoding := options["encoding"]:
        try:
            "".encode(codecs.lookup(encoding).name)
        except (LookupError, ValueError):
            raise InvalidValueError(f"encoding is {quoted(encoding)}, which Python knows as no text encoding") from None
