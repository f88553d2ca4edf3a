"""What a folder of shards holds."""

import os
import re

import msgspec

from lexigraft import FileError, InvalidValueError
from lexigraft.plugin import StrPath, file_error, quoted, write_atomically

FORMAT = "lexigraft shards"
MANIFEST, STARTS, PROGRESS = "manifest.json", "starts", ".progress"
_OURS = re.compile(r"\.?\d{6,}(-\d{6,}\.npy|\.json)(\.\w+\.tmp)?")
"""The names of shards and of progress records, also half-written ones. Nothing else is ever deleted."""


class Shard(msgspec.Struct, frozen=True):
    ids: str
    """The file of ids, relative to the folder."""
    starts: str
    """The file that tells where each document starts, and then where the last ends."""
    documents: int
    tokens: int
    sources: list[str]


class Manifest(msgspec.Struct, frozen=True):
    """What `manifest.json` holds."""

    format: str
    version: int
    tokenizer_sha256: str
    dtype: str
    end_of_text_id: int | None
    documents: int
    tokens: int
    shards: list[Shard]


def prepare(folder: StrPath) -> str:
    if not (isinstance(folder, str | os.PathLike) and os.fspath(folder)):
        raise InvalidValueError(f"folder is {folder!r:.60}; give the path of a folder for the shards")
    try:
        names = os.listdir(folder) if os.path.exists(folder) else []
        foreign = [name for name in names if name in (MANIFEST, STARTS) or _OURS.fullmatch(name)]
        if foreign and PROGRESS not in names:
            raise FileError(f"{folder}: {quoted(min(foreign))} is there, and would be replaced; choose another folder")
        for name in (PROGRESS, STARTS):
            os.makedirs(os.path.join(folder, name), exist_ok=True)
    except OSError as error:
        raise file_error(folder, error, "write") from error
    return os.path.abspath(folder)


def finish(folder: str, manifest: Manifest) -> None:
    """Delete what an earlier run left over, so that a glob finds exactly the shards of the manifest."""
    wanted = {shard.ids for shard in manifest.shards}
    wanted |= {f"{name.partition('-')[0]}.json" for name in wanted}
    places = [os.path.join(folder, inner) for inner in (PROGRESS, STARTS, "")]
    stale = [os.path.join(at, name) for at in places for name in set(os.listdir(at)) - wanted if _OURS.fullmatch(name)]
    if stale:
        remove(os.path.join(folder, MANIFEST), *stale)
    write_atomically(os.path.join(folder, MANIFEST), msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")


def remove(*paths: str) -> None:
    for path in paths:
        try:
            os.unlink(path)
        except FileNotFoundError:
            pass
        except OSError as error:
            raise file_error(path, error, "delete") from error
