"""Adding one run's frames to those that earlier runs published for the same footage.

All objects here are as the method found them, before corrections and filters.

A run's objects take the lowest ids that the other frames do not use. So an object that crosses a seam has two
ids, no id names two objects, and ids are ranked within each part.
"""

import zipfile
import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from uvos.errors import UserError
from uvos.io.masks import MOST_PALETTE_OBJECTS, open_masks
from uvos.io.text import cell
from uvos.outputs.camera import STEP
from uvos.outputs.draft import checksum, is_present
from uvos.outputs.manifest import Manifest, Part, files_in, join, pick, places, records
from uvos.outputs.result import Mask, Result
from uvos.outputs.storage import Stored
from uvos.outputs.table import Objects, read_kinds, read_table

_START_OVER = "run the whole clip, or choose another results folder"


class Earlier:
    """What the results folder holds of a sequence, and which of it outlasts a run on the frames ``new``."""

    @classmethod
    def read(cls, results: Path, method: str, sequence: str, new: Collection[str] = ()) -> Self:
        return cls(results, method, sequence, Manifest.read(results, method, sequence), new)

    def __init__(
        self, results: Path, method: str, sequence: str, manifest: Manifest | None, new: Collection[str] = ()
    ) -> None:
        self.manifest, self.files = manifest, manifest.files if manifest else {}
        self.results, self.method, self.sequence = results, method, sequence
        self.places, self.records = places(method, sequence), records(method, sequence)
        self.held = {
            kind: [name for name in files_in(self.files, place) if (results / name).exists()]
            for kind, place in self.places.items()
        }
        """The files of each kind of output that are still there."""
        before, replaced = (manifest.parts, set(new)) if manifest else ([], set())
        self.replaced = {name for part in before for name in part.footage.names if name in replaced}
        self.parts = [rest for part in before if (rest := _without(part, replaced))]
        """Those that stay."""
        self.names = {name for part in self.parts for name in part.footage.names}
        kinds = read_kinds(self._table) if self.names else {}
        tracks = manifest.answers.tracks if manifest and manifest.answers else []
        self.is_deep = max([0, *kinds, *(track.object for track in tracks)]) > MOST_PALETTE_OBJECTS
        """Whether the masks that stay have 16 bits."""
        self.ids = {region.id for _, objects in self.objects() for region, _ in objects}
        """Of the objects in the frames that stay."""
        self.kinds = {id_: kinds[id_] for id_ in self.ids}

    def objects(self) -> Iterator[tuple[str, Objects]]:
        """By name, in order, for the frames that stay and have any."""
        names = {cell(name): name for name in self.names}
        for name, _, objects in read_table(self._table) if names else ():
            if name in names:
                yield names[name], objects

    def camera(self) -> np.ndarray:
        """Its steps in the frames that stay."""
        file = self.results / self.records.camera
        if not (self.parts and is_present(file)):
            return np.empty(0, STEP)
        steps = np.load(file)
        return steps[np.isin(steps["time"], [round(t, 6) for part in self.parts for t in part.footage.times])]

    @cached_property
    def missing(self) -> set[str]:
        """The frames that stay in the table, though the user has taken their masks away."""
        return self.names - self.published.names if self.names else set()

    def is_intact(self, kind: str) -> bool:
        """Whether there is such an output, as it was written."""
        files = self.held[kind]
        return bool(files) and all(
            self.files[name] in (None, checksum(self.results / name)) for name in files
        )

    def mask_file(self, name: str) -> str:
        return f"{self.places['png']}/{name}.png"

    def has_mask(self, name: str, png: bytes) -> bool:
        """Whether this very file was published before. The checksum still tells once it is edited."""
        return self.files.get(self.mask_file(name)) == zlib.crc32(png) or self.published.png(name) == png

    def mask(self, name: str) -> np.ndarray | None:
        """None if it is gone or unreadable."""
        relabelled = name in self.unaltered.names and name not in self.missing
        return (self.unaltered if relabelled else self.published).labels(name)

    @cached_property
    def published(self) -> Stored:
        archive = self.results / self.places["zip"]
        if self.held["zip"] and zipfile.is_zipfile(archive):  # The user may have unpacked a few beside it.
            return Stored(zipfile.Path(archive))
        try:
            return Stored(open_masks(self.results / self.places["png"]))
        except UserError:
            return Stored(None)

    @cached_property
    def unaltered(self) -> Stored:
        """The masks that corrections or filters changed, as they were before."""
        archive = self.results / self.records.masks
        if zipfile.is_zipfile(archive):
            return Stored(zipfile.Path(archive))
        if self.manifest and self.manifest.relabelled:
            raise UserError(f"{archive.absolute()}: gone, and with it the uncorrected masks; {_START_OVER}")
        return Stored(None)

    @cached_property
    def _table(self) -> Path:
        summed = (self.manifest and self.manifest.found_table) or self.files.get(self.places["objects"])
        for table in (self.results / self.records.table, self.results / self.places["objects"]):
            if is_present(table) and summed in (None, checksum(table)):
                return table
        raise UserError(f"{table.absolute()}: gone or edited, so nothing can be added to it; {_START_OVER}")


def _without(part: Part, replaced: set[str]) -> Part | None:
    frames = [frame for frame, name in enumerate(part.footage.names) if name not in replaced]
    if len(frames) == len(part.footage):
        return part
    doubtful = [(name, probability) for name, probability in part.doubtful if name not in replaced]
    rest = {"key": "", "footage": pick(part.footage, frames), "doubtful": doubtful}
    return part.model_copy(update=rest) if frames else None


@dataclass
class EarlierMask:
    """A ``Mask`` whose pixels are read only if they are wanted."""

    name: str
    objects: Objects
    earlier: Earlier

    @property
    def labels(self) -> np.ndarray | None:
        return self.earlier.mask(self.name)


class Whole:
    """All of a sequence's masks in order: a run's own, if there is one, and those that stay."""

    def __init__(self, earlier: Earlier, result: Result | None = None) -> None:
        self.result, self.earlier = result, earlier
        self.ids, self.kinds = earlier.ids, earlier.kinds
        parts = [part.footage for part in earlier.parts]
        if result:
            self.ids, self.kinds = result.ids | earlier.ids, result.kinds | earlier.kinds
            self.footage = join([result.footage, *parts]) if parts else result.footage
        else:
            self.footage = join(parts)

    def __iter__(self) -> Iterator[Mask | EarlierMask]:
        new, tabled = iter(self.result or ()), self.earlier.objects()
        ahead = next(tabled, None)
        for name in self.footage.names:
            if name not in self.earlier.names:
                yield next(new)
            elif ahead and ahead[0] == name:
                yield EarlierMask(name, ahead[1], self.earlier)
                ahead = next(tabled, None)
            else:
                yield EarlierMask(name, [], self.earlier)

    def own_frame(self, frame: int) -> int | None:
        """Its number among this run's frames, if it is one."""
        if not self.result or self.footage.names[frame] in self.earlier.names:
            return None
        return bisect_left(self.result.footage.positions, self.footage.positions[frame])

    def sketch(self, frame: int) -> np.ndarray | None:
        """Its labels at whichever size is at hand, or None if it may have none."""
        if self.result and (own := self.own_frame(frame)) is not None:
            return self.result.working(own)
        return self.earlier.mask(self.footage.names[frame])

    def pictured(self) -> list[int]:
        """The frames that the overlay shows."""
        positions, skipped = np.array(self.footage.positions), np.zeros(len(self.footage), bool)
        if self.result:
            unpictured = np.array(self.result.footage.positions)[~self.result.measures.pictured]
            skipped[positions.searchsorted(unpictured)] = True
        for part in self.earlier.parts:
            own = part.footage.positions
            for first, last in part.skipped:
                skipped[positions.searchsorted(own[bisect_left(own, first) : bisect_right(own, last)])] = True
        skipped[:1] = False
        return np.flatnonzero(~skipped).tolist()
