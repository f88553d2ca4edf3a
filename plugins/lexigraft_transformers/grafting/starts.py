"""Deciding from a model's weights how the rows of a graft start.

In order: from the text that `like` gives, from a donor, or from the token's parts. No row is made of untrained rows,
and an untrained row that is about to be used is made anew.
"""

import copy
import re
from collections.abc import Callable, Mapping, Sequence, Set
from functools import cached_property
from typing import Any

from lexigraft import InvalidValueError
from lexigraft.plugin import counted, listed, near_matches, quoted
from lexigraft_transformers.correspondence import Correspondence, Vocabulary
from lexigraft_transformers.grafting.donors import Donor
from lexigraft_transformers.grafting.inheritance import markers
from lexigraft_transformers.grafting.initializers import Side
from lexigraft_transformers.grafting.plan import GraftPlan
from lexigraft_transformers.grafting.rows import Starts
from lexigraft_transformers.grafting.tables import Table
from lexigraft_transformers.grafting.untrained_rows import Untrained, embedding_tables, find_untrained


def choose_starts(plan: GraftPlan, tables: Sequence[Table], read: Callable[[Table], Any], *, has_adapter: bool) -> None:
    """Fill in `plan.starts` and `plan.notes`. `read` gives a table with the ids on its first axis.

    An adapter may have learned to use rows that look untrained, so with one no row is replaced unless asked.
    """
    tokens, options = plan.tokens, plan.options
    like = _like(tokens, options.like or {}, plan.size)
    donor = None if options.donor is None else Donor(options.donor, tokens)
    embeddings = embedding_tables(tables, plan.shapes)
    found = find_untrained(tokens.old, embeddings, read)
    untrained = {at for side in found.values() for at in side.distances}
    trained = {at for at in tokens.old.tokens if at < plan.size} - untrained
    for at, ids in like.items():
        if not trained.issuperset(ids) and len(ids) == 1:
            name, model = quoted(tokens.new.tokens[at]), quoted(tokens.old.tokens[ids[0]])
            raise InvalidValueError(f"like: {name} cannot start like {model}, which was never trained")
    speller = _Speller(tokens.old, untrained)
    parts = {at: speller.respelt(ids) for at, ids in tokens.parts.items() if not untrained.isdisjoint(ids)}
    needed = {side: set() for side in found} if has_adapter else _needing_rows(tokens, found)
    sums: dict[object, Any] = {}
    for side in found:
        fresh = {at: _first_parts(tokens, at, speller) for at in needed[side]}
        wanted = {at: ids for at, ids in (tokens.parts | parts | fresh).items() if at not in like}
        # A tied table is shaped mostly by its use for the logits, so it takes the donor's output rows.
        source: Side = "output" if embeddings.get("input") == embeddings.get("output") else side
        key = donor and (donor.tables[source], *wanted)
        if key not in sums:
            sums[key] = donor.sums(source, wanted, trained) if donor else {}
        given = {at: speller.respelt(ids) for at, ids in like.items()}
        plan.starts[side] = Starts(parts | fresh | given, sums[key], untrained)

    def note(ids: Set[int], what: str) -> None:
        if names := [tokens.new.tokens[at] for at in sorted(ids)]:
            plan.notes.append(f"rows: {counted(len(names), 'token')} {what}: {listed(names)}")

    donated = {at for each in sums.values() for at in each}
    note(like.keys(), "started like other text")
    note((needed["input"] | needed["output"]) - like.keys(), "had no trained row, and got one")
    note(donated, "started from the donor")
    note(parts.keys() - like.keys() - donated, "started without the parts that were never trained")
    if donor and not donated:
        plan.notes.append("rows: none started from the donor, which has a trained row for none of the new tokens")


def _like(tokens: Correspondence, like: Mapping[str, str], rows: int) -> dict[int, list[int]]:
    """The old ids of the text that each token is to start like, by its new id."""
    old, new, found = tokens.old, tokens.new, {}
    for token, text in like.items():
        ids = [new.ids[token]] if token in new.ids else new.encode(token)  # " cat" for "Ġcat"
        if len(ids) != 1 or (token not in new.ids and new.text(ids[0]).strip() != token.strip().encode()):
            hint = f"; {near_matches(token, added)}" if (added := [new.tokens[at] for at in new.added]) else ""
            raise InvalidValueError(f"like: {quoted(token)} is not a token of the new tokenizer{hint[:200]}")
        parts = old.encode(text)
        parts = [old.ids[text]] if len(parts) != 1 and text in old.ids else parts
        unknown = old.tokenizer.roles.get("unk")
        if not parts or max(parts) >= rows or (text != unknown and old.ids.get(unknown or "") in parts):
            raise InvalidValueError(f"like: the model has no rows that spell {quoted(text)}; give other text")
        found[ids[0]] = parts
    return found


def _needing_rows(tokens: Correspondence, found: Mapping[Side, Untrained]) -> dict[Side, set[int]]:
    """The new ids of the reserved tokens that are renamed or in the chat template, and have no trained row."""
    old, new = tokens.old, tokens.new
    in_old_template = {old.ids[name] for name in markers(old.tokenizer)}
    used = {old.ids[name] for name in tokens.renamed}
    if "chat_template" in new.tokenizer.settings:
        used |= {tokens.kept[at] for name in markers(new.tokenizer) if (at := new.ids[name]) in tokens.kept}
    else:
        used |= in_old_template & tokens.moved.keys()
    # A row of zeros is what padding is meant to have, unless that token also ends a text.
    roles = new.tokenizer.roles
    if roles.get("pad") != roles.get("eos"):
        used.discard(tokens.kept.get(new.ids.get(roles.get("pad", ""), -1), -1))
    # A model that was tuned on its template may rely on a row that looks like a random start, as long as it is unique.
    of_chats = in_old_template - {old.ids.get(old.tokenizer.roles.get("bos", ""))}
    is_tuned = any(all(at not in side.untouched for side in found.values()) for at in of_chats)
    relied_on = in_old_template - found["input"].blank if is_tuned else set()
    return {
        side: {tokens.moved[at] for at in used & ((rows.untouched - relied_on) | rows.blank)}
        for side, rows in found.items()
    }


class _Speller:
    """Spells text in the trained tokens of a vocabulary."""

    def __init__(self, vocabulary: Vocabulary, untrained: Set[int]) -> None:
        self.untrained, self._whole = untrained, vocabulary

    def spelt(self, text: bytes) -> list[int]:
        return self._trained.cover(text)

    def respelt(self, ids: Sequence[int]) -> list[int]:
        """With smaller tokens in place of each untrained one, if there are any. A reserved token's name is no text."""
        whole = self._whole
        smaller = {at: self.spelt(whole.text(at)) for at in ids if at in self.untrained and at not in whole.added}
        return [part for at in ids for part in smaller.get(at) or [at]]

    @cached_property
    def _trained(self) -> Vocabulary:
        trained = copy.copy(self._whole)
        trained.by_text = {text: at for text, at in self._whole.by_text.items() if at not in self.untrained}
        return trained


def _first_parts(tokens: Correspondence, at: int, speller: _Speller) -> list[int]:
    """A reserved token starts as the old token of its role, if that is another, or else as the text of its name."""
    old, name = tokens.old, tokens.new.tokens[at]
    roles = [role for role, token in tokens.new.tokenizer.roles.items() if token == name]
    before = [old.ids.get(old.tokenizer.roles.get(role, "")) for role in roles]
    if usable := [old_id for old_id in before if old_id is not None and old_id not in speller.untrained]:
        return usable[:1]
    # An uncased vocabulary, or one with untrained bytes, may spell only some of the name.
    return speller.spelt(name.encode()) or [
        part for word in re.findall(r"[^\W_]+", name) for part in speller.respelt(old.encode(word))
    ]
