"""Encoding a corpus to `.npy` files for pre-training, resumably."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, groupby
from operator import itemgetter
from typing import TYPE_CHECKING, Any, TypeAlias

import msgspec
import numpy as np
from attrs import frozen
from numpy.typing import ArrayLike, NDArray

from lexigraft.corpora.batches import check_texts
from lexigraft.corpora.digests import digest, fingerprint
from lexigraft.corpora.parts import Part, cut_into_parts, part_progress
from lexigraft.errors import FileError, InvalidValueError, quoted, warn
from lexigraft.executors import Executor, executor_or_default
from lexigraft.files import StrPath, file_error, open_atomically, read_bytes, write_atomically

if TYPE_CHECKING:
    from lexigraft.tokenizer import Tokenizer

_FORMAT = "lexigraft shards"
_MANIFEST, _STARTS, _PROGRESS = "manifest.json", "starts", ".progress"
_OURS = re.compile(r"\.?\d{6,}(-\d{6,}\.npy|\.json)(\.\w+\.tmp)?")
"""The names of shards and of progress records, also half-written ones. Nothing else is ever deleted."""
_BATCH_CHARS = 1 << 21
_HEADER = 128

_Run: TypeAlias = tuple[int, NDArray[Any], NDArray[np.int64]]
"""Some documents of one shard: its number, their ids, and where in the shard each ends."""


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


class _Record(msgspec.Struct):
    """Written once all the shards of a part are on disk."""

    version: str
    shards: list[Shard]


def encode_to_shards(
    tok: "Tokenizer",
    corpus: Iterable[str],
    folder: StrPath,
    *,
    executor: Executor | None = None,
    shard_tokens: int = 100_000_000,
    end_of_text: str | None = None,
    add_special_tokens: bool = True,
    split_special_tokens: bool = False,
    show_progress: bool = False,
) -> Manifest:
    """Write the ids of every document to `folder`, with no truncation or padding, and `manifest.json` last.

    A second call does only the parts that are missing, or whose input or settings have changed.

    Args:
        corpus: A `Corpus`, or any iterable of str.
        shard_tokens: The most ids in a shard. No document is split, so a longer one gets a shard of its own.
        end_of_text: A token to put after each document.
    """
    check_texts(corpus)
    executor = executor_or_default(executor)
    if not isinstance(shard_tokens, int) or isinstance(shard_tokens, bool) or shard_tokens < 1:
        raise InvalidValueError(f"shard_tokens is {shard_tokens!r}; give a whole number of at least 1")
    end_id = tok.token_to_id(end_of_text) if isinstance(end_of_text, str) else None
    if end_of_text is not None and end_id is None:
        hint = f"; its end token is {quoted(tok.roles['eos'])}" if "eos" in tok.roles else ""
        raise InvalidValueError(f"end_of_text is {end_of_text!r:.60}, which is not a token of this tokenizer{hint}")

    folder = _prepare(folder)
    sha256, tok = fingerprint(tok), tok.replace(truncation=None, padding=None)
    # A post-processor may bring ids of its own.
    largest = max([tok.id_limit - 1, 0, *tok.encode("", add_special_tokens=add_special_tokens).ids])
    dtype = np.min_scalar_type(largest).name
    options = (dtype, shard_tokens, end_id, add_special_tokens, split_special_tokens)
    task = _Encoding(tok, folder, digest((sha256, options)), *options)
    with part_progress("Encoding", corpus, show_progress) as finished:
        shards = executor.map_reduce(task, _watch(task, cut_into_parts(corpus)), _in_order, finished)

    documents, tokens = sum(shard.documents for shard in shards), sum(shard.tokens for shard in shards)
    manifest = Manifest(_FORMAT, 1, sha256, dtype, end_id, documents, tokens, shards)
    _finish(folder, manifest)
    return manifest


@frozen
class _Encoding:
    """What a worker does with one part. Doing it twice, even at once, leaves the same files."""

    tok: "Tokenizer"
    folder: str
    settings: str
    dtype: str
    shard_tokens: int
    end_id: int | None
    add_special_tokens: bool
    split_special_tokens: bool

    def __call__(self, part: Part) -> list[Shard]:
        if not os.path.isdir(os.path.join(self.folder, _PROGRESS)):
            raise FileError(f"{self.folder}: the folder for shards is not there; every worker must share it")
        record, version = self.record_of(part), self.version_of(part)
        if record and record.version == version and all(map(self._is_whole, record.shards)):
            return [msgspec.structs.replace(shard, sources=part.names) for shard in record.shards]
        _remove(os.path.join(self.folder, _MANIFEST), self._record_path(part))
        shards = [self._write(part, number, runs) for number, runs in groupby(self._cut(part), itemgetter(0))]
        write_atomically(self._record_path(part), msgspec.json.encode(_Record(version, shards)))
        return shards

    def version_of(self, part: Part) -> str:
        return digest((self.settings, part.version()))

    def record_of(self, part: Part) -> _Record | None:
        try:
            return msgspec.json.decode(read_bytes(self._record_path(part)), type=_Record)
        except (FileError, msgspec.DecodeError):
            return None

    def _record_path(self, part: Part) -> str:
        return os.path.join(self.folder, _PROGRESS, f"{part.index:06}.json")

    def _is_whole(self, shard: Shard) -> bool:
        sizes = {shard.ids: shard.tokens * np.dtype(self.dtype).itemsize, shard.starts: (shard.documents + 1) * 8}
        try:
            return all(os.path.getsize(os.path.join(self.folder, name)) == _HEADER + n for name, n in sizes.items())
        except OSError:
            return False

    def _cut(self, part: Part) -> Iterator[_Run]:
        number, filled = 0, 0
        for _, texts in part.batches(_BATCH_CHARS):
            batch = self.tok.encode_batch(
                texts,
                add_special_tokens=self.add_special_tokens,
                split_special_tokens=self.split_special_tokens,
                seed=0,
            )
            ids, starts = batch.flat_ids.astype(self.dtype), batch.row_starts.astype(np.int64)
            if self.end_id is not None:
                ids, starts = np.insert(ids, starts[1:], self.end_id), starts + np.arange(len(starts))
            row = 0
            while row < len(texts):
                stop = int(np.searchsorted(starts, int(starts[row]) + self.shard_tokens - filled, side="right")) - 1
                if stop <= row and filled:
                    number, filled = number + 1, 0
                    continue
                stop = max(stop, row + 1)
                yield number, ids[starts[row] : starts[stop]], starts[row + 1 : stop + 1] - starts[row] + filled
                row, filled = stop, filled + int(starts[stop] - starts[row])

    def _write(self, part: Part, number: int, runs: Iterable[_Run]) -> Shard:
        name = f"{part.index:06}-{number:06}.npy"
        documents, tokens = 0, 0
        with (
            _open_array(os.path.join(self.folder, name), self.dtype) as append_ids,
            _open_array(os.path.join(self.folder, _STARTS, name), "int64") as append_starts,
        ):
            append_starts([0])
            for _, ids, ends in runs:
                append_ids(ids)
                append_starts(ends)
                documents, tokens = documents + len(ends), tokens + len(ids)
        return Shard(name, f"{_STARTS}/{name}", documents, tokens, part.names)


@contextmanager
def _open_array(path: str, dtype: str) -> Iterator[Callable[[ArrayLike], object]]:
    """A `.npy` file that grows. numpy pads the header of a vector to one size, so it can be written last."""
    kind = np.dtype(dtype).newbyteorder("<")
    with open_atomically(path) as file:
        file.seek(_HEADER)
        yield lambda values: file.write(np.ascontiguousarray(values, kind).data)
        length = (file.tell() - _HEADER) // kind.itemsize
        file.seek(0)
        np.lib.format.write_array_header_1_0(file, {"descr": kind.str, "fortran_order": False, "shape": (length,)})


def _watch(task: _Encoding, parts: Iterable[Part]) -> Iterator[Part]:
    """The same parts, with a warning at the first whose shards are about to be replaced."""
    warned = False
    for part in parts:
        if not warned and (record := task.record_of(part)) and record.version != task.version_of(part):
            what = part.names[0] if part.names else "the text"
            warn(
                f"{task.folder}: {what}, the tokenizer or the settings have changed; what they affect is encoded again"
            )
            warned = True
        yield part


def _in_order(results: Iterable[list[Shard]]) -> list[Shard]:
    return sorted(chain.from_iterable(results), key=lambda shard: (len(shard.ids), shard.ids))


def _prepare(folder: StrPath) -> str:
    if not (isinstance(folder, str | os.PathLike) and os.fspath(folder)):
        raise InvalidValueError(f"folder is {folder!r:.60}; give the path of a folder for the shards")
    try:
        names = os.listdir(folder) if os.path.exists(folder) else []
        foreign = [name for name in names if name in (_MANIFEST, _STARTS) or _OURS.fullmatch(name)]
        if foreign and _PROGRESS not in names:
            raise FileError(f"{folder}: {quoted(min(foreign))} is there, and would be replaced; choose another folder")
        for name in (_PROGRESS, _STARTS):
            os.makedirs(os.path.join(folder, name), exist_ok=True)
    except OSError as error:
        raise file_error(folder, error, "write") from error
    return os.path.abspath(folder)


def _finish(folder: str, manifest: Manifest) -> None:
    """Delete what an earlier run left over, so that a glob finds exactly the shards of the manifest."""
    wanted = {shard.ids for shard in manifest.shards}
    wanted |= {f"{name.partition('-')[0]}.json" for name in wanted}
    places = [os.path.join(folder, inner) for inner in (_PROGRESS, _STARTS, "")]
    stale = [os.path.join(at, name) for at in places for name in set(os.listdir(at)) - wanted if _OURS.fullmatch(name)]
    if stale:
        _remove(os.path.join(folder, _MANIFEST), *stale)
    write_atomically(os.path.join(folder, _MANIFEST), msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")


def _remove(*paths: str) -> None:
    for path in paths:
        try:
            os.unlink(path)
        except FileNotFoundError:
            pass
        except OSError as error:
            raise file_error(path, error, "delete") from error
