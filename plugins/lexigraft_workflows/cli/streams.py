"""Standard output and error: exact UTF-8 for programs, and nothing that steers a terminal for people."""

import io
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Final

from lexigraft.plugin import open_atomically

# Control characters but for tab and newline, and those that reorder the text around them.
_STEERING: Final = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def prepare_streams() -> None:
    """Pipes and files get UTF-8 under any locale. A terminal keeps its encoding, with escapes for what that lacks."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:  # closed by the shell
            setattr(sys, name, io.TextIOWrapper(io.FileIO(os.devnull, "w"), "utf-8", "backslashreplace"))
        elif isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")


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
def output(path: str | None = None) -> Iterator[Callable[[bytes], object]]:
    """A function that writes UTF-8 to a file, which appears once it is whole, or else at once to standard output."""

    def to_standard_output(data: bytes) -> None:
        if sys.stdout.isatty():
            sys.stdout.write(harmless(data.decode()))
        elif hasattr(sys.stdout, "buffer"):
            sys.stdout.buffer.write(data)
        else:
            sys.stdout.write(data.decode())
        sys.stdout.flush()

    if path is None or path == "-":
        yield to_standard_output
    else:
        with open_atomically(path) as file:
            yield file.write


def print_json(text: str) -> None:
    print(harmless(text))
