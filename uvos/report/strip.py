"""A thumbnail of each stage's output, saved while the caches still exist."""

import base64
import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np

from uvos.cues.colours import flow_picture
from uvos.cues.fields import unpack_flow
from uvos.cues.views import VIEW_EVERY
from uvos.io.atomic import write_text
from uvos.io.cache import CacheReader
from uvos.io.frames import resize, unpack_image

_THUMBNAIL_SIDE = 360


def save_strip(file: Path, readers: Mapping[str, CacheReader], names: Sequence[str]) -> None:
    """``readers`` are a method's stages by name, in the order in which they ran."""
    frame = len(names) // 2 // VIEW_EVERY * VIEW_EVERY
    rgb = unpack_image(readers["frames"].get("image", frame))
    shape = thumbnail_shape(rgb.shape)
    pictures = {"frame": resize(rgb, shape)}
    for reader in readers.values():
        for name in reader.fields(frame):
            if name == "forward":
                pictures["flow"] = resize(flow_picture(unpack_flow(reader.get(name, frame))), shape)
            elif name.startswith("view_"):
                pictures[name.removeprefix("view_")] = resize(reader.get(name, frame), shape)
    *_, tracks = readers.values()
    light = resize(np.where(tracks.get("labels", frame), np.float32(1), np.float32(0.15)), shape)
    pictures["result"] = (pictures["frame"] * light[..., None]).astype(np.uint8)
    write_text(
        file, json.dumps({"frame": names[frame], "pictures": {k: inline(v) for k, v in pictures.items()}})
    )


def thumbnail_shape(size: tuple[int, ...]) -> tuple[int, int]:
    height, width = (max(1, round(side * _THUMBNAIL_SIDE / max(size[:2]))) for side in size[:2])
    return height, width


def inline(picture: np.ndarray) -> str:
    """An RGB or grey picture as a data URI."""
    bgr = picture[..., ::-1] if picture.ndim == 3 else picture
    jpeg = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, 80])[1]
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.tobytes()).decode()}"
