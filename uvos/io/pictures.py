"""Reading a folder of frames or a TIFF stack, through Pillow."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps

from uvos.errors import UserError
from uvos.io import levels
from uvos.io.clips import FRAME_FORMATS, distinct_names, frame_files
from uvos.io.footage import Footage, FrameSettings, Levels, check_size, select
from uvos.io.frames import resize
from uvos.io.stills import is_stack, open_picture, pages

_FULL_RANGE = Levels(0, 65535)
_SIDEWAYS = (5, 6, 7, 8)  # EXIF's orientations that swap width and height


class _Source(NamedTuple):
    file: Path
    page: int | None = None


def probe(path: Path, settings: FrameSettings) -> Footage:
    sources, notes = _sources(path)
    times = [position / settings.rate for position in range(len(sources))]
    if path.is_dir():
        names = distinct_names([file.stem for file, _ in sources], [file.name for file, _ in sources])
    else:
        names = [f"{position:05d}" for position in range(len(sources))]
    chosen = select(path, times, settings)

    def load(position: int) -> tuple[np.ndarray, tuple[int, int]]:
        [loaded] = _load([sources[position]], scale=1, deep_colour=True)
        return loaded

    first, size = load(chosen[0])
    span = range(chosen.start, chosen.stop)
    used = None if first.dtype == np.uint8 else levels.find_levels(lambda at: load(at)[0], span)
    if used == _FULL_RANGE:
        used = None
    elif used:
        notes.append(levels.describe(used))
    return Footage(
        size=size,
        names=[names[position] for position in chosen],
        times=[times[position] for position in chosen],
        positions=list(chosen),
        levels=used,
        ignore=settings.ignore,
        watch=settings.watch,
        notes=notes,
    )


def read(path: Path, footage: Footage, frames: range, shape: tuple[int, int]) -> Iterator[np.ndarray]:
    sources, _ = _sources(path)
    wanted = [sources[footage.positions[frame]] for frame in frames]
    height, width = footage.size
    loaded = _load(wanted, scale=shape[0] / height, deep_colour=footage.levels is not None)
    for (file, _), (pixels, size) in zip(wanted, loaded, strict=True):
        if size != footage.size:
            first = sources[footage.positions[0]].file.name
            raise UserError(f"{file}: its size is {size[1]}x{size[0]}, but {first} is {width}x{height}")
        if pixels.dtype != np.uint8:
            pixels = levels.to_rgb(pixels, footage.levels or _FULL_RANGE)
        yield resize(pixels, shape)


def _sources(path: Path) -> tuple[list[_Source], list[str]]:
    """Where each frame is, and any notes."""
    if path.is_dir():
        if not (files := frame_files(path)):
            raise UserError(f"{path}: holds no frames ({FRAME_FORMATS})")
        return [_Source(file) for file in files], []
    with open_picture(path) as image:
        found, whole = pages(image)
    if not found:
        raise UserError(f"{path}: truncated; no page is whole")
    notes = [] if whole else [f"the recording stops short, after frame {len(found) - 1:05d}"]
    return [_Source(path, page) for page in found], notes


def _load(
    sources: Iterable[_Source], scale: float, deep_colour: bool
) -> Iterator[tuple[np.ndarray, tuple[int, int]]]:
    """Upright pixels at no less than ``scale``, and the upright (height, width) at full scale.

    The pixels are (h, w, 3) uint8 RGB, or (h, w) float32 for grey of more than eight bits.
    With ``deep_colour``, colour of 16 bits is (h, w, 3) uint16.
    """
    for file, alike in groupby(sources, lambda source: source.file):
        with open_picture(file) as image:
            for _, page in alike:
                if page is None and is_stack(image):
                    raise UserError(f"{file}: a stack among single frames; move it to another folder")
                image.seek(page or 0)
                check_size(file, *image.size[::-1])
                if deep_colour and _is_deep_colour(image):
                    yield _deep_colour(file, page or 0)
                else:
                    yield _upright(image, scale)


def _upright(image: Image.Image, scale: float) -> tuple[np.ndarray, tuple[int, int]]:
    width, height = image.size
    image.draft("RGB", (max(1, int(width * scale)), max(1, int(height * scale))))  # JPEG shrinks for free
    image.load()
    if image.getexif().get(ExifTags.Base.Orientation) in _SIDEWAYS:
        width, height = height, width
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode[0] in "IF":
        return np.nan_to_num(np.asarray(image, np.float32)), (height, width)
    image.info.pop("transparency", None)
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB")), (height, width)


def _is_deep_colour(image: Image.Image) -> bool:
    """Pillow would keep only the upper eight bits, but its plan for unpacking the file shows the rest."""
    unpacking = [str(tile.args) for tile in getattr(image, "tile", [])[:1]]
    return image.mode in ("RGB", "RGBA") and any(";16" in args or "65535" in args for args in unpacking)


def _deep_colour(file: Path, page: int) -> tuple[np.ndarray, tuple[int, int]]:
    read, pictures = cv2.imreadmulti(file, page, 1, flags=cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR_RGB)
    if not read:
        raise UserError(f"{file}: cannot be read")
    height, width = pictures[0].shape[:2]
    return pictures[0], (height, width)
