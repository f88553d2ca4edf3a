"""Text files with one entry to a line."""

from lexigraft.plugin import StrPath, read_text


def read_lines(path: StrPath) -> list[str]:
    """Read the lines of a file, without trailing blanks and without blank lines at the end of the file.

    Only CR and LF end a line: vocabularies have tokens such as U+2028.
    """
    text = read_text(path).replace("\r\n", "\n").replace("\r", "\n").rstrip(" \t\n")
    return [line.rstrip(" \t") for line in text.split("\n")] if text else []
