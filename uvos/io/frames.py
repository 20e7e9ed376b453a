"""How the ``frames`` stage stores pictures at the working resolution, so that footage is decoded once."""

import hashlib
from collections.abc import Callable
from typing import NamedTuple, cast

import cv2
import numpy as np

from uvos.io import handover
from uvos.io.footage import name_frames
from uvos.stage import Job, Reader, Writer

_JPEG = [cv2.IMWRITE_JPEG_QUALITY, 95, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]
_ROUGH_JPEG = [cv2.IMWRITE_JPEG_QUALITY, 75]


class Decoded(NamedTuple):
    """A frame as the decoder left it. Turning it into RGB costs as much again, so that waits until asked."""

    picture: Callable[[], np.ndarray]
    thumbnail: Callable[[tuple[int, int]], np.ndarray]
    """At another shape, and with less care for the last bit."""
    damaged: list[int]
    """The positions of the damaged frames among it and those passed over before it."""


def pack_image(rgb: np.ndarray, rough: bool = False) -> np.ndarray:
    return cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), _ROUGH_JPEG if rough else _JPEG)[
        1
    ].ravel()


def unpack_image(packed: np.ndarray, grey: bool = False) -> np.ndarray:
    mode = cv2.IMREAD_GRAYSCALE if grey else cv2.IMREAD_COLOR_RGB
    # By its content a picture is known whichever file or reader it came through.
    key = hashlib.sha256(packed.tobytes()).digest(), mode
    return handover.kept(key, lambda: cast(np.ndarray, cv2.imdecode(packed, mode))).copy()


def write_frame(out: Writer, frame: int, rgb: np.ndarray, rough: bool = False) -> None:
    """``rough`` takes a fifth of the room, for pictures that no network sees."""
    out.put("image", frame, pack_image(rgb, rough))


def read_frame(job: Job, frame: int, grey: bool = False) -> np.ndarray:
    """(H, W, 3) RGB, or (H, W) grey, as uint8."""
    return unpack_image(job.inputs["frames"].get("image", frame), grey)


def latest_stored(frames: Reader, frame: int) -> int:
    """The last frame up to this one that has a picture. Most idle frames have none."""
    return next(each for each in range(frame, -1, -1) if "image" in frames.fields(each))


def write_time(out: Writer, frame: int, seconds: float) -> None:
    out.put("time", frame, np.array(seconds, np.float64))


def read_time(job: Job, frame: int) -> float:
    """Seconds since the clip's first frame."""
    return float(job.inputs["frames"].get("time", frame))


def write_damage(out: Writer, frame: int, positions: list[int]) -> None:
    """The damaged frames that decoding met since the frame before."""
    if positions:
        out.put("damaged", frame, np.array(positions, np.int64))


def damage_notes(damaged: list[int]) -> list[str]:
    """To add to ``Footage.notes``, which holds only what shows before every frame is decoded."""
    return [f"{name_frames(damaged)} damaged, and patched up from earlier frames"] if damaged else []


def resize(values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """To ``shape[:2]`` = (height, width): averaging where it shrinks, bilinear where it grows."""
    shrinks = shape[0] < values.shape[0]
    return cv2.resize(
        values, (shape[1], shape[0]), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
    )


def resize_labels(labels: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return cv2.resize(labels, (shape[1], shape[0]), interpolation=cv2.INTER_NEAREST_EXACT)
