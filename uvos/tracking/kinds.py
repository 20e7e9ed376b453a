"""What kind of thing an object is, by a linear layer on its mean DINOv2 features."""

from pathlib import Path

import numpy as np

from uvos.weights import linear_layer

KINDS = ("other", "person", "vehicle", "animal")
_LEAST_PROBABILITY = 0.5
"""Under it, the kind is ``other``."""


def classify(features: np.ndarray, layer: Path, no_person: np.ndarray) -> np.ndarray:
    """(N,) indices into ``KINDS``, from (N, C) unit vectors and (N,) flags."""
    weight, bias = linear_layer(layer, features.shape[1], len(KINDS))
    logits = features @ weight + bias
    logits[no_person, KINDS.index("person")] = -np.inf
    return most_probable(logits)


def most_probable(logits: np.ndarray) -> np.ndarray:
    probability = 1 / np.exp(logits - logits.max(1, keepdims=True)).sum(1)
    return logits.argmax(1) * (probability >= _LEAST_PROBABILITY)
