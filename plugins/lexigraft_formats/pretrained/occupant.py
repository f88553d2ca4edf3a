"""The tokenizer that a folder has already: whether another may take its place, and what that one must keep of it."""

import json
import re
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any, Final, NoReturn

import lexigraft
from lexigraft import FileError, LexigraftError, Tokenizer
from lexigraft.plugin import counted, listed, read_text
from lexigraft_formats.folders.contents import MODEL_SETTINGS, has_weights, names_in
from lexigraft_formats.folders.grafts import was_saved_since_graft
from lexigraft_formats.pretrained.config import (
    CONFIG_FILE,
    TOKEN_GROUPS,
    VOCABULARY_FILES,
    Config,
    read_object,
    template_files,
)
from lexigraft_formats.pretrained.reading import read_folder

_MOST_SPARE_ROWS: Final = 1024
"""Models round their number of rows up for speed, by at most this."""


class Occupant:
    """What is in `folder`, as seen by the tokenizer `new` that is to be saved there."""

    def __init__(self, folder: Path, new: Tokenizer) -> None:
        self._folder, self._new, self._has_weights = folder, new, has_weights(folder)
        self._is_configured = (folder / CONFIG_FILE).is_file() or bool(template_files(folder))
        self.tokenizer: Tokenizer | None = None
        """None if the folder has none, or has one that is broken and that no weights depend on."""
        has_vocabulary = any((folder / name).is_file() for name in ("tokenizer.json", *VOCABULARY_FILES))
        if has_vocabulary and (self._is_configured or self._has_weights or (folder / "config.json").is_file()):
            try:
                with warnings.catch_warnings(action="ignore"):
                    self.tokenizer = read_folder(folder, str(folder), new.registry)
            except LexigraftError as error:
                if self._has_weights:
                    raise FileError(
                        f"{error}. So nothing shows that a new tokenizer fits the weights there; "
                        "mend or delete that file, or save to another folder"
                    ) from error
        self._old_ids = {} if self.tokenizer is None else self.tokenizer.get_vocab()
        self._new_ids = new.get_vocab() if self._old_ids else {}
        self._renamed = {
            former: token
            for token, names in new.former_names.items()
            for former in names
            if former in self._old_ids and self._old_ids[former] == self._new_ids.get(token)
        }

    @property
    def has_other_vocabulary(self) -> bool:
        return self._old_ids != self._new_ids

    @property
    def has_other_special_tokens(self) -> bool:
        """Whether the files that list the added tokens and the roles would be outdated."""
        old, new = self.tokenizer, self._new
        return old is not None and (
            old.added_tokens != new.added_tokens
            or any(old.roles.get(role) != token for role, token in new.declared_roles.items())
            or any(key in new.settings and new.settings[key] != old.settings.get(key) for key in TOKEN_GROUPS)
        )

    def check_fit(self, *, follows_renames: bool = True) -> None:
        """Refuse unless the new tokenizer fits the weights in the folder, if there are any."""
        if not self._has_weights:
            return
        old, new, rows = self.tokenizer, self._new, _rows(self._folder)
        names = self._renamed if follows_renames else {}
        if old is not None and {names.get(token, token): at for token, at in self._old_ids.items()} == self._new_ids:
            self._check_names_are_unused()
            return
        if rows and (lacking := _without_rows(new, rows)):
            self.refuse(f"the weights there have {counted(rows, 'row')}, and none for {listed(lacking, 3)}")
        if old is None or (rows and _was_resized_for(new, old, rows)) or was_saved_since_graft(self._folder, new):
            return
        self.refuse("the weights there belong to the tokenizer beside them, which has other tokens or ids")

    def refuse(self, why: str) -> NoReturn:
        raise FileError(
            f"{self._folder}: {why}. Save the tokenizer elsewhere, and fit the model to it with `lexigraft graft "
            f"{self._folder} TOKENIZER -o NEW_FOLDER/`, or save it with a fitted model in a new folder"
        )

    def _check_names_are_unused(self) -> None:
        for name in names_in(self._folder, MODEL_SETTINGS) if self._renamed else ():
            with suppress(json.JSONDecodeError):
                text = json.dumps(json.loads(read_text(self._folder / name)))
                if used := [token for token in self._renamed if json.dumps(token)[1:-1] in text]:
                    self.refuse(f"{name} there would keep the old name of {listed(used)}")

    def successor(self) -> Tokenizer:
        """The new tokenizer with the folder's settings and roles that it does not state. A lone file has none."""
        old, new = self.tokenizer, self._new
        if not self._is_configured:
            return new
        if old is None:
            settings = Config.read(self._folder).settings()
            return new.replace(settings=settings | dict(new.settings))
        unstated = {key: value for key, value in old.settings.items() if key not in new.settings}
        old = old.replace(settings=unstated)
        if unstated and self._renamed:
            unstated = dict(lexigraft.rename(old, self._renamed).settings)
        shared = self._old_ids.keys() & self._new_ids.keys()
        is_related = 2 * len(shared) >= min(len(self._old_ids), len(self._new_ids))
        if template := unstated.get("chat_template"):
            self._check_template(json.dumps(template, ensure_ascii=False), old, is_related)
        if not is_related:
            kept = {key: unstated[key] for key in ("model_max_length",) if key in unstated and self._has_weights}
            return new.replace(settings=kept | dict(new.settings))
        roles: dict[str, str | None] = {}
        for role, token in old.declared_roles.items():
            name, guess = token and self._renamed.get(token, token), new.roles.get(role)
            if name != guess and (guess in shared if name is None else name in self._new_ids):
                roles[role] = name
        return new.replace(settings=unstated | dict(new.settings), roles=roles | dict(new.declared_roles))

    def _check_template(self, text: str, old: Tokenizer, is_related: bool) -> None:
        gone = {token.content for token in old.added_tokens.values()} - self._new_ids.keys() - self._renamed.keys()
        if not is_related or any(token in text for token in gone):
            raise FileError(
                f"{self._folder}: the chat template there is for tokens that this tokenizer lacks, and would be lost. "
                "Save to another folder, or set chat_template in the tokenizer's settings, to None if it is to go"
            )


def _rows(folder: Path) -> int | None:
    """The size of the model's vocabulary. One that also takes images or sound has the part for text inside it."""
    with suppress(FileError):
        config: Any = read_object(folder / "config.json")
        for part in (config.get("text_config"), config):
            if isinstance(part, dict) and type(part.get("vocab_size")) is int:
                return int(part["vocab_size"])
    return None


def _without_rows(tokenizer: Tokenizer, rows: int) -> list[str]:
    """Models for text alone, such as the smallest Gemma 3, are published without a row for the marker of an image."""
    tokens = filter(None, map(tokenizer.id_to_token, range(rows, tokenizer.id_limit)))
    return [token for token in tokens if not re.fullmatch(r"<.*(image|audio|video).*>", token)]


def _was_resized_for(new: Tokenizer, old: Tokenizer, rows: int) -> bool:
    """Whether a fitted model has been saved over the one that `old` came with, as far as its size shows."""
    if old.id_limit >= rows:
        # Some models are published with added tokens that have no row, so those alone show nothing.
        if any(old.id_to_token(at) and at not in old.added_tokens for at in range(rows, old.id_limit)):
            return rows - new.id_limit <= _MOST_SPARE_ROWS
        return old.id_limit > rows == new.id_limit and new.get_vocab().items() <= old.get_vocab().items()
    return new.id_limit == rows or rows - new.id_limit <= _MOST_SPARE_ROWS < rows - old.id_limit
