"""One sequence's ground truth, whatever its format."""

import zipfile
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np

from uvos.errors import UserError
from uvos.io import cdnet
from uvos.io.datasets import Protocol
from uvos.io.labels import mask_files
from uvos.io.masks import open_image, pack_colours, read_mask
from uvos.io.text import read_lines

VOID = 255
_WHITE = 0xFFFFFF
# CDnet's grey levels. What does not move is black, and the last two are not scored.
MOVING = 255
_SHADOW = 50
_OUTSIDE_REGION = 85
_UNKNOWN = 170


class PngTruth:
    """A folder with a mask for some or all frames, each named after its frame."""

    def __init__(self, folder: Path, binary: bool) -> None:
        self.files = {path.stem: path for path in mask_files(folder)}
        self.frames = list(self.files)
        self._binary = binary
        if not self.files:
            raise UserError(f"{folder}: holds no PNG masks of the ground truth")

    def read(self, frame: str) -> np.ndarray:
        """(H, W) ids, with void as background."""
        return self.read_with_void(frame)[0]

    def read_with_void(self, frame: str) -> tuple[np.ndarray, np.ndarray | None]:
        """The ids, and the pixels that count for nothing if there are any."""
        ids = read_mask(self.files[frame], crisp=True)
        if self._binary:
            return (ids > 0).view(np.uint8), None
        void = ids == VOID
        if ids.dtype == np.uint8 and void.any() and self._counts_from_one:
            return ids * ~void, void
        return ids, None

    @cached_property
    def _counts_from_one(self) -> bool:
        """255 is void beside ids 1, 2, ..., but an object in masks saved as 0/255 or 0/128/255."""
        return any((read_mask(path) == 1).any() for path in self.files.values())


class FbmsTruth:
    """An FBMS ``GroundTruth`` folder in either format. Only ``Def.dat`` says which file labels a frame."""

    def __init__(self, folder: Path) -> None:
        definition = next(folder.glob("[!.]*Def.dat"), folder / f"{folder.parent.name}Def.dat")
        entries = list(pairwise(read_lines(definition)))

        def values(heading: str) -> list[str]:
            return [value for line, value in entries if line.startswith(heading)]

        try:
            regions = [int(value) for value in values("Scale of region")]
            (labelled,) = map(int, values("Total number of labeled frames"))
            self.frames = [Path(name).stem for name in values("Input file name")]
            self.files = dict(zip(self.frames, (folder / name for name in values("File name")), strict=True))
        except ValueError as error:
            raise UserError(f"{definition}: not an FBMS definition file ({error})") from error
        if not regions or not self.files or len(self.files) != labelled:
            raise UserError(
                f"{definition}: lists {len(regions)} regions and {len(self.files)} of {labelled} frames"
            )
        self._coloured = self.files[self.frames[0]].suffix == ".ppm"
        background = _WHITE if self._coloured else 0
        self._objects = [region for region in regions if region != background]

    def read(self, frame: str) -> np.ndarray:
        """(H, W) ids in the definition's order. A colour that it does not list is background."""
        image = open_image(self.files[frame])
        values = pack_colours(np.asarray(image.convert("RGB"))) if self._coloured else np.asarray(image)
        ids = np.zeros(values.shape, np.uint8)
        for label, region in enumerate(self._objects, 1):
            ids[values == region] = label
        return ids

    def read_with_void(self, frame: str) -> tuple[np.ndarray, None]:
        return self.read(frame), None

    def weights(self, frame: str) -> np.ndarray | None:
        """(H, W) in 0..1: how much each pixel counts. The older, grey labels count all alike."""
        return np.asarray(open_image(self.files[frame].with_suffix(".pgm"))) / 255 if self._coloured else None


class GreyTruth(PngTruth):
    """A user's labels under CDnet's protocol: its grey levels mean what they do there, and ids move."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder, binary=False)

    def read_with_void(self, frame: str) -> tuple[np.ndarray, np.ndarray | None]:
        greys = read_greys(self.files[frame])
        if greys is None:
            ids, void = super().read_with_void(frame)
            return (ids > 0).view(np.uint8), void
        void = _unscored(greys)
        return ((greys > 0) & (greys != _SHADOW) & ~void).view(np.uint8), void


class CdnetTruth:
    """A CDnet video's frames of interest, under the names of its input frames."""

    def __init__(self, video: Path) -> None:
        try:
            first, last = map(int, " ".join(read_lines(video / cdnet.SPAN)).split())
        except ValueError as error:
            raise UserError(f"{video / cdnet.SPAN}: expected two frame numbers, first and last") from error
        if not 0 <= first <= last:
            raise UserError(f"{video / cdnet.SPAN}: no frames from {first} to {last}")
        self.files = {}
        for number in range(first, last + 1):
            file = self.files[f"in{number:06}"] = video / cdnet.LABELS / f"gt{number:06}.png"
            if not file.exists():
                raise UserError(f"{file}: missing from the ground truth, but within {cdnet.SPAN}")
        self.frames = list(self.files)
        self._region = video / cdnet.REGION
        self._outside = np.asarray(open_image(self._region).convert("L")) == 0

    def read(self, frame: str) -> np.ndarray:
        return self.read_with_void(frame)[0]

    def read_with_void(self, frame: str) -> tuple[np.ndarray, np.ndarray]:
        greys = np.asarray(open_image(self.files[frame]).convert("L"))
        height, width = greys.shape
        outside = self._outside[:height, :width]  # In CDnet itself a region can be larger than its frames.
        if outside.shape != greys.shape:
            raise UserError(f"{self._region}: smaller than {self.files[frame]}, which is {width}x{height}")
        return ((greys == MOVING) & ~outside).view(np.uint8), outside | _unscored(greys)


def _unscored(greys: np.ndarray) -> np.ndarray:
    return (greys == _OUTSIDE_REGION) | (greys == _UNKNOWN)


def read_greys(path: Path | zipfile.Path) -> np.ndarray | None:
    """(H, W) grey levels, also where a palette holds them; None for ids in a palette of colours."""
    image = open_image(path)
    if image.mode != "P":
        return read_mask(path, crisp=True)
    rgb = np.asarray(image.convert("RGBA"))[..., :3]
    return rgb[..., 0] if (rgb == rgb[..., :1]).all() else None


Truth = PngTruth | FbmsTruth | CdnetTruth


def read_truth(folder: Path, protocol: Protocol) -> Truth:
    if protocol == "cdnet":
        return CdnetTruth(video) if (video := cdnet.video_of(folder)) else GreyTruth(folder)
    return FbmsTruth(folder) if protocol == "fbms" else PngTruth(folder, binary=protocol == "davis2016")
