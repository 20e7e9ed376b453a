"""Reading what the ``embeddings`` stage stored, without importing its network."""

import numpy as np

from uvos.stage import Job

EMBEDDING_STEP = 1 / 24
LOGIT_STEP = 1 / 12


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * logits)


def read_embeddings(job: Job, frame: int) -> np.ndarray:
    """(h, w, D) float32, on a grid of about a quarter of 480p whatever the frame's size."""
    return job.inputs["embeddings"].get("embeddings", frame) * np.float32(EMBEDDING_STEP)


def objectness_of(logits: np.ndarray) -> np.ndarray:
    """Stored logits to the float32 probability of an object, moving or not. Never exactly 0."""
    return sigmoid(logits * np.float32(LOGIT_STEP))


def read_objectness(job: Job, frame: int) -> np.ndarray:
    """(h, w), on the grid of the embeddings."""
    return objectness_of(job.inputs["embeddings"].get("objectness", frame))
