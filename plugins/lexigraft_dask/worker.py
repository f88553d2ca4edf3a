"""What runs on a worker.

Jobs, parts and results travel as bytes that only these functions unpickle. Dask would unpickle them on the
scheduler too, and a worker that cannot unpickle a task may die without saying what it lacks.
"""

import importlib
import pickle
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, NamedTuple

from lexigraft import LexigraftError, PluginError


class ClusterJob(NamedTuple):
    work: Callable[[Any], Any]
    combine: Callable[[Any], Any]


def pack(value: object, *, compress: bool = False) -> bytes:
    """cloudpickle also carries the classes of a script or a notebook, which a worker could not import."""
    return zlib.compress(importlib.import_module("cloudpickle").dumps(value), 1 if compress else 0)


def unpack(data: bytes) -> Any:
    return pickle.loads(zlib.decompress(data))


def join(*pieces: bytes) -> bytes:
    return b"".join(pieces)


def check(job: bytes) -> None:
    _load_job(job)


def work(job: bytes, part: bytes) -> bytes:
    function, argument = _load_job(job).work, _load(part)
    with _naming_this_worker():
        return pack(function(argument))


def combine(job: bytes, *results: bytes) -> bytes:
    function = _load_job(job).combine
    with _naming_this_worker():
        return pack(function(map(unpack, results)))


@lru_cache(maxsize=1)
def _load_job(data: bytes) -> ClusterJob:
    """Kept, so that the tokenizer is compiled once and not for each part."""
    job: ClusterJob = _load(data)
    return job


def _load(data: bytes) -> Any:
    try:
        return unpack(data)
    except (ImportError, AttributeError, LexigraftError) as error:
        raise PluginError(
            f"{_this_worker()} lacks something that the job needs: {error}; install the same plugins on every worker"
        ) from None


@contextmanager
def _naming_this_worker() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if isinstance(error, LexigraftError) and len(error.args) == 1:
            error.args = (f"{error} (on {_this_worker()})",)
        else:
            error.add_note(f"Raised on {_this_worker()}.")
        raise


def _this_worker() -> str:
    worker = importlib.import_module("distributed").get_worker()
    return describe(worker.address, worker.name)


def describe(address: str, name: object) -> str:
    return f"the Dask worker {address}" if name == address else f"the Dask worker {name} at {address}"
