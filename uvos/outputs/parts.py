"""Adding one run's frames to those that earlier runs published for the same footage."""

import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from uvos.errors import UserError
from uvos.io.decode import read_frames
from uvos.io.footage import Footage
from uvos.io.frames import resize_labels, unpack_image
from uvos.io.masks import MOST_PALETTE_OBJECTS, mask_path, open_masks, read_mask
from uvos.io.text import cell
from uvos.outputs.draft import checksum, is_present
from uvos.outputs.manifest import Manifest, Part, files_in, join, pick, places, reopen, table_copy
from uvos.outputs.overlay import draw_objects
from uvos.outputs.result import Mask, Result
from uvos.outputs.table import Objects, read_kinds, read_table
from uvos.stage import Reader


class Earlier:
    """What the results folder holds of a sequence, and which of it outlasts a run on the frames ``new``."""

    def __init__(self, results: Path, method: str, sequence: str, new: Footage) -> None:
        self.manifest = manifest = Manifest.read(results, method, sequence)
        self.files = manifest.files if manifest else {}
        self._results, self._places = results, places(method, sequence)
        self._tables = [results / table_copy(method, sequence), results / self._places["objects"]]
        self.held = {
            kind: [name for name in files_in(self.files, place) if (results / name).exists()]
            for kind, place in self._places.items()
        }
        """The files of each kind of output that are still there."""
        before, replaced = manifest.parts if manifest else [], set(new.names)
        self.replaced = {name for part in before for name in part.footage.names if name in replaced}
        self.parts = [rest for part in before if (rest := _without(part, replaced))]
        """Those that stay."""
        self.names = {name for part in self.parts for name in part.footage.names}
        self.is_deep = bool(self.names) and any(
            region.id > MOST_PALETTE_OBJECTS
            for *_, objects in read_table(self._table)
            for region, _ in objects
        )
        """Whether the masks that stay have 16 bits."""
        self.ids = {region.id for _, objects in self.objects() for region, _ in objects}
        """Of the objects in the frames that stay."""
        self.kinds = (
            {id: kind for id, kind in read_kinds(self._table).items() if id in self.ids} if self.ids else {}
        )

    def objects(self) -> Iterator[tuple[str, Objects]]:
        """By name, in order, for the frames that stay and have any."""
        names = {cell(name): name for name in self.names}
        for name, _, objects in read_table(self._table) if names else ():
            if name in names:
                yield names[name], objects

    @cached_property
    def missing(self) -> set[str]:
        """The frames that stay in the table, though the user has taken their masks away."""
        return {name for name in self.names if not (self._masks and (self._masks / f"{name}.png").exists())}

    def is_intact(self, kind: str) -> bool:
        """Whether there is such an output, as it was written."""
        files = self.held[kind]
        return bool(files) and all(
            self.files[name] in (None, checksum(self._results / name)) for name in files
        )

    def mask_file(self, name: str) -> str:
        return str(mask_path(Path(self._places["png"]), name))

    def had(self, name: str, labels: np.ndarray, png: bytes) -> bool:
        """Whether this very mask was published before. The checksum still tells once the file is edited."""
        if self.files.get(self.mask_file(name)) == zlib.crc32(png):
            return True
        before = self.mask(name) if name in self.replaced else None
        return before is not None and np.array_equal(before, labels)

    def mask(self, name: str) -> np.ndarray | None:
        """None if it is gone or unreadable."""
        try:
            return read_mask(self._masks / f"{name}.png") if self._masks else None
        except UserError:
            return None

    @cached_property
    def _masks(self) -> Path | zipfile.Path | None:
        archive = self._results / self._places["zip"]
        if self.held["zip"] and zipfile.is_zipfile(archive):  # The user may have unpacked a few beside it.
            return zipfile.Path(archive)
        try:
            return open_masks(self._results / self._places["png"])
        except UserError:
            return None

    @cached_property
    def _table(self) -> Path:
        summed = self.files.get(self._places["objects"])
        for table in self._tables:
            if is_present(table) and summed in (None, checksum(table)):
                return table
        raise UserError(
            f"{self._tables[-1].absolute()}: gone or edited, so this part cannot join the earlier ones; "
            "run the whole clip, or choose another results folder"
        )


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

    @cached_property
    def labels(self) -> np.ndarray | None:
        return self.earlier.mask(self.name)


class Whole:
    """All of a sequence's masks in order: a run's own, and those that stay from earlier runs."""

    def __init__(self, result: Result, earlier: Earlier) -> None:
        self.result, self.earlier = result, earlier
        self.footage = join([result.footage, *(part.footage for part in earlier.parts)])
        self.ids, self.kinds = result.ids | earlier.ids, result.kinds() | earlier.kinds

    def __iter__(self) -> Iterator[Mask | EarlierMask]:
        return self._interleave(iter(self.result), self._earlier_masks())

    def drawn(self, frames: Reader, source: Path, threads: int) -> Iterator[np.ndarray]:
        """The overlay's pictures. No cache need hold those of earlier runs, so they come from the footage."""
        shape = unpack_image(frames.get("image", 0)).shape[:2]
        new = (
            draw_objects(
                unpack_image(frames.get("image", frame)), resize_labels(self.result.working(frame)[0], shape)
            )
            for frame in range(len(self.result.footage))
        )

        def redraw(mask: EarlierMask, rgb: np.ndarray) -> np.ndarray:
            if not mask.objects or mask.labels is None:
                return draw_objects(rgb, np.zeros(shape, np.uint8))
            return draw_objects(rgb, resize_labels(mask.labels.astype(np.int32), shape))

        if not self.earlier.parts:
            return new
        earlier = reopen(source, join([part.footage for part in self.earlier.parts]))
        pictures = read_frames(source, earlier, range(len(earlier)), shape, threads)
        return self._interleave(new, map(redraw, self._earlier_masks(), pictures, strict=True))

    def _interleave[New, Old](self, new: Iterator[New], old: Iterator[Old]) -> Iterator[New | Old]:
        for name in self.footage.names:
            yield next(old) if name in self.earlier.names else next(new)

    def _earlier_masks(self) -> Iterator[EarlierMask]:
        tabled = self.earlier.objects()
        ahead = next(tabled, None)
        for name in filter(self.earlier.names.__contains__, self.footage.names):
            if ahead and ahead[0] == name:
                yield EarlierMask(name, ahead[1], self.earlier)
                ahead = next(tabled, None)
            else:
                yield EarlierMask(name, [], self.earlier)
