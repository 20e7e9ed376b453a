"""Changing the results folder wholly or not at all, and losing no file of the user's. Nothing here is heavy.

New files are written in a draft. Then a journal lists the renames that put them in place, and while it
exists those can be undone: at once after an error, or by the next run after a kill.
"""

import errno
import json
import os
import shutil
import sys
import tempfile
import time
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from uvos.errors import UserError
from uvos.io.atomic import write_text
from uvos.io.clips import MANIFESTS
from uvos.io.fingerprints import digest
from uvos.io.locks import locked

type Listing = Mapping[str, int | None]
"""Files that uvos wrote, by their path below the results, with their checksums. None: that has been lost."""

KEPT = "kept"
"""Where a file goes that is in the way, and may hold a user's work."""
_DRAFTS = f"{MANIFESTS}/.drafts"


class Draft:
    def __init__(self, results: Path, home: Path) -> None:
        self.folder = home / "new"
        """A private stand-in for the results folder."""
        self.scratch = home / "scratch"
        """For files that are no results."""
        self._results, self._home = results, home
        self._kept = Path(KEPT, time.strftime("%Y-%m-%d_%H.%M.%S"))
        self._moves: list[tuple[Path, Path]] = []
        self._occupied: dict[Path, bool] = {}
        """For each end of a move, whether the moves so far leave anything there."""

    def replace(
        self, listed: Listing, keep: Collection[str] = (), insist: bool = False, own: Collection[str] = ()
    ) -> Listing:
        """Have the files in ``folder`` take the place of those ``listed``, but for the ones to ``keep``.

        A user's edit stays for as long as our own version of the file does not change. After that it is
        an error, or with ``insist`` the user's file goes to ``KEPT``. Returns the listing that follows.
        ``own`` are folders that no other job writes to. One that is new is put in place whole.
        """
        new = {name: checksum(f"{self.folder}/{name}") for name in sorted(_files_below(self.folder))}
        fresh = [
            name
            for name in own
            if (self.folder / name).is_dir() and not os.path.lexists(self._results / name)
        ]
        for name in fresh:
            self._queue(self.folder / name, self._results / name)
        placed = tuple(f"{name}/" for name in fresh)
        for name in listed.keys() - new.keys() - set(keep):
            if self._is_ours(name, listed):
                self._drop(name)
            elif listed[name] is None and (self._results / name).exists():
                self.move(name, self._kept / name)
        for name, summed in new.items():
            if name.startswith(placed):
                continue
            place = self._results / name
            if (listed.get(name) == summed and is_present(place, summed)) or checksum(place) == summed:
                continue
            if self._is_ours(name, listed):
                self._drop(name)
            elif os.path.lexists(place):
                if not insist and listed.get(name, 0) is not None:
                    raise UserError(
                        f"{place.absolute()}: not written by uvos, or edited since; "
                        "move it away or choose another results folder"
                    )
                self.move(name, self._kept / name)
            self._queue(self.folder / name, place)
        return {name: listed[name] for name in keep} | new

    def record(self, name: str | Path, content: str | Path) -> None:
        """Have a file that is never a user's, such as a manifest, hold this text or a copy of this file."""
        file = self._home / f"record-{len(self._moves)}"
        if isinstance(content, Path):
            shutil.copyfile(content, file)
        else:
            write_text(file, content)
        self.discard(name)
        self._queue(file, self._results / name)

    def move(self, name: str | Path, to: str | Path) -> None:
        self._queue(self._results / name, self._results / to)

    def discard(self, name: str | Path) -> None:
        if self.holds(name):
            self._drop(name)

    def holds(self, name: str | Path) -> bool:
        """Whether anything is there once the moves so far are made."""
        place = self._results / name
        return self._occupied.get(place, place.exists())

    def _drop(self, name: str | Path) -> None:
        self._queue(self._results / name, self._home / f"old-{len(self._moves)}")

    def _queue(self, at: Path, to: Path) -> None:
        self._moves.append((at, to))
        self._occupied |= {at: False, to: True}

    def _is_ours(self, name: str, listed: Listing) -> bool:
        """An empty file is what a power cut leaves of one of ours."""
        place = self._results / name
        return (
            name in listed and place.is_file() and (listed[name] == checksum(place) or not is_present(place))
        )

    def _commit(self) -> None:
        relative = [[str(end.relative_to(self._results)) for end in move] for move in self._moves]
        write_text(self._home / "journal", json.dumps(relative))
        for at, to in self._moves:
            _move(at, to)
        (self._home / "journal").unlink()
        if kept := [at for at, to in relative if Path(to).is_relative_to(self._kept)]:
            what = ", ".join(kept[:3]) + (f" and {len(kept) - 3} more" if kept[3:] else "")
            where = (self._results / self._kept).absolute()
            print(f"uvos: note: {what} may hold work of yours, and moved to {where}", file=sys.stderr)


@contextmanager
def drafting(results: Path, label: str) -> Iterator[Draft]:
    """If the block ends well, all of the draft's changes are made; otherwise none."""
    home = results / _DRAFTS / digest(label)
    try:
        _abandon(results, home)
        try:
            with locked(home / "lock"):
                draft = Draft(results, home)
                draft.folder.mkdir()
                draft.scratch.mkdir()
                yield draft
                draft._commit()
        finally:
            _abandon(results, home)
    except OSError as error:
        raise UserError(f"{results.absolute()}: cannot write {label} ({error.strerror})") from error


def undo_unfinished(results: Path) -> None:
    """Take back what jobs had begun to put in place when they were killed."""
    for home in (results / _DRAFTS).glob("*"):
        _abandon(results, home)


def remove_if_empty(folder: Path) -> None:
    """Along with the empty folders in it."""
    for inner, _, _ in folder.walk(top_down=False):
        with suppress(OSError):
            inner.rmdir()


def is_present(file: Path, summed: int | None = None) -> bool:
    """An empty file counts only if it was written so."""
    try:
        return file.stat().st_size > 0 or summed == 0
    except OSError:
        return False


def checksum(file: Path | str) -> int | None:
    """Without ``pathlib``, which would take longer than reading an empty mask does."""
    if not os.path.isfile(file):  # noqa: PTH113
        return None
    summed = 0
    with open(file, "rb", buffering=0) as stream:  # noqa: PTH123
        while block := stream.read(2**16):
            summed = zlib.crc32(block, summed)
    return summed


def _files_below(folder: Path) -> Iterator[str]:
    for inner, _, files in folder.walk():
        prefix = "".join(f"{part}/" for part in inner.relative_to(folder).parts)
        yield from (prefix + file for file in files)


def _abandon(results: Path, home: Path) -> None:
    if (home / "lock").exists():
        with locked(home / "lock"):  # A job can outlive its run.
            try:
                moves = json.loads((home / "journal").read_bytes())
            except FileNotFoundError, ValueError:  # Nothing moves before the journal is whole.
                moves = []
            for at, to in reversed(moves):
                if os.path.lexists(results / to) and not os.path.lexists(results / at):
                    _move(results / to, results / at)
            (home / "journal").unlink(missing_ok=True)
    shutil.rmtree(home, ignore_errors=True)


def _move(at: Path, to: Path) -> None:
    """A rename, unless a link has put one of the folders on another disk."""
    if os.path.lexists(to):
        raise FileExistsError(errno.EEXIST, f"{to} is in the way")
    to.parent.mkdir(parents=True, exist_ok=True)
    try:
        at.rename(to)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        with tempfile.TemporaryDirectory(prefix=".", dir=to.parent) as partial:
            at.copy(Path(partial, "copy"), preserve_metadata=True).rename(to)
        (shutil.rmtree if at.is_dir() else os.unlink)(at)
