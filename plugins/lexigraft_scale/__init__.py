"""Work on large corpora: in parts that an executor shares out, within a memory budget, and resumably."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from lexigraft import Tokenizer, WordCounts
from lexigraft.plugin import hookimpl, lazy_names

if TYPE_CHECKING:
    from lexigraft_scale.budget import parse_budget
    from lexigraft_scale.digests import digest, fingerprint
    from lexigraft_scale.parts import Part, cut_into_parts, part_progress

LEXIGRAFT_HOOK_API = 1

__all__ = ["Part", "cut_into_parts", "digest", "fingerprint", "parse_budget", "part_progress"]
__getattr__ = lazy_names(
    __name__,
    {"parse_budget": "budget", "digest": "digests", "fingerprint": "digests"}
    | dict.fromkeys(("Part", "cut_into_parts", "part_progress"), "parts"),
)


@hookimpl(trylast=True)
def lexigraft_count(tokenizer: Tokenizer, texts: Iterable[str], cuts: bool, options: Mapping[str, Any]) -> WordCounts:
    from lexigraft_scale.counting import count_in_parts

    return count_in_parts(tokenizer, cuts, texts, **options)
