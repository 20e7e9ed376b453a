"""Reading what the bilateral network and the embedding head found, without importing either."""

import numpy as np

from uvos.cues.instances import read_objectness
from uvos.stage import Job

LEAST_BACKGROUND = 0.05
OBJECT_MOVES = 0.85


def read_evidence(job: Job, frame: int) -> tuple[np.ndarray, np.ndarray]:
    """The (h, w) probabilities of equations 10 and 11, for background and for foreground.

    Neither is ever 0. Objectness is discounted, or a still object would score 1 on both and end in a tie.
    """
    background = job.inputs["embeddings"].get("background", frame) / np.float32(255)
    return np.maximum(background, LEAST_BACKGROUND), OBJECT_MOVES * read_objectness(job, frame)
