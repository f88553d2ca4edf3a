"""Carrying a PEFT adapter over to a model with another vocabulary. It needs neither torch nor PEFT.

An adapter is a change to its model. Where it changes a table over the vocabulary, a kept token keeps its change, and a
new token gets the mean change of its parts. All its other tensors are copied.
"""

import copy
import re
from collections.abc import Iterator, Set
from functools import partial
from pathlib import Path
from typing import Any, Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lexigraft import FileError, MissingFileError
from lexigraft.plugin import counted, listed, quoted
from lexigraft_transformers.correspondence import Correspondence, Vocabulary
from lexigraft_transformers.grafting import folders
from lexigraft_transformers.grafting.configs import Key
from lexigraft_transformers.grafting.rows import BLOCK_ROWS, as_floats, narrowed
from lexigraft_transformers.grafting.safetensors import Replacement, TensorFile
from lexigraft_transformers.grafting.stored import StoredWeights
from lexigraft_transformers.grafting.tables import Shapes, Table, tables_by_shape

CONFIG: Final = "adapter_config.json"
WEIGHTS: Final = "adapter_model.safetensors"
SAVE_TOKENIZER: Final = "save the tokenizer that it was trained with in its folder"
_TOKEN_ROWS: Final = ".trainable_tokens_delta"
_FACTOR: Final = re.compile(r"\.(lora_embedding_A|lora_B\.(weight|bias)|ia3_l)$")
"""The tensors that give each row's change, or its scale, directly."""
_WRAPPERS: Final = re.compile(r"^base_model\.model\.|\.(base_layer|original_module|modules_to_save|token_adapter)\b")
_OF_PEFT: Final = re.compile(r"\.(\w*(lora|hada|lokr|oft|vera|ia3)_\w+)")
_MOST_SPARE_ROWS: Final = 1024


def has_adapter(folder: Path) -> bool:
    return (folder / CONFIG).is_file()


class Target(NamedTuple):
    """The model to which an adapter goes."""

    name: str
    weights: StoredWeights
    tables: list[Table]
    tokens: Correspondence
    """From the adapter's tokenizer to the model's."""
    restarted: Set[int] = frozenset()
    """The new ids of kept tokens for which the model's row is to replace the adapter's."""


class Adapter:
    """The files of a saved adapter."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.config = folder, folders.read_json(folder / CONFIG)
        if not (folder / WEIGHTS).is_file():
            raise MissingFileError(
                f"{folder}: it has {CONFIG} but no {WEIGHTS}; for an adapter in another format, load it with PEFT "
                "and save it again"
            )
        with FileError.on_os_error(folder / WEIGHTS):
            self.file = TensorFile(folder / WEIGHTS)
        self.shapes = {name: tuple(entry.shape) for name, entry in self.file.entries.items()}

    def trained_ids(self) -> dict[str, list[int]]:
        """The ids of its trainable tokens, by the end of a module's name. The key "" stands for the embeddings."""
        given = self.config.get(self._indices_key) or {}
        groups = given if isinstance(given, dict) else {"": given}
        if not all(isinstance(ids, list) and all(type(at) is int for at in ids) for ids in groups.values()):
            raise FileError(f"{self.folder / CONFIG}: {self._indices_key} must hold lists of ids")
        return groups

    @property
    def _indices_key(self) -> str:
        return "token_indices" if self.config.get("peft_type") == "TRAINABLE_TOKENS" else "trainable_token_indices"

    def write(self, target: Path, model: Target) -> list[str]:
        """Save it for another model. Returns what changed, in words."""
        tokens = model.tokens
        config = copy.deepcopy(self.config) | {"base_model_name_or_path": model.name, "revision": None}
        replaced, changes = dict(self._tables(model)), []
        groups = {key: _moved(ids, tokens) for key, ids in self.trained_ids().items()}
        for key, ids in self.trained_ids().items():
            if unknown := [at for at in ids if at not in tokens.old.tokens]:
                raise FileError(f"{self.folder}: it trains the id {unknown[0]}, which has no token; {SAVE_TOKENIZER}")
            if gone := [tokens.old.tokens[at] for at in ids if at not in tokens.moved]:
                if not groups[key]:
                    raise FileError(f"{self.folder}: the model lacks all the tokens that it trains: {listed(gone)}")
                changes.append(f"adapter: {counted(len(gone), 'trainable token')} removed: {listed(gone)}")
        if groups:
            indices = {key: list(rows) for key, rows in groups.items()}
            config[self._indices_key] = indices.get("", indices)
            replaced |= self._token_rows(groups)
        if invocation := config.get("alora_invocation_tokens"):
            config["alora_invocation_tokens"] = self._invocation(invocation, tokens)
        folders.write_json(target / CONFIG, config)
        self.file.copy(target / WEIGHTS, replaced)
        return [
            f"adapter: {counted(len(self.shapes) - len(replaced), 'tensor')} copied, and its base model changed",
            *(
                f"adapter {quoted(name)}: {list(self.shapes[name])} to {list(it.shape)}"
                for name, it in replaced.items()
            ),
            *changes,
        ]

    def _invocation(self, ids: list[int], tokens: Correspondence) -> list[int]:
        """The ids that switch an activated LoRA on. The new tokenizer may split their text otherwise."""
        moved = [tokens.moved[at] for at in ids if at in tokens.moved]
        if len(moved) < len(ids) or moved != tokens.new.encode(tokens.new.tokenizer.decode(moved, False)):
            raise FileError(f"{self.folder}: the new tokenizer splits the text of alora_invocation_tokens otherwise")
        return moved

    def _token_rows(self, groups: dict[str, dict[int, int]]) -> dict[str, Replacement]:
        replaced = {}
        for name in (name for name in self.shapes if name.endswith(_TOKEN_ROWS)):
            module = _WRAPPERS.sub("", name).removesuffix(_TOKEN_ROWS)
            key = max((key for key in groups if module.endswith(key)), key=len, default=None)
            if key is None or self.shapes[name][0] != len(self.trained_ids()[key]):
                raise FileError(f"{self.folder}: {quoted(name)} does not fit {self._indices_key} in {CONFIG}")
            rows = self.file.read(name)[list(groups[key].values())]
            replaced[name] = Replacement(rows.shape, partial(list, [rows]))
        return replaced

    def tables(self, vocabulary: Vocabulary, model: Target) -> list[Table]:
        """Its own tensors that run over the vocabulary that it was made for."""
        widths = {size for table in model.tables for size in _other_axes(table, model.weights.shapes)}
        most = vocabulary.tokenizer.id_limit * 51 // 50 + _MOST_SPARE_ROWS
        shapes = {name: shape for name, shape in self.shapes.items() if not name.endswith((_TOKEN_ROWS, "embeddings"))}
        lengths = {size for shape in shapes.values() for size in shape if vocabulary.rows_needed <= size <= most}
        sizes: dict[Key, int] = {(str(size),): size for size in lengths - widths}
        return tables_by_shape(shapes, model.weights.config, sizes) if sizes else []

    def _tables(self, model: Target) -> Iterator[tuple[str, Replacement]]:
        for own in self.tables(model.tokens.old, model):
            if (method := _OF_PEFT.search(own.name)) and not _FACTOR.search(own.name):
                raise FileError(
                    f"{self.folder}: {quoted(own.name)} depends on the vocabulary in a way that only plain LoRA can "
                    "follow; merge the adapter into its model, and graft that"
                )
            shape = list(self.shapes[own.name])
            base = None if method else self._counterpart(own, model)
            if base is None and not method:
                raise FileError(f"{self.folder}: the model has no table like {quoted(own.name)}, of the shape {shape}")
            if base is not None and self.config.get("use_dora") and ".base_layer." in own.name:
                raise FileError(
                    f"{self.folder}: DoRA on {quoted(own.name)} scales by sums over the vocabulary; merge the "
                    "adapter into its model, and graft that"
                )
            rows = (base or next((it for it in model.tables if it.side == own.side), model.tables[0])).rows
            with_rows = [at for at, old_id in model.tokens.kept.items() if old_id < own.rows]
            shape[own.axis] = max(rows, max(with_rows, default=0) + 1)  # it may bring tokens of its own
            yield own.name, Replacement(tuple(shape), partial(self._rows, own, shape[own.axis], model, base))

    def _counterpart(self, own: Table, model: Target) -> Table | None:
        """The table of the model that one of the adapter replaces. A tied head is not stored, and is the input's."""
        name, shapes = {*_WRAPPERS.sub("", own.name).split(".")}, model.weights.shapes
        fitting = [table for table in model.tables if _other_axes(table, shapes) == _other_axes(own, self.shapes)]
        return max(fitting, key=lambda it: (it.side == own.side, len(name & {*it.name.split(".")})), default=None)

    def _rows(self, own: Table, size: int, model: Target, base: Table | None) -> list[NDArray[Any]]:
        """`base` is the model's table, if the adapter holds a whole one in its place."""
        rows, tokens = np.moveaxis(self.file.read(own.name), own.axis, 0), model.tokens
        theirs = rows[:0] if base is None else model.weights.rows(base)
        kept = {at: old_id for at, old_id in tokens.kept.items() if old_id < len(rows) and at not in model.restarted}
        unchanged = np.float32(own.name.endswith("ia3_l"))
        result = np.broadcast_to(narrowed(unchanged, rows), (size, *rows.shape[1:])).copy()
        for start in range(0, len(theirs), BLOCK_ROWS):
            block = theirs[start : start + BLOCK_ROWS]
            result[start : start + len(block)] = narrowed(as_floats(block), rows)
        for at, parts in tokens.parts.items():
            parts = [part for part in parts if part < len(rows)]
            if parts and base is None:
                result[at] = narrowed(as_floats(rows[parts]).mean(0), rows)
            elif parts and at < len(theirs):
                # What the adapter did to a part that was removed is not known, since the model has lost that row.
                known = [part for part in parts if tokens.moved.get(part, size) < len(theirs)]
                change = as_floats(rows[known]) - as_floats(result[[tokens.moved[part] for part in known]])
                result[at] = narrowed(as_floats(theirs[[at]])[0] + change.sum(0) / len(parts), rows)
        result[list(kept)] = rows[list(kept.values())]
        return [np.moveaxis(result, 0, own.axis)]


def _moved(ids: list[int], tokens: Correspondence) -> dict[int, int]:
    """The new ids of those tokens that were kept, each with the place of its old id in the list."""
    places = {old_id: place for place, old_id in enumerate(ids)}
    moved = {at: places[old_id] for at, old_id in tokens.kept.items() if old_id in places}
    return dict(sorted(moved.items(), key=lambda entry: entry[1]))


def _other_axes(table: Table, shapes: Shapes) -> list[int]:
    return [size for axis, size in enumerate(shapes[table.name]) if axis != table.axis]
