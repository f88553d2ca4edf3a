"""The format that `from_pretrained`, `save_pretrained`, `load` and `export` see."""

import os
from os import PathLike
from pathlib import Path
from typing import Literal

import attrs

from lexigraft import Registry, Tokenizer
from lexigraft_formats import options
from lexigraft_formats.pretrained.hub import tokenizer_folder
from lexigraft_formats.pretrained.reading import read_folder
from lexigraft_formats.pretrained.writing import write_folder, write_member


@attrs.frozen(kw_only=True)
class TransformersFolder:
    """A folder as transformers saves it, or for reading, the id of one on the hub."""

    subfolder: str | None = options.option(None, "a string", lambda value: isinstance(value, str))
    revision: str | None = options.text()
    """A branch, a tag or a commit on the hub."""
    token: str | bool | None = options.option(None, "a string", lambda value: isinstance(value, str | bool), repr=False)
    """By default, the one that the user has logged in with."""
    cache_dir: str | PathLike[str] | None = options.path()  # noqa: RUF009
    local_files_only: bool = options.flag()
    force_download: bool = options.flag()
    pipeline: Literal["file", "class"] | None = options.option(
        None, '"file" or "class"', lambda value: value in ("file", "class")
    )
    """For reading: whose pipeline to take, without a warning, where the folder's class would replace the file's."""
    tokenizer_class: str | None = options.text()
    """For writing: the class to name, even if it gives other ids."""

    @staticmethod
    def recognizes(path: str) -> bool:
        return os.path.isdir(path) or path.endswith(("/", os.sep))

    def read(self, source: str | PathLike[str], registry: Registry) -> Tokenizer:
        name, subfolder = os.fspath(source), self.subfolder or ""
        folder = tokenizer_folder(
            name,
            subfolder,
            revision=self.revision,
            token=self.token,
            cache_dir=self.cache_dir,
            local_files_only=self.local_files_only,
            force_download=self.force_download,
        )
        return read_folder(folder, os.path.join(name, subfolder) if subfolder else name, registry, self.pipeline)

    def write(self, tokenizer: Tokenizer, target: str | PathLike[str]) -> None:
        write_folder(tokenizer, Path(target, self.subfolder or ""), self.tokenizer_class)

    write_member = staticmethod(write_member)
