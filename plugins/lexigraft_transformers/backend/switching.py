"""Putting a transformers tokenizer on lexigraft's engine, and making one from a lexigraft tokenizer."""

import json
import tempfile
import warnings
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any, Final

from lexigraft import InvalidTypeError, InvalidValueError, LexigraftWarning, PluginError, Tokenizer
from lexigraft.plugin import warn

_TESTED: Final = ("4.57", "5.27")
# transformers would rebuild the added tokens or the post-processor from these, and the backend has them already.
_ALREADY_APPLIED: Final = ("added_tokens_decoder", "add_bos_token", "add_eos_token", "tokenizer_class", "auto_map")


def use_lexigraft(tokenizer: Any) -> Any:
    """Run a transformers tokenizer on lexigraft's engine, and return it. No other tokenizer is affected.

    Given a lexigraft `Tokenizer`, which may have third-party components, it returns a new `PreTrainedTokenizerFast`
    with that tokenizer's roles, chat template and other settings.
    """
    _check_version()
    from transformers import PreTrainedTokenizerFast

    from lexigraft_transformers.backend.components import tokenizer_from_json
    from lexigraft_transformers.backend.shim import Backend

    if isinstance(tokenizer, Tokenizer):
        return PreTrainedTokenizerFast(tokenizer_object=Backend(tokenizer), **_config(tokenizer))
    if not isinstance(tokenizer, PreTrainedTokenizerFast):
        raise InvalidTypeError(
            f"use_lexigraft takes a lexigraft.Tokenizer or a transformers tokenizer that is backed by `tokenizers`, "
            f"not a {type(tokenizer).__name__}"
        )
    theirs = tokenizer._tokenizer
    if not isinstance(theirs, Backend):
        try:
            document = theirs.to_str()
        except Exception as error:  # `tokenizers` raises no narrower class
            raise InvalidValueError(f"lexigraft cannot run this {type(tokenizer).__name__}: {error}") from None
        backend = Backend(tokenizer_from_json(document), theirs)
        vars(backend).update(vars(theirs))  # methods that a tokenizer's class has replaced stay its own
        tokenizer._tokenizer = backend
    return tokenizer


def _check_version() -> None:
    try:
        installed = version("transformers")
    except PackageNotFoundError:
        raise PluginError("use_lexigraft needs transformers; pip install transformers") from None
    if ".".join(installed.split(".")[:2]) not in _TESTED:
        warn(f"use_lexigraft is tested with transformers {' and '.join(_TESTED)}, and this is {installed}")


def _config(tokenizer: Tokenizer) -> dict[str, Any]:
    """The keys of the tokenizer_config.json that `save_pretrained` writes."""
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore", category=LexigraftWarning):
        try:
            tokenizer.save_pretrained(folder)
            config = json.loads(Path(folder, "tokenizer_config.json").read_bytes())
        except InvalidValueError:  # a component that no plugin offers can run, though it cannot be saved
            config = {**tokenizer.settings, **{f"{role}_token": token for role, token in tokenizer.roles.items()}}
    return {key: value for key, value in config.items() if key not in _ALREADY_APPLIED and "lexigraft" not in key}
