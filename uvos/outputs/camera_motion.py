"""One word for what a clip's camera does, from a few seconds spread over it."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

import cv2
import numpy as np

from uvos.cues.background import scan_shape
from uvos.cues.registration import Registration
from uvos.io.frames import resize, unpack_image
from uvos.stage import Reader

type CameraMotion = Literal["still", "shaking", "panning", "zooming"]

_SAMPLES, _PICTURES = 7, 5
"""How many samples are taken, and the pictures in each. One lasts a second, or as long as these take."""
_BRIEF_SECONDS = 2
"""In a longer sample, views that do not match may be a change of light rather than a fast pan."""
_LEAST_SHIFT, _LEAST_PAN, _LEAST_ZOOM = 0.002, 0.01, 0.01
"""Within a sample, as shares of the frame's width."""
_STEADY = 0.8
"""The share of its way that a camera must gain. One that shakes comes back."""


def _motion(pictures: Sequence[np.ndarray], seconds: float) -> CameraMotion | None:
    """None across a cut."""
    steps = [Registration(before)(after, np.eye(3)) for before, after in pairwise(pictures)]
    height, width = pictures[0].shape[:2]
    corners = np.array([(0, 0), (width, 0), (width, height), (0, height)], np.float32)
    moved = [cv2.perspectiveTransform(corners[None], step)[0] for step in steps if step is not None]
    if new_views := len(steps) - len(moved):
        return "panning" if new_views > 1 and seconds < _BRIEF_SECONDS else None
    shifts = [(each - corners).mean(0) / width for each in moved]
    zooms = [np.log(cv2.contourArea(each) / (width * height)) / 2 for each in moved]
    lengths = np.linalg.norm(shifts, axis=1)
    pan, zoom = np.linalg.norm(np.sum(shifts, 0)), abs(sum(zooms))
    if zoom > max(_LEAST_ZOOM, pan, _STEADY * np.abs(zooms).sum()):
        return "zooming"
    if pan > max(_LEAST_PAN, _STEADY * lengths.sum()):
        return "panning"
    return "shaking" if lengths.max() > _LEAST_SHIFT else "still"


def camera_motion(frames: Reader, pictured: np.ndarray, times: Sequence[float]) -> CameraMotion | None:
    """What it does most. ``pictured`` says which frames have a picture."""

    def picture(frame: int) -> np.ndarray:
        image = unpack_image(frames.get("image", frame))
        return resize(image, scan_shape(image.shape))

    stored, seen = np.flatnonzero(pictured), Counter[CameraMotion | None]()
    count = int(np.clip(times[-1] - times[0], 1, _SAMPLES))
    for start in np.linspace(times[0], times[-1], count, endpoint=False):
        wanted = [bisect_left(times, start + delay) for delay in np.linspace(0, 1, _PICTURES)]
        places = stored.searchsorted(wanted)
        # No picture serves twice: in a single step, a shake cannot be told from a pan.
        places = np.maximum(places, places[0] + np.arange(_PICTURES))
        if len(chosen := np.unique(stored.take(places, mode="clip")).tolist()) > 1:
            seen[_motion(list(map(picture, chosen)), times[chosen[-1]] - times[chosen[0]])] += 1
    del seen[None]
    return max(seen, key=seen.__getitem__, default=None)
