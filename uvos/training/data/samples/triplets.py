"""Triplets for the line network: a frame and two neighbours, with the camera's motion taken out."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np

from uvos.cues.camera import camera_motion, residual
from uvos.cues.dis import dense_inverse_search, halved_grey
from uvos.cues.fields import pull
from uvos.io.frames import resize, resize_labels
from uvos.training.data.animator.compositing import warp
from uvos.training.data.animator.geometry import centred, shifted
from uvos.training.data.animator.randomness import Random
from uvos.training.data.datasets.davis import Frame
from uvos.training.data.datasets.stills import Still
from uvos.training.data.photographs.scenes import SHAPE

Window = tuple[slice, slice]


@dataclass(frozen=True)
class Neighbour:
    time: int
    travel: np.ndarray
    """Of the object over the backdrop by then, x and y in pixels."""
    view: Callable[[Window], np.ndarray]
    """Grey."""


@dataclass(frozen=True)
class Triplet:
    image: np.ndarray
    truth: np.ndarray
    neighbours: list[Neighbour]


def _times(random: Random) -> list[int]:
    """At either end of a shot, both neighbours lie on one side."""
    gap = int(random.choice([1, 1, 1, 2, 3]))
    return [-gap, gap] if random.random() < 0.92 else [gap, gap]


@dataclass(frozen=True)
class FilmedSequence:
    """A DAVIS sequence, and how its camera and its object move."""

    frames: list[Frame]
    cameras: np.ndarray
    """(N, 3, 3): from the first frame to each."""
    track: np.ndarray
    """(N, 2): the object's own motion, summed."""

    @classmethod
    def measure(cls, frames: list[Frame]) -> FilmedSequence:
        cameras, track = [np.eye(3)], [np.zeros(2)]
        greys = (halved_grey(frame.image()) for frame in frames)
        for pair, frame in zip(pairwise(greys), frames, strict=False):
            flow = dense_inverse_search(*pair)
            own = residual(flow)[resize_labels(frame.mask().view(np.uint8), flow.shape) > 0]
            cameras.append(np.diag([2, 2, 1]) @ camera_motion(flow) @ np.diag([0.5, 0.5, 1]) @ cameras[-1])
            track.append(track[-1] + (2 * np.median(own, 0) if len(own) else 0))
        return cls(frames, np.array(cameras), np.array(track))

    def triplet(self, random: Random) -> Triplet:
        frame, direction = int(random.integers(len(self.frames))), int(random.choice([-1, 1]))

        def neighbour(time: int) -> Neighbour:
            other = frame + direction * time
            other = other if 0 <= other < len(self.frames) else frame - direction * time
            other = min(max(other, 0), len(self.frames) - 1)
            camera = self.cameras[other] @ np.linalg.inv(self.cameras[frame])
            grey = self.frames[other].image(grey=True)

            def view(window: Window) -> np.ndarray:
                rows, columns = window
                corner = shifted(np.array([columns.start, rows.start]))
                size = (columns.stop - columns.start, rows.stop - rows.start)
                flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
                return cv2.warpPerspective(grey, camera @ corner, size, None, flags, cv2.BORDER_REPLICATE)

            return Neighbour(other - frame, self.track[other] - self.track[frame], view)

        shown = self.frames[frame]
        return Triplet(shown.image(), shown.mask(), list(map(neighbour, _times(random))))


def animated(still: Still, random: Random) -> Triplet:
    """The photograph keeps about its size, to stay as sharp as footage. Mirror images fill the frame."""
    image, labels = still.read()
    tilt, scale = random.normal(0, 12), random.uniform(0.6, 1.3)
    place = centred(labels.shape, random.uniform(0.25, 0.75, 2) * SHAPE[::-1], tilt, scale)
    image = warp(image, place, SHAPE, cv2.BORDER_REFLECT)
    truth = warp((labels > 0) * np.uint8(255), place, SHAPE) > 127
    velocity = random.normal(0, (1, 0.5)) * np.exp(random.uniform(0, 2))
    cells = int(random.choice([3, 3, 5, 12, 30]))
    # Some backdrops slide, perhaps just as the object does, and some churn like water.
    slide = velocity * random.uniform(-1, 1.2) if random.random() < 0.3 else random.normal(0, 0.3, 2)
    parallax = slide + random.normal(0, random.exponential(0.8), (cells, cells, 2))

    def neighbour(time: int) -> Neighbour:
        def view(window: Window) -> np.ndarray:
            grey = cv2.cvtColor(image[window], cv2.COLOR_RGB2GRAY)
            backdrop = pull(grey, resize((time * parallax).astype(np.float32), grey.shape))
            noise = random.standard_normal(grey.shape, np.float32) * random.uniform(0, 3)
            backdrop = cv2.add(backdrop, noise, dtype=cv2.CV_8U)
            layer = cv2.merge([grey, truth[window].view(np.uint8)])
            moved = warp(layer, shifted(time * velocity), grey.shape)
            hole = cv2.dilate(layer[..., 1], np.ones((5, 5), np.uint8))
            return np.where(moved[..., 1], moved[..., 0], np.where(hole, cv2.blur(grey, (31, 31)), backdrop))

        return Neighbour(time, time * velocity, view)

    return Triplet(image, truth, list(map(neighbour, _times(random))))
