"""Fetching a tokenizer's files from the Hugging Face hub, into the cache that transformers uses too."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from lexigraft import FileError, MissingFileError
from lexigraft.plugin import quoted
from lexigraft_formats.pretrained.config import (
    CONFIG_FILE,
    LEGACY_FILES,
    TEMPLATE_FILE,
    TEMPLATE_FOLDER,
    VOCABULARY_FILES,
)

_FILES = ("tokenizer.json", CONFIG_FILE, *LEGACY_FILES, TEMPLATE_FILE, f"{TEMPLATE_FOLDER}/*.jinja", "config.json")
_HUB_ID = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*")
_FILE_ENDINGS = (".json", ".txt", ".model", ".tiktoken")


def download(name: str, subfolder: str, **options: Any) -> Path:
    """Fetch a hub id and return its cached folder. Errors also say that `name` is no local folder."""
    absent = f"{name}: there is no such file or folder{_neighbour(name)}"
    if not _HUB_ID.fullmatch(name) or name.endswith(_FILE_ENDINGS):
        raise MissingFileError(absent)
    try:
        from huggingface_hub import errors, hf_hub_download, snapshot_download
        from huggingface_hub.utils.tqdm import tqdm
    except ImportError:
        raise MissingFileError(f"{absent}; if it is a hub id, run: pip install huggingface-hub") from None

    class Quiet(tqdm):
        def __init__(self, *arguments: Any, **keywords: Any) -> None:
            super().__init__(*arguments, **keywords | {"disable": True})  # type: ignore[no-untyped-call]

    def fetch(files: tuple[str, ...], **changes: Any) -> Path:
        patterns = [f"{subfolder.strip('/')}/{file}".lstrip("/") for file in files]
        return Path(snapshot_download(name, allow_patterns=patterns, tqdm_class=Quiet, **options | changes))

    try:
        # transformers reads the commit that serves this file. A mirror can name a newer one, which it does not hold.
        with suppress(errors.EntryNotFoundError):
            options["revision"] = Path(hf_hub_download(name, "config.json", **options)).parent.name
        snapshot = fetch(_FILES)
        if not (snapshot / subfolder / "tokenizer.json").is_file():
            fetch(VOCABULARY_FILES, revision=snapshot.name)  # the same commit, even if the branch has moved
    except errors.GatedRepoError as error:
        raise FileError(f"{name}: it is gated; accept its terms on the hub, and log in or pass a token") from error
    except errors.RevisionNotFoundError as error:
        raise MissingFileError(f"{name}: the hub has no revision {quoted(str(options['revision']))} of it") from error
    except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
        raise MissingFileError(
            f"{absent}, and the hub has no such model, or a private one that needs a token"
        ) from error
    except errors.LocalEntryNotFoundError as error:
        reason = str(error.__cause__ or "it is set to be offline").partition("\n")[0]
        raise MissingFileError(
            f"{absent}, it is not in the hub's cache, and the hub did not give it: {reason}"
        ) from error
    except Exception as error:  # the HTTP library under the hub's client, and so its errors, vary with the version
        raise FileError(f"{absent}, and it cannot be fetched from the hub: {error}") from error
    return snapshot / subfolder


def _neighbour(name: str) -> str:
    import difflib

    parent, leaf = os.path.split(name.rstrip("/" + os.sep))
    try:
        close = difflib.get_close_matches(leaf, os.listdir(parent or os.curdir), n=1, cutoff=0.7)
    except OSError:
        return ""
    return f" (did you mean {quoted(os.path.join(parent, close[0]))}?)" if close else ""
