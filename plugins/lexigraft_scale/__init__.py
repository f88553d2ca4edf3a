"""Work on large corpora: in parts that an executor shares out, within a memory budget, and resumably."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import lazy_loader

from lexigraft import Tokenizer, WordCounts
from lexigraft.plugin import hookimpl

if TYPE_CHECKING:
    from lexigraft_scale.budget import parse_budget
    from lexigraft_scale.digests import digest, file_stamp, fingerprint
    from lexigraft_scale.executor import executor_or_default
    from lexigraft_scale.parts import Part, cut_into_parts, part_progress
    from lexigraft_scale.processes import ProcessExecutor
    from lexigraft_scale.sharing import SharedCounts
else:
    __getattr__, __dir__, _ = lazy_loader.attach(
        __name__,
        submod_attrs={
            "budget": ["parse_budget"],
            "digests": ["digest", "file_stamp", "fingerprint"],
            "executor": ["executor_or_default", "ThreadExecutor"],
            "parts": ["Part", "cut_into_parts", "part_progress"],
            "processes": ["ProcessExecutor"],
            "sharing": ["SharedCounts"],
        },
    )

LEXIGRAFT_HOOK_API = 1

__all__ = [
    "Part",
    "ProcessExecutor",
    "SharedCounts",
    "cut_into_parts",
    "digest",
    "executor_or_default",
    "file_stamp",
    "fingerprint",
    "parse_budget",
    "part_progress",
]


@hookimpl
def lexigraft_executors() -> dict[str, str]:
    return {"threads": "lexigraft_scale.executor:ThreadExecutor", "processes": "lexigraft_scale:ProcessExecutor"}


@hookimpl(trylast=True)
def lexigraft_count(tokenizer: Tokenizer, texts: Iterable[str], cuts: bool, options: Mapping[str, Any]) -> WordCounts:
    from lexigraft_scale.counting import count_in_parts

    return count_in_parts(tokenizer, cuts, texts, **options)
