"""Counting and shard encoding on a Dask cluster."""

from typing import TYPE_CHECKING

from lexigraft.plugin import hookimpl, lazy_names

if TYPE_CHECKING:
    from lexigraft_dask.errors import ClusterError
    from lexigraft_dask.executor import DaskExecutor

__all__ = ["ClusterError", "DaskExecutor"]
__getattr__ = lazy_names(__name__, {"ClusterError": "errors", "DaskExecutor": "executor"})


@hookimpl
def lexigraft_executors() -> dict[str, str]:
    return {"dask": "lexigraft_dask:DaskExecutor"}
