"""A folder that keeps the counts of each finished part, so that a killed run can go on."""

import os
from collections.abc import Iterable, Iterator

from attrs import frozen

from lexigraft import FileError
from lexigraft.plugin import warn
from lexigraft_scale.digests import digest
from lexigraft_scale.parts import Part

_SUFFIX = ".counts"


@frozen
class Checkpoint:
    """A file's name is a digest of its inputs and settings, so none is stale and jobs can share a folder."""

    folder: str
    settings: str

    def path_of(self, part: Part) -> str:
        return os.path.join(self.folder, f"{part.place()[:16]}-{digest((self.settings, part.version()))[:32]}{_SUFFIX}")

    def watch(self, parts: Iterable[Part]) -> Iterator[Part]:
        """The same parts, with a warning at the first that was counted before, but not as it is now."""
        with FileError.on_os_error(self.folder, "write"):
            os.makedirs(self.folder, exist_ok=True)
            places = {name.partition("-")[0] for name in os.listdir(self.folder) if name.endswith(_SUFFIX)}
        for part in parts:
            if places and part.place()[:16] in places and not os.path.exists(self.path_of(part)):
                what = part.names[0] if part.names else "the text"
                warn(f"{self.folder}: {what} or the settings have changed; what they affect is counted again")
                places.clear()
            yield part
