"""The token ids in a model's config and generation config, after a change of vocabulary."""

from collections.abc import Mapping
from typing import Any

from lexigraft import Tokenizer, embedding_map
from lexigraft.plugin import quoted, warn

_ID_ENDINGS = ("_token_id", "_token_ids", "_token_index", "suppress_tokens", "lang_to_id", "task_to_id")
_ROLES = ("bos", "eos", "pad", "sep", "cls", "mask", "unk")


class ConfigIds:
    """Finds the values of a config that have to change."""

    def __init__(self, old: Tokenizer, new: Tokenizer) -> None:
        self._old, self._new, self._parts = old, new, embedding_map(old, new)

    def moved(self, token_id: int) -> int | None:
        """The new id of a token, or None if it is gone. A number that was no token's id stays as it is."""
        token = self._old.id_to_token(token_id) if 0 <= token_id < self._old.id_limit else None
        if token is None:
            return token_id
        for candidate in (self._new.token_to_id(token), token_id, *self._new.added_tokens):
            if candidate is not None and candidate < len(self._parts) and self._parts[candidate] == [token_id]:
                return candidate
        return None

    def changes(self, config: Mapping[str, Any]) -> dict[str, Any]:
        """The keys of a config whose values change, with the new values."""
        values = {key: self._value(key, value) for key, value in config.items() if value is not None}
        for role in _ROLES:
            if (key := f"{role}_token_id") in config and (token_id := self._newly_cast(role)) is not None:
                others = values.get(key)
                values[key] = list(dict.fromkeys([*others, token_id])) if isinstance(others, list) else token_id
        for key, value in values.items():
            if value is None:
                warn(f"the token of {key}, {quoted(self._old.id_to_token(config[key]) or '')}, is gone; set another")
        return {key: value for key, value in values.items() if value is not config[key] and value != config[key]}

    def _newly_cast(self, role: str) -> int | None:
        """The id of a role's token, if the role has gone to another token than before."""
        before, after = self._old.roles.get(role), self._new.roles.get(role)
        old_id = None if before is None else self._old.token_to_id(before)
        new_id = None if after is None else self._new.token_to_id(after)
        return None if old_id is not None and self.moved(old_id) == new_id else new_id

    def _value(self, key: str, value: Any) -> Any:
        if key.endswith(_ID_ENDINGS):
            return self._ids(value)
        if key == "forced_decoder_ids":
            return [[position, self._ids(token_id)] for position, token_id in value]
        if key == "bad_words_ids":
            return [ids for word in value if len(ids := self._ids(word)) == len(word)]
        return value

    def _ids(self, value: Any) -> Any:
        """Collections lose the tokens that are gone."""
        if isinstance(value, list | tuple):
            return [moved for member in value if (moved := self._ids(member)) is not None]
        if isinstance(value, dict):
            return {name: moved for name, member in value.items() if (moved := self._ids(member)) is not None}
        return self.moved(value) if type(value) is int else value
