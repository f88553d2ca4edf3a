"""The record of which id and name each kept token had in the base model, by which `to-gguf` knows what it means."""

import json
from itertools import groupby
from pathlib import Path
from typing import Final

import msgspec

from lexigraft import FileError
from lexigraft.plugin import read_text
from lexigraft_transformers.grafting.plan import GraftPlan

_FILE: Final = "base_token_ids.json"


class _Origin(msgspec.Struct):
    vocab_size: int
    kept: list[tuple[int, int, int]]
    """Runs of kept tokens: the first id now, the first id in the base, and their number."""
    renamed: dict[int, str]
    last_kept: str | None
    """The last token of the last run. If the folder has another there, its vocabulary has changed since."""


def write_origin(plan: GraftPlan, source: Path, target: Path) -> None:
    """Where the source was itself grafted, the record leads back to its base."""
    old, new = plan.tokens.old, plan.tokens.new
    earlier = _read(source / _FILE, old.tokens) or _Origin(plan.size, [(0, 0, plan.size)], {}, None)
    in_base = {now + at: then + at for now, then, count in earlier.kept for at in range(min(count, plan.size))}
    moved = {old_id: new_id for old_id, new_id in plan.tokens.moved.items() if old_id in in_base}
    pairs = sorted((new_id, in_base[old_id]) for old_id, new_id in moved.items())
    runs = ([*run] for _, run in groupby(enumerate(pairs), lambda entry: [at - entry[0] for at in entry[1]]))
    names = {moved[at]: earlier.renamed.get(at, old.tokens[at]) for at in old.added if at in moved}
    renamed = {new_id: name for new_id, name in sorted(names.items()) if name != new.tokens[new_id]}
    last = new.tokens[pairs[-1][0]] if pairs else None
    origin = _Origin(earlier.vocab_size, [(*run[0][1], len(run)) for run in runs], renamed, last)
    (target / _FILE).write_text(json.dumps(msgspec.to_builtins(origin)) + "\n", "ascii")


def _read(path: Path, tokens: dict[int, str]) -> _Origin | None:
    if not path.is_file():
        return None
    try:
        origin = msgspec.json.decode(read_text(path), type=_Origin)
    except msgspec.DecodeError as error:
        raise FileError(f"{path}: {error}") from None
    last_id = max((now + count - 1 for now, _, count in origin.kept), default=-1)
    return origin if tokens.get(last_id) == origin.last_kept else None
