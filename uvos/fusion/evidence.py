"""What the motion network found in a frame: how it is stored, and how the trackers look at it."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from uvos.cues.instances import sigmoid
from uvos.cues.patches import read_features
from uvos.fusion.riders import kinds_of
from uvos.io.frames import read_frame, resize
from uvos.stage import Job

LOGIT_STEP = 1 / 8
EMBEDDING_STEP = 1 / 16
_SOLID = 4
"""The logit of a cell that lies within a large mover."""
COLOURS = 125
CONTACT = 0.25
"""The probability of contact at which it parts two objects."""


def quantised(values: np.ndarray, step: float) -> np.ndarray:
    return np.rint(values / step).clip(-127, 127).astype(np.int8)


def read_logits(job: Job, frame: int) -> np.ndarray:
    """(3, 8h, 8w) for h x w patches: of a moving object, of any object, and of contact between two."""
    return job.inputs["motion"].get("logits", frame) * np.float32(LOGIT_STEP)


def grown(mask: np.ndarray, cells: int) -> np.ndarray:
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * cells + 1, 2 * cells + 1))
    return cv2.dilate(mask.view(np.uint8), disc).view(bool)


def components(mask: np.ndarray, connectivity: int = 8) -> np.ndarray:
    """Labels the connected parts of ``mask`` from 1."""
    return np.asarray(cv2.connectedComponents(mask.view(np.uint8), connectivity=connectivity)[1])


def distance_to(mask: np.ndarray) -> np.ndarray:
    return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 3)


def spread(labels: np.ndarray, reach: float) -> np.ndarray:
    """``labels`` with each free cell given to the nearest labelled one, if that is within ``reach``."""
    if not labels.any():
        return labels
    distance, nearest = cv2.distanceTransformWithLabels(
        (labels == 0).view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    return labels[labels > 0][nearest - 1] * (distance <= reach)


@dataclass(frozen=True)
class Look:
    """An object's appearance. Features tell a car from a dog; colours tell one car from another."""

    features: np.ndarray
    """Unit length."""
    colours: np.ndarray
    """A histogram that sums to 1."""

    def likeness(self, other: Look) -> float:
        """1 for the same; about 0.9 for one object some frames apart."""
        return float(self.features @ other.features * np.sqrt(self.colours * other.colours).sum())

    def towards(self, other: Look, share: float) -> Look:
        features = self.features + share * (other.features - self.features)
        return Look(
            features / np.linalg.norm(features), self.colours + share * (other.colours - self.colours)
        )


class Sight:
    """One frame on the trackers' grid, which has 4 x 4 cells to a patch."""

    def __init__(self, job: Job, frame: int) -> None:
        self._job, self._frame = job, frame
        logits = read_logits(job, frame)
        self.shape = (logits.shape[1] // 2, logits.shape[2] // 2)
        # A mover a few pixels across would vanish in the mean of a cell's logits.
        small = logits[0].reshape(self.shape[0], 2, self.shape[1], 2).max((1, 3))
        mean, objectness, contact = (resize(each, self.shape) for each in logits)
        large = ~grown(mean < _SOLID, 1)
        self.logit = np.where(grown(large, 3), mean, small)
        self.moving, self.objectness, self.contact = map(sigmoid, (self.logit, objectness, contact))

    @cached_property
    def embedding(self) -> np.ndarray:
        """(4h, 4w, 6)"""
        return resize(
            self._job.inputs["motion"].get("embedding", self._frame) * np.float32(EMBEDDING_STEP), self.shape
        )

    @cached_property
    def colours(self) -> np.ndarray:
        """Each cell's bin among ``COLOURS``."""
        return (resize(read_frame(self._job, self._frame), self.shape) // 52) @ np.array([25, 5, 1])

    @cached_property
    def kinds(self) -> np.ndarray:
        """(4h, 4w, 3)"""
        return kinds_of(self._features, self._job.weights["riders"], self.shape)

    @cached_property
    def _features(self) -> np.ndarray:
        return read_features(self._job, self._frame)

    def look(self, mask: np.ndarray) -> Look:
        cover = resize(mask.astype(np.float32), self._features.shape) ** 2
        features = cover[cover > 0] @ self._features[cover > 0]
        colours = np.bincount(self.colours[mask], minlength=COLOURS).astype(np.float32)
        return Look(features / (np.linalg.norm(features) + 1e-9), colours / colours.sum())

    def one_object(self, first: np.ndarray, second: np.ndarray) -> bool:
        """Whether two masks look like parts of one thing: by their border, if they share one."""
        if (seam := (grown(first, 1) & second) | (grown(second, 1) & first)).any():
            return bool(self.contact[seam].mean() <= CONTACT)
        if (gap := grown(first, 2) & grown(second, 2)).any() and self.contact[gap].mean() > CONTACT:
            return False
        return bool(np.linalg.norm(self.embedding[first].mean(0) - self.embedding[second].mean(0)) < 0.7)

    def still_object(self, expected: np.ndarray, look: Look, free: np.ndarray) -> np.ndarray | None:
        """The object that looks like ``look`` and fills ``expected``, moving or not, if there is one."""
        solid = free & (np.maximum(self.objectness, self.moving) > 0.5)
        if not (core := expected & solid).any():
            return None
        region = solid & (expected | (grown(expected, 2) & (self.contact < CONTACT)))
        apart = np.linalg.norm(self.embedding[region] - np.median(self.embedding[core], 0), axis=1)
        region[region] = apart < np.where(expected[region], 1.5, 1.0)
        fits = (region & expected).sum() > 0.5 * (region | expected).sum()
        return region if fits and self.look(region).likeness(look) > 0.65 else None
