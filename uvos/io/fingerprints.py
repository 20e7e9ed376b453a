"""Fingerprints of values and files, and telling whether a file is still what it was."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel

from uvos.errors import UserError

UNKNOWN = Path()
"""The path of a snapshot of which nothing is known."""
_BLOCK_BYTES = 2**20


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:12]


def sha256(path: Path, length: int | None = None) -> str:
    """Of the file's first ``length`` bytes, or of all."""
    left, summed = path.stat().st_size if length is None else length, hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(min(left, _BLOCK_BYTES)):
            summed.update(block)
            left -= len(block)
    return summed.hexdigest()


def state_of(files: Iterable[Path]) -> str:
    """A file is unchanged while its size, inode and both dates are.

    A tool can put back the date of the last edit, but not the date of the inode's last change.
    """
    statuses = ((path.name, path.stat()) for path in files)
    return digest(*((name, s.st_size, s.st_ino, s.st_mtime_ns, s.st_ctime_ns) for name, s in statuses))


def extent_of(place: Path, files: Sequence[Path]) -> int:
    """A folder's number of ``files``, or a file's of bytes."""
    return len(files) if place.is_dir() else place.stat().st_size


def content_of(place: Path, files: Sequence[Path], extent: int) -> str:
    """Of a file's first ``extent`` bytes; or, for a folder, of the names and content of so many files."""
    if place.is_dir():
        return digest(*((path.name, sha256(path)) for path in files[:extent]))
    return digest(("", sha256(place, extent)))


class Snapshot(BaseModel):
    """What a file, or a folder's files, held at one moment."""

    path: Path
    content: str = ""
    """Empty if it is not known."""
    extent: int = 0
    state: str = ""

    def is_untouched(self, files: Callable[[], Sequence[Path]]) -> bool:
        try:
            return state_of(files()) == self.state
        except OSError, UserError:
            return False

    @contextmanager
    def steady(self, files: Callable[[], Sequence[Path]], may_grow: bool = False) -> Iterator[None]:
        """Raises, at its end, if the block may have read anything but this content.

        ``may_grow`` is for a recording that is still being written: what it gains does not count.
        """

        def look() -> tuple[Sequence[Path], str, int]:
            try:
                listed = files()[: self.extent or None] if may_grow else files()
                return listed, state_of(listed), extent_of(self.path, listed)
            except OSError, UserError:
                return [], "", -1

        _, first_state, first_extent = look()
        try:
            yield
        finally:  # An error in the block, such as a damaged frame, may have no other cause.
            listed, state, extent = look()
            if (first_state, state) != (self.state, self.state):
                still = state == first_state and extent == self.extent
                grown = self.extent <= first_extent and (state == first_state or first_extent < extent)
                if not (still or (may_grow and grown)) or self.content != content_of(
                    self.path, listed, self.extent
                ):
                    raise UserError(f"{self.path}: changed during the run; run the same command again")
