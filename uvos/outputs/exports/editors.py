"""The objects cut out, for editing video and pictures."""

from collections.abc import Iterator
from itertools import compress
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from uvos.outputs.encoding import PRORES, write_video
from uvos.outputs.exports.request import Request
from uvos.outputs.matting import matte
from uvos.outputs.published import Published


def write_matte(file: Path, request: Request) -> None:
    """White on black."""
    greys = (cv2.cvtColor(rgba[..., 3], cv2.COLOR_GRAY2RGB) for rgba in _matted(request.clip))
    write_video(file, greys, request.clip.footage.times, PRORES, request.clip.source.threads)


def write_subject(file: Path, request: Request) -> None:
    write_video(file, _matted(request.clip), request.clip.footage.times, PRORES, request.clip.source.threads)


def write_cutouts(folder: Path, request: Request) -> None:
    """<id>/<frame>.png: each object's box, transparent outside the object."""
    clip = request.clip
    fresh = [name in request.fresh for name in clip.footage.names]
    pictures = clip.source.originals(list(compress(range(len(fresh)), fresh)))
    for frame, rgb in zip(compress(clip, fresh), pictures, strict=True):
        if (labels := frame.labels) is None:
            continue
        for region, _ in frame.objects:
            alpha = np.uint8(255) * (labels[region.window()] == region.id)
            file = folder / str(region.id) / f"{frame.name}.png"
            file.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(np.dstack([rgb[region.window()], alpha])).save(file, compress_level=1)


def _matted(clip: Published) -> Iterator[np.ndarray]:
    for frame, rgb in zip(clip, clip.source.originals(range(len(clip.footage))), strict=True):
        labels = frame.labels
        yield matte(rgb, np.zeros(rgb.shape[:2], bool) if labels is None else labels > 0)
