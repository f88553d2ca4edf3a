"""What a folder of shards holds."""

import os
import re
from os import PathLike

import msgspec

from lexigraft import FileError, InvalidValueError
from lexigraft.plugin import open_atomically, quoted
from lexigraft_workflows.files import JobFiles

FORMAT = "lexigraft shards"
MANIFEST, STARTS, PROGRESS = "manifest.json", "starts", ".progress"
_SHARD = re.compile(r"\d{6,}-\d{6,}\.npy")
_RECORD = re.compile(r"\d{6,}\.json")
_HALF_WRITTEN = re.compile(rf"\.({_SHARD.pattern}|{_RECORD.pattern})\.[0-9a-f]{{12}}\.tmp")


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


def prepare(folder: str | PathLike[str], files: JobFiles) -> str:
    """Make the folder, unless something in it that we did not write would be replaced."""
    if not (isinstance(folder, str | os.PathLike) and os.fspath(folder)):
        raise InvalidValueError(f"folder is {folder!r:.60}; give the path of a folder for the shards")
    manifest = os.path.join(folder, MANIFEST)
    with FileError.on_os_error(folder, "write"):
        names = os.listdir(folder) if os.path.exists(folder) else []
        if PROGRESS not in names:
            foreign = [name for name in names if name in (MANIFEST, STARTS) or _SHARD.fullmatch(name)]
        else:
            foreign = [MANIFEST] if MANIFEST in names and not _is_our_manifest(manifest) else []
        if foreign:
            raise FileError(f"{folder}: {quoted(min(foreign))} is there, and would be replaced; choose another folder")
        for name in (PROGRESS, STARTS):
            os.makedirs(os.path.join(folder, name), exist_ok=True)
        files.replaces([manifest, *_written_by_us(os.fspath(folder))])
    return os.path.abspath(folder)


def _is_our_manifest(path: str) -> bool:
    with open(path, "rb") as file:
        head = file.read(256)
    return not head or FORMAT.encode() in head


def _written_by_us(folder: str) -> list[str]:
    """Shards, records and half-written files. Nothing else is ever deleted.

    A name alone does not make a shard ours. It must have its file in `starts`, which is written first, or a record.
    """
    top, starts, progress = (os.listdir(os.path.join(folder, inner)) for inner in ("", STARTS, PROGRESS))
    shards, records = set(filter(_SHARD.fullmatch, starts)), set(filter(_RECORD.fullmatch, progress))
    places = {
        "": {name for name in filter(_SHARD.fullmatch, top) if name in shards or _record_name(name) in records},
        STARTS: shards,
        PROGRESS: records,
    }
    return [
        os.path.join(folder, inner, name)
        for (inner, ours), names in zip(places.items(), (top, starts, progress), strict=True)
        for name in names
        if name in ours or _HALF_WRITTEN.fullmatch(name)
    ]


def _record_name(shard: str) -> str:
    return f"{shard.partition('-')[0]}.json"


def finish(folder: str, manifest: Manifest) -> None:
    """Delete what an earlier run left over, so that a glob finds exactly the shards of the manifest."""
    wanted = {name for shard in manifest.shards for name in (shard.ids, _record_name(shard.ids))}
    if stale := [path for path in _written_by_us(folder) if os.path.basename(path) not in wanted]:
        remove(os.path.join(folder, MANIFEST), *stale)
    with open_atomically(os.path.join(folder, MANIFEST)) as file:
        file.write(msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")


def remove(*paths: str) -> None:
    for path in paths:
        try:
            os.unlink(path)
        except FileNotFoundError:
            pass
        except OSError as error:
            raise FileError.from_os_error(path, error, "delete") from error
