"""Masks on disk: read however they were saved, written as DAVIS has them."""

import zipfile
import zlib
from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image

from uvos.errors import UserError

MOST_PALETTE_OBJECTS = 254
"""Index 255 means void in DAVIS."""
MOST_OBJECTS = 65535
_MOST_CRISP_LEVELS, _NEAR_WHITE = 32, 240
"""A mask with more grey levels than that, reaching this far, holds shades and not ids."""
_SAMPLED_ROWS = slice(None, None, 4)


def _davis_palette() -> np.ndarray:
    """An index's bits are dealt in turn to red, green and blue, from each channel's top bit down."""
    palette = np.zeros((256, 3), np.uint8)
    for bit in range(8):
        palette[:, bit % 3] |= (np.arange(256, dtype=np.uint8) >> bit & 1) << (7 - bit // 3)
    return palette


PALETTE = _davis_palette()


def colours(ids: np.ndarray | int) -> np.ndarray:
    """(..., 3) RGB for ids of any size: the palette's, starting again after 254. Background is black."""
    ids = np.asarray(ids, np.intp)
    indices = np.where(ids > 0, (ids - 1) % MOST_PALETTE_OBJECTS + 1, 0)
    return PALETTE[indices]


def mask_path(folder: Path, frame: str) -> Path:
    return folder / f"{frame}.png"


def write_mask(path: Path | IO[bytes], labels: np.ndarray, objects: int) -> None:
    """Write (H, W) ids. ``objects`` is the whole clip's highest, so that all its masks share one format."""
    if objects > MOST_PALETTE_OBJECTS:
        image = Image.fromarray(labels.astype(np.uint16, copy=False))
    else:
        image = Image.fromarray(labels.astype(np.uint8, copy=False))
        image.putpalette(PALETTE.tobytes())
    image.save(path, "PNG", compress_type=zlib.Z_RLE)  # Masks are runs: a wider search only costs time.


def open_masks(folder: Path) -> Path | zipfile.Path:
    """One sequence's masks: ``folder``, or the zip file of that name where it has none."""
    archive = folder.with_name(f"{folder.name}.zip")
    if zipfile.is_zipfile(archive) and not any(folder.glob("*.png")):
        return zipfile.Path(archive)
    if not folder.is_dir():
        raise UserError(f"{folder}: no masks for this sequence")
    return folder


def open_image(path: Path | zipfile.Path) -> Image.Image:
    try:
        with path.open("rb") as file:
            image = Image.open(file)
            image.load()
            return image
    except FileNotFoundError as error:
        raise UserError(f"{path}: no such mask") from error
    except (OSError, SyntaxError, ValueError, zipfile.BadZipFile) as error:
        raise UserError(f"{path}: damaged, or not an image") from error


def read_mask(path: Path | zipfile.Path, crisp: bool = False) -> np.ndarray:
    """(H, W) unsigned ids, 0 for background.

    Palette indices and grey levels are ids as they stand, and a 1-bit mask reads as 0/255.
    Each colour of an RGB mask is one id, the same in every frame. Transparent pixels are background.
    ``crisp`` refuses what looks like probabilities, soft edges or a photograph rather than ids.
    """
    image = open_image(path)
    pixels = np.asarray(image.convert("L") if image.mode == "1" else image)
    if image.mode == "P" or image.mode.startswith("I"):
        return pixels
    if image.mode not in ("1", "L", "LA", "RGB", "RGBA"):
        raise UserError(f"{path}: a {image.mode} image is not a mask; save it as grey, palette or RGB")
    if image.mode in ("LA", "RGBA"):
        pixels = _on_black(pixels[..., :-1], pixels[..., -1:])
    if pixels.ndim == 3:
        pixels = pixels[..., 0] if pixels.shape[2] == 1 else _ids_of_colours(pixels)
    if crisp and _is_soft(pixels):
        raise UserError(f"{path}: holds shades, not ids; threshold it, or save ids as a palette PNG")
    return pixels


def pack_colours(rgb: np.ndarray) -> np.ndarray:
    """(..., 3) to (...) as R * 65536 + G * 256 + B."""
    red, green, blue = np.moveaxis(rgb.astype(np.uint32), -1, 0)
    return red << 16 | green << 8 | blue


def _is_soft(ids: np.ndarray) -> bool:
    """Many levels that reach white. A sample of each change of level is enough to tell."""
    sample = ids[_SAMPLED_ROWS].ravel()
    levels = np.unique(sample[1:][sample[1:] != sample[:-1]])
    return len(levels) > _MOST_CRISP_LEVELS and levels[-1] >= _NEAR_WHITE


def _on_black(colour: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    if alpha.all():
        return colour
    visible = colour * (alpha > 0)
    return visible if visible.any() else alpha  # Black paint on a clear layer: the shape is all in the alpha.


def _ids_of_colours(rgb: np.ndarray) -> np.ndarray:
    """A palette colour gives its index and any other grey its level. The rest lie beyond 16 bits."""
    known = {level * 0x010101: level for level in range(256)}
    known |= {colour: index for index, colour in enumerate(pack_colours(PALETTE).tolist())}
    packed = pack_colours(rgb)
    present = np.unique(packed)
    ids = np.array([known.get(colour, colour + 2**16) for colour in present.tolist()], np.uint32)
    return (ids.astype(np.uint8) if ids.max() < 256 else ids)[np.searchsorted(present, packed)]
