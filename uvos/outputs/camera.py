"""The camera's motion from frame to frame, where there are objects to measure against it."""

from collections.abc import Iterator

import cv2
import numpy as np

from uvos.cues.registration import Registration
from uvos.io.footage import Footage
from uvos.io.frames import resize, resize_labels, unpack_image
from uvos.outputs.measures import EMPTY, Measures
from uvos.outputs.objects import read_labels
from uvos.outputs.observations import HIDDEN_SECONDS
from uvos.stage import Reader

STEP = np.dtype([("time", float), ("homography", float, (3, 3))])
"""From the input's pixels in the frame before to those at this time. Where the camera is still, none."""

_PIXELS = 427 * 240
"""The most in a picture that is registered."""
_BLUR = 25
"""Pixels. It leaves an object no corners, so that one which fills the frame is not taken for the scene."""


def with_camera(
    measures: Measures, tracks: Reader, frames: Reader, footage: Footage, span: range
) -> Measures:
    """``measures`` are those of ``span``."""
    steps = np.fromiter(_steps(measures, tracks, frames, footage, span), STEP)
    return measures._replace(camera=steps.view(float).reshape(-1, 10))


def steps_of(measures: Measures) -> np.ndarray:
    return measures.camera.ravel().view(STEP)


def _steps(
    measures: Measures, tracks: Reader, frames: Reader, footage: Footage, span: range
) -> Iterator[tuple[float, np.ndarray]]:
    height, width = footage.size
    # The step into a span is from the frame before, in which or shortly before which there may be objects.
    follows = bool(span.start) and "image" in frames.fields(span.start - 1)
    pictured = [*[True] * follows, *measures.pictured.tolist(), True]
    occupied = [*[True] * follows, *(measures.origins != EMPTY).tolist()]
    registration, guess, last_seen = None, np.eye(3), -np.inf
    for index, frame in enumerate(range(span.start - follows, span.stop)):
        time = footage.times[frame]
        if occupied[index]:
            last_seen = time
        # Beside a skipped frame the camera is still, or the scan would not have skipped it.
        if not (pictured[index] and (registration or pictured[index + 1])):
            registration = None
            continue
        if not registration and last_seen < time:
            continue
        picture = _shrunk(unpack_image(frames.get("image", frame)))
        found = registration(picture, guess) if registration else None
        guess = np.eye(3) if found is None else found
        if not np.array_equal(guess, np.eye(3)):
            to_input = np.diag([width / picture.shape[1], height / picture.shape[0], 1])
            yield round(time, 6), to_input @ guess @ np.linalg.inv(to_input)
        registration = None
        if time <= last_seen + HIDDEN_SECONDS:
            if occupied[index] and "labels" in tracks.fields(frame):
                objects = resize_labels(read_labels(tracks, footage, frame), picture.shape) > 0
                cv2.copyTo(cv2.blur(picture, (_BLUR, _BLUR)), objects.view(np.uint8), picture)
            registration = Registration(picture)


def _shrunk(rgb: np.ndarray) -> np.ndarray:
    """By a whole factor, which is several times as fast."""
    factor = max(1, round((rgb.shape[0] * rgb.shape[1] / _PIXELS) ** 0.5))
    height, width = (side // factor for side in rgb.shape[:2])
    return resize(rgb[: height * factor, : width * factor], (height, width))
