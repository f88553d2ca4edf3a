"""Standard output and error: exact UTF-8 for programs, and nothing that steers a terminal for people."""

import errno
import inspect
import io
import json
import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from os import PathLike
from typing import Any, Final

import attrs
import msgspec

from lexigraft import Tokenizer
from lexigraft.plugin import open_atomically
from lexigraft_workflows.config.problems import UsageError

# Control characters but for tab and newline, and those that reorder the text around them.
_STEERING: Final = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


class _WindowsPipe(io.FileIO):
    """Windows calls a write to a pipe that nobody reads an invalid argument."""

    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            raise BrokenPipeError(errno.EPIPE, "Broken pipe") if error.errno == errno.EINVAL else error from None


def prepare_streams() -> None:
    """Pipes and files get UTF-8 and line feeds everywhere. A terminal keeps its encoding, and escapes what it lacks."""
    if os.name == "nt" and (first := sys.__stdout__) and first is sys.stdout and not first.isatty():
        first.flush()
        sys.stdout = io.TextIOWrapper(io.BufferedWriter(_WindowsPipe(first.fileno(), "w", closefd=False)), "utf-8")
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:  # closed by the shell
            setattr(sys, name, io.TextIOWrapper(io.FileIO(os.devnull, "w"), "utf-8", "backslashreplace"))
        elif isinstance(stream, io.TextIOWrapper):
            if not stream.isatty():
                stream.reconfigure(encoding="utf-8", newline="\n")
            stream.reconfigure(errors="backslashreplace")


def settle_output() -> None:
    """Drop what can no longer be written, or Python would report it on the way out."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), stream.fileno())


def harmless(text: str) -> str:
    r"""Text with `\uXXXX` for what would steer a terminal. JSON stays valid, and means the same."""
    return _STEERING.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def complain(level: str, message: str) -> None:
    with suppress(OSError):
        for line in harmless(message).split("\n"):
            print(f"lexigraft: {level}: {line}", file=sys.stderr)


@contextmanager
def output(path: str | PathLike[str] | None = None) -> Iterator[Callable[[bytes], object]]:
    """A function that writes UTF-8 to a file, which appears once it is whole, or else at once to standard output."""

    def to_standard_output(data: bytes) -> None:
        if sys.stdout.isatty():
            sys.stdout.write(harmless(data.decode()))
        elif hasattr(sys.stdout, "buffer"):
            sys.stdout.buffer.write(data)
        else:
            sys.stdout.write(data.decode())
        sys.stdout.flush()

    if path is None or os.fspath(path) == "-":
        yield to_standard_output
    else:
        with open_atomically(path) as file:
            yield file.write


def as_data(report: object) -> object:
    """A report in the terms of JSON: what its `to_json` gives, or else its fields, or else its text."""
    if hasattr(report, "to_json"):
        return json.loads(report.to_json())
    return {"text": report} if isinstance(report, str) else msgspec.to_builtins(_fields(report), enc_hook=str)


def _fields(value: Any) -> Any:
    """A record as a table of its public fields and properties. A tokenizer in it is a result, and not a figure."""
    if attrs.has(cls := type(value)):
        names = [field.name for field in attrs.fields(cls)]
    else:
        names = list(getattr(cls, "_fields", ()) or getattr(cls, "__dataclass_fields__", ()))
    if names:
        names += [name for name, _ in inspect.getmembers(cls, lambda member: isinstance(member, property))]
        value = {name: getattr(value, name) for name in names if not name.startswith("_")}
    if isinstance(value, Mapping):
        return {str(key): _fields(item) for key, item in value.items() if not isinstance(item, Tokenizer)}
    return list(map(_fields, value)) if isinstance(value, list | tuple) else value


def print_json(data: object) -> None:
    print(harmless(msgspec.json.format(msgspec.json.encode(data)).decode()))


def require_piped_text() -> None:
    """With no files, a corpus must be piped in. Nobody means to type one, or to learn from nothing."""
    piped: Any = getattr(sys.stdin, "buffer", None)
    if piped is None or piped.isatty() or (hasattr(piped, "peek") and not piped.peek(1)):
        raise UsageError("there is no text: give files, or pipe it to standard input")
