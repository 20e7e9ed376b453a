"""Reading what the bilateral network and the embedding head found, without importing either."""

import numpy as np

from uvos.cues.instances import read_objectness
from uvos.stage import Job

LEAST_BACKGROUND = 0.05
"""A floor on the probability, so that the cost of calling a seed background stays finite."""
OBJECT_MOVES = 0.85
"""The factor on objectness. At 1, a still object would score 1 on both sides and end in a tie."""


def read_evidence(job: Job, frame: int) -> tuple[np.ndarray, np.ndarray]:
    """The (h, w) probabilities of equations 10 and 11, for background and foreground. Neither is 0."""
    background = job.inputs["embeddings"].get("background", frame) / np.float32(255)
    return np.maximum(background, LEAST_BACKGROUND), OBJECT_MOVES * read_objectness(job, frame)
