"""Digests by which a later run recognises the work of an earlier one."""

import hashlib
import os
from typing import TYPE_CHECKING

from lexigraft import InvalidValueError

if TYPE_CHECKING:
    from lexigraft import Tokenizer


def digest(value: object) -> str:
    """The SHA-256 of some numbers and strings, nested in lists and tuples."""
    return hashlib.sha256(ascii(value).encode()).hexdigest()


def fingerprint(tok: "Tokenizer") -> str:
    """The SHA-256 of `tok.to_str()`. A tokenizer that cannot be saved cannot be recognised, and matches nothing."""
    try:
        return hashlib.sha256(tok.to_str().encode()).hexdigest()
    except InvalidValueError:
        return os.urandom(32).hex()
