"""Counting and shard encoding on a Dask cluster."""

from typing import TYPE_CHECKING

import lazy_loader

from lexigraft.plugin import hookimpl

if TYPE_CHECKING:
    from lexigraft_dask.errors import ClusterError
    from lexigraft_dask.executor import DaskExecutor
else:
    __getattr__, __dir__, _ = lazy_loader.attach(
        __name__, submod_attrs={"errors": ["ClusterError"], "executor": ["DaskExecutor"]}
    )

__all__ = ["ClusterError", "DaskExecutor"]


@hookimpl
def lexigraft_executors() -> dict[str, str]:
    return {"dask": "lexigraft_dask:DaskExecutor"}
