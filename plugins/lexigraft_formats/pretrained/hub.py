"""Finding the folder of a model or a tokenizer: on disk, or on the Hugging Face hub through transformers' cache."""

import glob
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from lexigraft import FileError, MissingFileError
from lexigraft.plugin import checked, quoted
from lexigraft_formats.pretrained.config import (
    CONFIG_FILE,
    LEGACY_FILES,
    PROMPTS_FILE,
    TEMPLATE_FILE,
    TEMPLATE_FOLDER,
    VOCABULARY_FILES,
)

_FILES = (
    *("tokenizer.json", CONFIG_FILE, *LEGACY_FILES, TEMPLATE_FILE, f"{TEMPLATE_FOLDER}/*.jinja"),
    *("config.json", PROMPTS_FILE),
)
_OTHER_FORMATS = (
    *("*.onnx", "*.onnx_data", "*.onnx.data", "*.gguf", "*.ggml", "*.h5", "*.msgpack", "*.ot", "*.tflite", "*.nemo"),
    *("*.ckpt*", "*.mlmodel", "*.engine", "*.pte", "*.keras", "pytorch_model*", "model*.bin", "model*.pt", "*.pth"),
    *("optimizer.pt", "consolidated*", "openvino_*", "ggml*", "weights*.npz"),
    *("onnx/*", "openvino/*", "original/*", "*.mlpackage/*"),
)
_HUB_ID = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*")
_FILE_ENDINGS = (".json", ".txt", ".model", ".tiktoken")
_LOG_IN = "log in with `hf auth login`, or set HF_TOKEN"


class ModelFolder(NamedTuple):
    """A model's folder on this machine. It serves as a path, and prints as the name that the user gave."""

    path: Path
    name: str
    """The hub id or the path that was given, without the subfolder."""
    is_from_hub: bool = False
    not_fetched: tuple[str, ...] = ()
    """The files and folders on the hub that hold the weights in other formats."""

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    def __str__(self) -> str:
        return self.name


@checked
def model_folder(
    model: str | PathLike[str], *, revision: str | None = None, subfolder: str | None = None
) -> ModelFolder:
    """Find a model's folder, and fetch it with its safetensors weights if it is a hub id.

    Args:
        model: A folder or a hub id. What this function returned before is returned as it is.
        revision: A branch, a tag or a commit on the hub.
        subfolder: Where the model is within the folder.
    """
    if isinstance(model, ModelFolder):
        return model
    name, subfolder = os.fspath(model), (subfolder or "").strip("/")
    if _is_local(name, "give the model's folder"):
        return ModelFolder(_within(Path(name), subfolder, name), name)
    snapshot = _fetch(name, subfolder, ["*"], _OTHER_FORMATS, revision=revision)
    folder, prefix = _within(snapshot, subfolder, name), f"{subfolder}/".lstrip("/")
    from huggingface_hub import HfApi

    absent = set()
    with suppress(Exception):  # offline, where the cached files do
        files = HfApi().model_info(name, revision=snapshot.name).siblings or ()
        listed = (file.rfilename for file in files if file.rfilename.startswith(prefix))
        absent = {file.removeprefix(prefix).partition("/")[0] for file in listed if not (snapshot / file).exists()}
    return ModelFolder(folder, name, True, tuple(sorted(absent)))


def tokenizer_folder(name: str, subfolder: str, **options: Any) -> Path:
    """Like `model_folder`, but only a tokenizer's files are fetched. The options are those of the hub's client."""
    subfolder = subfolder.strip("/")
    if _is_local(name, "give its folder, or read it alone with lexigraft.load"):
        return Path(name, subfolder)
    snapshot = _fetch(name, subfolder, _FILES, **options)
    if not (snapshot / subfolder / "tokenizer.json").is_file():
        # The same commit, even if the branch has moved.
        _fetch(name, subfolder, VOCABULARY_FILES, **options | {"revision": snapshot.name})
    return snapshot / subfolder


def _is_local(name: str, advice: str) -> bool:
    if os.path.exists(name) and not os.path.isdir(name):
        raise FileError(f"{name}: it is a file; {advice}")
    return os.path.isdir(name)


def _within(folder: Path, subfolder: str, name: str) -> Path:
    if not (folder / subfolder).is_dir():
        raise MissingFileError(f"{name}: it has no subfolder {quoted(subfolder)}")
    return folder / subfolder


def _fetch(name: str, subfolder: str, wanted: Iterable[str], unwanted: Iterable[str] = (), **options: Any) -> Path:
    """Fetch some files of a hub id, and return the folder of their commit. Errors say that `name` is not local."""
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

    prefix = f"{subfolder}/".lstrip("/")
    try:
        # transformers reads the commit that serves this file. A mirror can name a newer one, which it does not hold.
        with suppress(errors.EntryNotFoundError):
            config = Path(hf_hub_download(name, f"{prefix}config.json", **options))
            options["revision"] = config.parents[prefix.count("/")].name
        for key, patterns in (("allow_patterns", wanted), ("ignore_patterns", unwanted)):
            options[key] = [glob.escape(prefix) + pattern for pattern in patterns]
        return Path(snapshot_download(name, tqdm_class=None if unwanted else Quiet, **options))  # weights take long
    except errors.GatedRepoError as error:
        raise FileError(f"{name}: it is gated; accept its terms on the hub, and {_LOG_IN}") from error
    except errors.RevisionNotFoundError as error:
        raise MissingFileError(f"{name}: the hub has no revision {quoted(str(options['revision']))} of it") from error
    except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
        raise MissingFileError(f"{absent}, and the hub has no such model; if it is private, {_LOG_IN}") from error
    except Exception as error:  # the HTTP library under the hub's client, and so its errors, vary with the version
        is_uncached = isinstance(error, errors.LocalEntryNotFoundError)
        cause = error.__cause__ if is_uncached else error
        if getattr(getattr(cause, "response", None), "status_code", None) in (401, 403):
            raise FileError(f"{name}: the hub refuses access; {_LOG_IN}, with a token that may read it") from error
        reason = str(cause or "it is set to be offline").strip().partition("\n")[0]
        if is_uncached:
            raise MissingFileError(
                f"{absent}, it is not in the hub's cache, and the hub did not give it: {reason}"
            ) from error
        raise FileError(f"{absent}, and it cannot be fetched from the hub: {reason}") from error


def _neighbour(name: str) -> str:
    import difflib

    parent, leaf = os.path.split(name := name.rstrip("/" + os.sep))
    try:
        close = difflib.get_close_matches(leaf, os.listdir(parent or os.curdir), n=1, cutoff=0.7)
    except OSError:
        return ""
    return f" (did you mean {quoted(name.removesuffix(leaf) + close[0])}?)" if close else ""
