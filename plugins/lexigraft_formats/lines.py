"""Text files with one entry to a line."""

from os import PathLike

from lexigraft.plugin import read_text


def read_lines(path: str | PathLike[str]) -> list[str]:
    """Read the lines of a file, without trailing blanks and without blank lines at the end of the file.

    Only CR and LF end a line: vocabularies have tokens such as U+2028.
    """
    text = read_text(path).replace("\r\n", "\n").replace("\r", "\n").rstrip(" \t\n")
    return [line.rstrip(" \t") for line in text.split("\n")] if text else []
