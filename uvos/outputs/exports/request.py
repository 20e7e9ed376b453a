"""What an export is written from."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from uvos.outputs.published import Published
from uvos.tracking.kinds import KINDS


@dataclass(frozen=True)
class Request:
    clip: Published
    every: int
    fresh: Collection[str]
    """The names of the frames that this run made or corrected."""
    reuse: Callable[[Path], bool]
    """Keeps the earlier version of a file instead of writing it, if there is one."""

    def class_of(self, id_: int) -> int:
        """An index into ``KINDS``."""
        return KINDS.index(self.clip.kinds.get(id_) or "other")

    def write_frames(self, files: Mapping[int, Path]) -> None:
        """As JPEG at the input's size. They are the same whatever the masks, so those that exist stay."""
        wanted = [frame for frame, file in files.items() if not self.reuse(file)]
        for frame, rgb in zip(wanted, self.clip.source.originals(wanted), strict=True):
            files[frame].parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(rgb).save(files[frame], quality=95)
