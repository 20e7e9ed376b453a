"""A video's background and a thumbnail of each stage's output, saved while the caches still exist."""

import base64
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from uvos.cues.background import sort_samples
from uvos.cues.colours import flow_picture
from uvos.cues.fields import unpack_flow
from uvos.cues.views import VIEW_EVERY
from uvos.io.atomic import write_text
from uvos.io.frames import latest_stored, resize, unpack_image
from uvos.stage import Reader

_JPEG_QUALITY = 80
_THUMBNAIL_SIDE, _BACKGROUND_SIDE = 360, 640  # pixels, along the longer side
_BACKGROUND_LIGHT = 0.15  # How bright the result shows what is no object
_BACKGROUND_SAMPLES = 9  # frames
_STILL_PERCENT = 80  # under a still camera, so much of a frame is like the median picture
_ALIKE_LEVELS = 12  # of 255
# The file is a script, since a page that was opened from disk can load no other data on demand.
_ASSIGNMENT = "document.currentScript.strip = "


def save_strip(file: Path, readers: Mapping[str, Reader], names: Sequence[str]) -> None:
    """``readers`` are a method's stages by name, in the order in which they ran. Any may be missing."""
    strip: dict[str, Any] = {"pictures": {}}
    if "frames" in readers:
        frame = _example_frame(readers, len(names))
        strip = {
            "frame": names[frame],
            "pictures": {name: inline(picture) for name, picture in _pictures(readers, frame).items()},
            "background": inline(_background(readers["frames"], len(names))),
        }
    write_text(file, _ASSIGNMENT + json.dumps(strip))


def read_strip(file: Path) -> dict[str, Any] | None:
    try:
        return json.loads(file.read_text("utf-8").removeprefix(_ASSIGNMENT))
    except OSError, ValueError:  # It lies in the cache.
        return None


def thumbnail_shape(size: tuple[int, ...], longest: int = _THUMBNAIL_SIDE) -> tuple[int, int]:
    height, width = (max(1, round(side * longest / max(size[:2]))) for side in size[:2])
    return height, width


def inline(picture: np.ndarray) -> str:
    """An RGB or grey picture as a data URI."""
    bgr = picture[..., ::-1] if picture.ndim == 3 else picture
    jpeg = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1]
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.tobytes()).decode()}"


def _example_frame(readers: Mapping[str, Reader], length: int) -> int:
    """The one nearest the middle that has an object and that the most stages worked on."""
    best, best_rank = 0, (False, 0)
    for frame in sorted(range(0, length, VIEW_EVERY), key=lambda frame: abs(frame - length // 2)):
        if "image" not in readers["frames"].fields(frame):
            continue
        labels = _labels(readers, frame)
        stages = sum(bool(reader.fields(frame)) for reader in readers.values())
        rank = labels is not None and bool(labels.any()), stages
        if rank > best_rank:
            best, best_rank = frame, rank
        if rank == (True, len(readers)):
            break
    return best


def _labels(readers: Mapping[str, Reader], frame: int) -> np.ndarray | None:
    *_, tracks = readers.values()
    return tracks.get("labels", frame) if "labels" in tracks.fields(frame) else None


def _pictures(readers: Mapping[str, Reader], frame: int) -> dict[str, np.ndarray]:
    rgb = unpack_image(readers["frames"].get("image", frame))
    shape = thumbnail_shape(rgb.shape)
    pictures = {"frame": resize(rgb, shape)}
    for reader in readers.values():
        for name in reader.fields(frame):
            if name == "forward":
                pictures["flow"] = resize(flow_picture(unpack_flow(reader.get(name, frame))), shape)
            elif name.startswith("view_"):
                pictures[name.removeprefix("view_")] = resize(reader.get(name, frame), shape)
    if (labels := _labels(readers, frame)) is not None:
        light = resize(np.where(labels, np.float32(1), np.float32(_BACKGROUND_LIGHT)), shape)
        pictures["result"] = (pictures["frame"] * light[..., None]).astype(np.uint8)
    return pictures


def _background(frames: Reader, length: int) -> np.ndarray:
    """The median of a few frames, which leaves out what passes by. If that is a blur, the middle one."""
    samples = []
    for sought in np.linspace(0, length - 1, _BACKGROUND_SAMPLES).astype(int).tolist():
        rgb = unpack_image(frames.get("image", latest_stored(frames, sought)))
        samples.append(resize(rgb, thumbnail_shape(rgb.shape, min(_BACKGROUND_SIDE, max(rgb.shape)))))
    sort_samples(ranked := np.stack(samples))
    median = ranked[len(samples) // 2]
    alike = np.median([(cv2.absdiff(sample, median) <= _ALIKE_LEVELS).mean() for sample in samples])
    return median if 100 * alike >= _STILL_PERCENT else samples[len(samples) // 2]
