"""What a graft must change, worked out from a model's configs and the shapes of its tensors."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from os import PathLike
from typing import Any, Final

import attrs
import numpy as np
from numpy.typing import NDArray

from lexigraft import InvalidValueError, Tokenizer
from lexigraft.plugin import quoted, warn
from lexigraft_transformers.correspondence import Correspondence, Vocabulary
from lexigraft_transformers.grafting import configs
from lexigraft_transformers.grafting.configs import Json, Key
from lexigraft_transformers.grafting.inheritance import with_new_names
from lexigraft_transformers.grafting.initializers import Initializer, Side, find_initializer
from lexigraft_transformers.grafting.numbering import (
    POOLS_AT_LARGEST_ID_IF_EOS_IS_2,
    POSITIONS_AFTER_PADDING,
    Numbering,
    renumbered,
)
from lexigraft_transformers.grafting.rows import RowMap, Starts, check_multiple, grafted_size
from lexigraft_transformers.grafting.tables import Shapes, Table

NEVER: Final = -10_000.0
"""The output bias of an id that must not be generated. It fits half precision."""
_ROLES: Final = ("bos", "eos", "pad", "sep", "cls", "mask", "unk")


@attrs.frozen(kw_only=True)
class Options:
    pad_to_multiple_of: int | None = None
    initializer: str | Initializer = "mean"
    output_initializer: str | Initializer | None = None
    donor: str | PathLike[str] | None = None
    like: Mapping[str, str] | None = None

    def check(self, tokenizer: Tokenizer) -> None:
        check_multiple(self.pad_to_multiple_of)
        for choice in (self.initializer, self.output_initializer or "mean"):
            find_initializer(choice, tokenizer.registry)

    def warn_that_the_head_is_tied(self) -> None:
        if self.output_initializer not in (None, self.initializer):
            warn("the model has no output embeddings apart from its input's, so output_initializer affects only a bias")


def vocabulary_sizes(vocabulary: Vocabulary, config: Mapping[str, Any]) -> dict[Key, int]:
    """The sizes in a config that are those of this vocabulary: the smallest that holds it, and any close to that."""
    sizes, limit = configs.text_sizes(config), vocabulary.tokenizer.id_limit
    if not sizes:
        raise InvalidValueError("the model's config gives no vocab_size, so it does not seem to take token ids")
    fitting = [size for size in sizes.values() if size >= max(vocabulary.rows_needed, 1)]
    if not fitting:
        raise _too_few_rows(max(sizes.values()), limit)
    main = min((size for size in fitting if size >= limit), default=max(fitting))
    least = min(vocabulary.rows_needed, max(vocabulary.tokens.keys() - vocabulary.added.keys(), default=0) + 1)
    home = {key[:-1] for key, size in sizes.items() if size == main}
    return {
        key: size
        for key, size in sizes.items()
        if size == main or (least <= size <= main + main // 50 + 128 and (key[:-1] in home or size in fitting))
    }


class GraftPlan:
    """`config` and `generation` are the model's config and generation config. Nothing is changed here."""

    def __init__(
        self, old: Tokenizer, new: Tokenizer, config: Json, generation: Json, shapes: Shapes, options: Options
    ) -> None:
        self.config, self.generation, self.shapes, self.options = config, generation, shapes, options
        self.old, self.tokens = old, Correspondence(old, new)
        options.check(new)
        self.sizes = vocabulary_sizes(self.tokens.old, config)
        self.size = max(self.sizes.values())
        self._check_old_tokenizer()
        self.numbering = Numbering.of(self.tokens.old, config, generation, self.size)
        self.renumbered, self._shift = self.numbering.arrange(self.tokens, self.size, options.pad_to_multiple_of)
        """The ids of `new` that the model cannot take, each with the one that it gets."""
        self.new = renumbered(new, self.renumbered) if self.renumbered else new
        if self.renumbered:
            self.tokens = self.tokens.renumbered(self.new, self.renumbered)
        self._id_changes = self._find_id_changes()
        self.config_changes, self.generation_changes = self._find_config_changes(), self._find_generation_changes()
        self.starts: dict[Side, Starts] = {}
        """What `choose_starts` has decided from the weights, for the input and the output embeddings."""
        self.notes: list[str] = []
        """Those decisions, in words."""

    @property
    def restarted(self) -> set[int]:
        """The new ids of the kept tokens that get a new row all the same."""
        return {at for starts in self.starts.values() for at in starts.parts if at in self.tokens.kept}

    @property
    def unchanged(self) -> dict[int, int]:
        """The new id of each token whose rows are copied, by its old id. On these the model computes the same."""
        restarted = self.restarted
        return {old_id: at for old_id, at in self.tokens.moved.items() if at not in restarted}

    @property
    def new_ids(self) -> list[int]:
        """The ids of the tokens whose rows are made, and not copied."""
        return sorted({*self.tokens.parts, *self.restarted})

    def _check_old_tokenizer(self) -> None:
        """It may be shorter than the tables, or a little longer. The config's end token shows some mix-ups."""
        limit, old = self.old.id_limit, self.tokens.old
        stated = (configs.value_at(self.config, (*key[:-1], "eos_token_id")) for key in self.sizes)
        ends, new = [at for at in stated if type(at) is int], self.tokens.new
        new_end = new.ids.get(new.tokenizer.roles.get("eos", ""))
        if beyond := [at for at in ends if limit <= at < self.size and at != new_end]:
            raise InvalidValueError(
                f"the old tokenizer is not this model's: it has {limit} ids, and eos_token_id is {beyond[0]}"
            )
        role_has_no_row = any(old.ids.get(token, 0) >= self.size for token in self.old.roles.values())
        end_is_text = any(at in old.tokens and at not in old.added for at in ends)
        if not self.tokens.fits(self.size) or (role_has_no_row and end_is_text):
            raise _too_few_rows(self.size, limit)

    # The tensors

    def new_size(self, size: int) -> int:
        if self.numbering.closing_block is not None:
            return size + self._shift
        return grafted_size(size, self.old, self.new, self.options.pad_to_multiple_of)

    def new_shape(self, table: Table) -> tuple[int, ...]:
        shape = list(self.shapes[table.name])
        shape[table.axis] += self.new_size(table.size) - table.size
        return tuple(shape)

    def row_map(self, table: Table, *, is_tied: bool = False) -> RowMap:
        side: Side = "input" if is_tied else table.side
        options, size = self.options, self.new_size(table.size)
        spare = self._spare_rows(table.size) | {size + at: table.size + at for at in range(table.rows - table.size)}
        if "per_layer" in table.name:  # Gemma reads row 0 for an id beyond such a table
            spare |= {at: 0 for old_id, at in self.tokens.moved.items() if old_id >= table.rows}
        initializer = (side == "output" and options.output_initializer) or options.initializer
        rows = size + table.rows - table.size
        return RowMap(self.tokens, table.rows, rows, spare, initializer, side, self.starts.get(side))

    def _spare_rows(self, size: int) -> dict[int, int]:
        """The rows with no token that are carried over, by their new place."""
        if (start := self.numbering.closing_block) is not None:
            return {at + self._shift: at for at in range(start, size) if at not in self.tokens.old.tokens}
        return {at: at for at in range(self.new.id_limit, size)} if self.old.id_limit <= self.new.id_limit else {}

    @cached_property
    def silenced(self) -> list[int]:
        """The ids that must not be generated: they have no token, or a special one that had no row."""
        spare = self._spare_rows(self.size)
        empty = set(range(self.new_size(self.size))) - self.tokens.new.tokens.keys() - spare.keys()
        rowless = {
            self.tokens.moved.get(at, -1)
            for at, token in self.tokens.old.added.items()
            if at >= self.size and token.special
        }
        return sorted(empty | {at for at in rowless if 0 <= at < self.new_size(self.size)})

    @cached_property
    def position_shifts(self) -> dict[str, int]:
        """The tables of positions that count from the padding id, each with how far that id moves."""
        return {name: shift for _, names, shift in self._moved_padding() for name in names}

    def position_rows(self, name: str) -> NDArray[np.int64]:
        """For each row of such a table, the old row that it copies. No position is below the padding id."""
        shift = self.position_shifts[name]
        return np.maximum(np.arange(self.shapes[name][0] + shift, dtype=np.int64) - shift, 0)

    def _moved_padding(self) -> Iterator[tuple[Key, list[str], int]]:
        for path, section in configs.sections(self.config):
            before, after = section.get("pad_token_id"), self._id_changes.get((*path, "pad_token_id"))
            if type(before) is not int or (*path, "pad_token_id") not in self._id_changes:
                continue
            if before in self.numbering.fixed:
                raise InvalidValueError(f"{self.numbering.reasons[0]}, so the padding token must stay the same")
            if section.get("model_type") in POSITIONS_AFTER_PADDING:
                prefix = f"{path[0]}." if path and path[0] in ("encoder", "decoder") else ""
                names = [
                    name
                    for name, shape in self.shapes.items()
                    if f".{name}".endswith(".position_embeddings.weight") and name.startswith(prefix)
                    if shape[0] == section.get("max_position_embeddings") and "vision" not in name
                ]
                if names and after is None:
                    raise InvalidValueError("the model counts positions from the padding token, which is gone")
                if names and after is not None:
                    yield path, names, after - before

    # The configs

    def _find_config_changes(self) -> dict[Key, Any]:
        changes: dict[Key, Any] = {key: self.new_size(size) for key, size in self.sizes.items()}
        changes |= {key: at + self._shift for key, at in self.numbering.offsets.items()} | self._id_changes
        for path, _, shift in self._moved_padding():
            key = (*path, "max_position_embeddings")
            changes[key] = configs.value_at(self.config, key) + shift
        return {key: value for key, value in changes.items() if value != configs.value_at(self.config, key)}

    def _find_generation_changes(self) -> dict[str, Any]:
        if self._decoder_has_another_vocabulary:
            return {}
        changes = self.moved_ids(self.generation)
        if stops := self.generation.get("stop_strings"):
            renamed = with_new_names({"stop_strings": stops}, self.old, self.tokens.renamed)["stop_strings"]
            changes |= {"stop_strings": renamed} if renamed != stops else {}
        suppressed = changes.get("suppress_tokens", self.generation.get("suppress_tokens")) or []
        if missing := sorted(set(self.silenced) - set(suppressed)):
            changes["suppress_tokens"] = [*suppressed, *missing]
        return changes

    def _find_id_changes(self) -> dict[Key, Any]:
        changes: dict[Key, Any] = {}
        homes = {key[:-1] for key in self.sizes}
        foreign = {path: size for path, part in configs.sections(self.config) if (size := part.get("vocab_size"))}
        foreign = {path: size for path, size in foreign.items() if (*path, "vocab_size") not in self.sizes}
        for path, section in configs.sections(self.config):
            if not path and self._decoder_has_another_vocabulary:
                section = {key: value for key, value in section.items() if key == "pad_token_id" and () in homes}
            elif path not in homes and path in foreign:  # its ids are that vocabulary's, unless they are beyond it
                section = {key: at for key, at in section.items() if type(at) is int and at > foreign[path] + 1}
            moved = self.moved_ids(section)
            if _pools_at_largest_id(section):  # given the true id, the same code looks for that token instead
                moved["eos_token_id"] = self._move(self.old.id_limit - 1)
            changes |= {(*path, key): value for key, value in moved.items()}
        return changes

    @property
    def pools_at_largest_id(self) -> bool:
        return any(_pools_at_largest_id(section) for _, section in configs.sections(self.config))

    @cached_property
    def _decoder_has_another_vocabulary(self) -> bool:
        """Then the ids that steer generation are not this tokenizer's."""
        lengths = {length for shape in self.shapes.values() for length in shape}
        keys = [
            ("decoder", "vocab_size"),
            ("decoder_config", "vocab_size"),
            ("decoder_vocab_size",),
            ("tgt_vocab_size",),
        ]
        return any(key not in self.sizes and configs.value_at(self.config, key) in lengths for key in keys)

    def moved_ids(self, section: Mapping[str, Any]) -> dict[str, Any]:
        """The keys of one config whose ids change, with their new values."""
        named = {key: value for key, value in section.items() if value is not None and configs.names_tokens(key)}
        values = {key: configs.with_moved_ids(key, value, self._move) for key, value in named.items()}
        if "suppress_tokens" in named:  # an id that an earlier graft left empty may have a token now
            spare = self._spare_rows(self.size).values()
            empty = set(range(self.size)) - self.tokens.old.tokens.keys() - set(spare)
            still = [at for at in named["suppress_tokens"] if at not in empty]
            values["suppress_tokens"] = configs.with_moved_ids("suppress_tokens", still, self._move)
        for role in _ROLES:
            if (key := f"{role}_token_id") in section and (token_id := self.reassigned(role)) is not None:
                others = values.get(key)
                values[key] = list(dict.fromkeys([*others, token_id])) if isinstance(others, list) else token_id
        for key, value in values.items():
            if value is None and type(section[key]) is int:
                warn(f"the token of {key}, {quoted(self.tokens.old.tokens[section[key]])}, is gone; set another")
        return {key: value for key, value in values.items() if value != section[key]}

    def _move(self, token_id: int) -> int | None:
        """The new id of a token, or None if it is gone."""
        if token_id in self.tokens.old.tokens:
            return self.tokens.moved.get(token_id)
        start = self.numbering.closing_block
        if start is not None and start <= token_id < self.size:
            return token_id + self._shift
        if token_id == self.size and any(shape[:1] == (self.size + 1,) for shape in self.shapes.values()):
            return self.new_size(self.size)  # a row of the model's own, after the vocabulary
        return token_id

    def reassigned(self, role: str) -> int | None:
        """The id of a role's token, if the role has gone to another token than before."""
        before, after = self.old.roles.get(role), self.new.roles.get(role)
        old_id = None if before is None else self.old.token_to_id(before)
        new_id = None if after is None else self.new.token_to_id(after)
        if before in self.tokens.new.ids and role in self.old.declared_roles and role not in self.new.declared_roles:
            return None  # a lone tokenizer.json has lost the declared role, and the guess from its names is no decision
        return None if old_id is not None and self._move(old_id) == new_id else new_id


def _pools_at_largest_id(section: Mapping[str, Any]) -> bool:
    return section.get("model_type") in POOLS_AT_LARGEST_ID_IF_EOS_IS_2 and section.get("eos_token_id") == 2


def _too_few_rows(size: int, limit: int) -> InvalidValueError:
    return InvalidValueError(
        f"the model has a vocabulary of {size}, and needs a row for each of the {limit} ids of the old tokenizer; "
        "the old tokenizer must be the one that the model was trained with"
    )
