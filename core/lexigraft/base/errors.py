"""The exceptions and the warning that lexigraft raises, and the phrases that their messages share."""

import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from os import PathLike

import msgspec


class LexigraftError(Exception):
    """The base of every error that lexigraft raises on purpose."""


class InvalidValueError(LexigraftError, ValueError):
    """An argument, a text or an id cannot be used."""


class InvalidTypeError(InvalidValueError, TypeError):
    """An argument is of the wrong type."""


class FileError(InvalidValueError):
    """A file cannot be read or written. The message starts with its name."""

    @staticmethod
    def from_os_error(path: str | PathLike[str], error: OSError, action: str = "read") -> "FileError":
        """The error to raise in place of an `OSError`. It names the file, what was being done, and the cause."""
        kind = MissingFileError if isinstance(error, FileNotFoundError) else FileError
        return kind(f"{path}: cannot {action} it: {(error.strerror or str(error)).lower()}")

    @staticmethod
    @contextmanager
    def on_os_error(path: str | PathLike[str], action: str = "read") -> Iterator[None]:
        """Raise that error in place of an `OSError` in the `with` block, unless it is one of ours already."""
        try:
            yield
        except LexigraftError:
            raise
        except OSError as error:
            raise FileError.from_os_error(path, error, action) from error


class MissingFileError(FileError, FileNotFoundError):
    """A file or folder does not exist."""


class PluginError(LexigraftError):
    """A plugin is broken, or clashes with another."""


class LexigraftWarning(UserWarning):
    """The work went on, but its result may not be the one that was meant."""


def warn(message: str) -> None:
    """Issue a `LexigraftWarning` that points at the first caller outside lexigraft."""
    level, frame = 2, sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(("lexigraft", "functools")):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, LexigraftWarning, stacklevel=level)


def quoted(text: str) -> str:
    """A token as messages show it: in double quotes, control characters escaped, cut short if it is long."""
    shown = text if len(text) <= 60 else text[:57] + "..."
    shown = msgspec.json.encode(shown.encode(errors="backslashreplace").decode()).decode()
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in shown)


def listed(texts: Iterable[str], most: int = 5) -> str:
    """The first few of some tokens, quoted, and how many more there are."""
    texts = list(texts)
    more = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(map(quoted, texts[:most])) + more


def near_matches(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the known names that resemble it, or else all of them."""
    import difflib

    by_lowercase = {other.lower(): other for other in known}
    if close := difflib.get_close_matches(name.lower(), by_lowercase, n=3):
        return f"did you mean {' or '.join(quoted(by_lowercase[match]) for match in close)}?"
    return f"the choices are {', '.join(sorted(by_lowercase.values()))}" if by_lowercase else "there are none"


def check_count(name: str, value: object, least: int = 0) -> None:
    """Refuse an option that is not a whole number of at least `least`."""
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise InvalidTypeError(f"{name} must be a whole number, not {value!r}")
    if value.__index__() < least:
        raise InvalidValueError(f"{name} must be at least {least}, not {value}")


def check_choice(name: str, value: object, choices: Iterable[str]) -> None:
    if value not in (choices := list(choices)):
        raise InvalidValueError(f"{name} cannot be {value!r}; {near_matches(str(value), choices)}")


def counted(number: int, noun: str) -> str:
    """A number and its noun, as in "1 token" and "2,000 tokens"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
