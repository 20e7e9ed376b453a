"""Opening picture files with Pillow, and telling frames from stacks and from photographs."""

import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count, pairwise
from operator import add
from pathlib import Path

import numpy as np
from PIL import Image, UnidentifiedImageError
from PIL.TiffImagePlugin import STRIPBYTECOUNTS, STRIPOFFSETS, TiffImageFile

from uvos.errors import UserError
from uvos.io.clips import FRAME_FORMATS

_TIFFS_TO_OPEN, _PAIRS_TO_COMPARE = 32, 5
_THUMBNAIL_SIDE = 64  # pixels
_SAME_VIEW = 0.1  # The median difference between two frames, in their standard deviations
_LEAST_CONTRAST = 0.05  # of the mean; it stands in for the standard deviation of a blank view
_SAME_DETAIL = 0.3  # The correlation of two frames' edges, at the best shift


@contextmanager
def open_picture(file: Path) -> Iterator[Image.Image]:
    """Pillow's errors leave the block as one line for the user."""
    try:
        with Image.open(file, formats=["JPEG", "PNG", "BMP", "TIFF", "WEBP", "PPM"]) as image:
            yield image
    except UnidentifiedImageError as error:
        cause = f"not a {FRAME_FORMATS} picture" if file.stat().st_size else "the file is empty"
        raise UserError(f"{file}: {cause}") from error
    except (OSError, SyntaxError, ValueError, EOFError, Image.DecompressionBombError) as error:
        raise UserError(f"{file}: cannot be read ({getattr(error, 'strerror', None) or error})") from error


def pages(image: Image.Image, most: int | None = None) -> tuple[list[int], bool]:
    """The pages of a TIFF that are frames, unlike its previews, and whether the file is whole that far."""
    if not isinstance(image, TiffImageFile):
        return [0], True
    like, file_bytes = (image.size, image.mode), Path(os.fsdecode(image.filename)).stat().st_size
    found: list[int] = []
    with warnings.catch_warnings(action="ignore"), suppress(OSError, SyntaxError, TypeError, ValueError):
        for page in count():
            try:
                image.seek(page)
            except EOFError:
                return found, True
            starts, lengths = (image.tag_v2.get(tag, ()) for tag in (STRIPOFFSETS, STRIPBYTECOUNTS))
            if max(map(add, starts, lengths, strict=False), default=0) > file_bytes:
                break
            if (image.size, image.mode) == like:
                found.append(page)
            if len(found) == most:
                return found, True
    return found, False


def is_stack(image: Image.Image) -> bool:
    """It leaves ``image`` at any page."""
    if not (isinstance(image, TiffImageFile) and image.is_animated):
        return False
    found, whole = pages(image, most=2)
    return len(found) > 1 or not whole


def stacks_among(tiffs: Sequence[Path]) -> list[Path]:
    """A long folder of frames is taken for one if a sample shows no stack."""

    def holds_stack(file: Path) -> bool:
        with suppress(UserError), open_picture(file) as image:  # It is reported when the frames are read.
            return is_stack(image)
        return False

    return list(filter(holds_stack, tiffs)) if any(map(holds_stack, _spread(tiffs, _TIFFS_TO_OPEN))) else []


def are_unrelated(files: Sequence[Path]) -> bool:
    """Whether most pictures look nothing like the next. Unreadable ones may be frames, to be reported."""
    pairs = _spread(list(pairwise(files)), _PAIRS_TO_COMPARE)
    try:
        return 2 * sum(_follows(*pair) for pair in pairs) <= len(pairs)
    except UserError:
        return False


def _follows(file: Path, following: Path) -> bool:
    (size, one), (other_size, other) = _thumbnail(file), _thumbnail(following)
    if size != other_size:
        return False
    if np.median(np.abs(one - other)) <= _SAME_VIEW * max(
        one.std(), other.std(), _LEAST_CONTRAST * one.mean()
    ):
        return True
    edges = [np.stack(np.gradient(grey)) for grey in (one, other)]
    spectra = np.fft.rfft2(edges)
    correlation = np.fft.irfft2(spectra[0] * spectra[1].conj()).sum(0)
    return bool(correlation.max() > _SAME_DETAIL * np.linalg.norm(edges[0]) * np.linalg.norm(edges[1]))


def _thumbnail(file: Path) -> tuple[tuple[int, int], np.ndarray]:
    with open_picture(file) as image:
        size, small = image.size, (_THUMBNAIL_SIDE, _THUMBNAIL_SIDE)
        image.draft("L", small)
        return size, np.nan_to_num(np.asarray(image.convert("F").resize(small, Image.Resampling.BOX)))


def _spread[T](items: Sequence[T], most: int) -> list[T]:
    """Evenly from the first to the last."""
    return [items[round(at)] for at in np.linspace(0, len(items) - 1, min(most, len(items)))]
