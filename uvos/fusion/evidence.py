"""What the motion network found in a frame: how it is stored, and how it is read for detection."""

from typing import NamedTuple, Self

import numpy as np

from uvos.cues.fields import continues, read_flow, resize_flow
from uvos.cues.instances import sigmoid
from uvos.cues.regions import grown
from uvos.io.frames import resize
from uvos.stage import Job

LOGIT_STEP = 1 / 8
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

    @classmethod
    def read(cls, job: Job, frame: int) -> Self:
        logits = read_logits(job, frame)
        shape = (logits.shape[1] // 2, logits.shape[2] // 2)
        # A mover a few pixels across would vanish in the mean of a cell's logits.
        small = logits[0].reshape(shape[0], 2, shape[1], 2).max((1, 3))
        mean, objectness, contact = (resize(each, shape) for each in logits)
        large = ~grown(mean < _SOLID, 1)
        embedding = job.inputs["motion"].get("embedding", frame) * np.float32(EMBEDDING_STEP)
        motion = np.where(grown(large, 3), mean, small)
        onward, back = (resize_flow(read_flow(job, frame, step), shape) for step in (1, -1))
        velocity = (onward - back) / max(1, sum(continues(job, frame, step) for step in (1, -1)))
        velocity -= np.median(velocity[::4, ::4], (0, 1))
        return cls(motion, sigmoid(objectness), sigmoid(contact), resize(embedding, shape), velocity)
