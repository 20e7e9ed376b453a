"""What the motion network found in a frame: how it is stored, and how it is read for detection."""

from typing import NamedTuple, Self

import cv2
import numpy as np

from uvos.cues.fields import continues, read_flow, resize_flow
from uvos.cues.instances import sigmoid
from uvos.cues.patches import read_features
from uvos.cues.regions import grown
from uvos.io.frames import read_frame, resize
from uvos.stage import Job
from uvos.tracking.appearance import colour_bins

LOGIT_STEP, LOGIT_LIMIT = 1 / 8, 10
EMBEDDING_STEP = 1 / 16
_SOLID = 4
"""The logit of a cell that lies within a large mover."""


def read_logits(job: Job, frame: int) -> np.ndarray:
    """(3, 8h, 8w) for h x w patches: of a moving object, of any object, and of contact between two."""
    return job.inputs["motion"].get("logits", frame) * np.float32(LOGIT_STEP)


class Maps(NamedTuple):
    """One frame on the detections' grid, which has 4 x 4 cells to a patch."""

    motion: np.ndarray
    """Logits."""
    objectness: np.ndarray
    contact: np.ndarray
    """Probabilities, both."""
    embedding: np.ndarray
    """(4h, 4w, 6)"""
    velocity: np.ndarray
    """(4h, 4w, 2): over the scene, in cells a frame."""
    colour: np.ndarray
    """Each cell's bin of the colour histogram."""
    patch: np.ndarray
    """Each cell's row of ``features``."""
    features: np.ndarray
    """(h * w, 768)"""

    @classmethod
    def of(
        cls,
        logits: np.ndarray,
        embedding: np.ndarray,
        flow: np.ndarray,
        picture: np.ndarray,
        features: np.ndarray,
    ) -> Self:
        """From the network's answers, and on any grid the flow of one frame and the RGB picture."""
        shape, (rows, columns, _) = (logits.shape[1] // 2, logits.shape[2] // 2), features.shape
        # A mover a few pixels across would vanish in the mean of a cell's logits.
        small = logits[0].reshape(shape[0], 2, shape[1], 2).max((1, 3))
        mean, objectness, contact = (resize(each, shape) for each in logits)
        large = ~grown(mean < _SOLID, 1)
        velocity = resize_flow(flow, shape)
        return cls(
            np.where(grown(large, 3), mean, small),
            sigmoid(objectness),
            sigmoid(contact),
            resize(embedding, shape),
            velocity - np.median(velocity[::4, ::4], (0, 1)),
            colour_bins(resize(picture, shape)),
            np.arange(rows * columns).reshape(rows, columns).repeat(4, 0).repeat(4, 1),
            features.reshape(rows * columns, -1),
        )

    @classmethod
    def read(cls, job: Job, frame: int) -> Self:
        sides = max(1, sum(continues(job, frame, step) for step in (1, -1)))
        return cls.of(
            read_logits(job, frame),
            job.inputs["motion"].get("embedding", frame) * np.float32(EMBEDDING_STEP),
            (read_flow(job, frame, 1) - read_flow(job, frame, -1)) / sides,
            read_frame(job, frame),
            read_features(job, frame),
        )

    def around(self, mask: np.ndarray) -> tuple[Maps, tuple[slice, slice]]:
        """The part within the box of ``mask``, and that box."""
        left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
        window = np.s_[top : top + height, left : left + width]
        return Maps._make([*(each[window] for each in self[:-1]), self.features]), window
