"""The probability that a track is a moving object, from the evidence of its whole life."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from uvos.cues.instances import sigmoid
from uvos.weights import linear_layer

LIKELY = 0.5
"""A track this probable is followed through its pauses and finely outlined."""
CONCEIVABLE = 0.1
"""A track less probable than this is forgotten, whatever the sensitivity."""


class Evidence(NamedTuple):
    strength: float
    """The motion network's logit, averaged over the frames in which it saw the track move."""
    peak: float
    """The highest of those logits."""
    duration: float
    """The log of the number of those frames, counting at most 25 a second."""
    size: float
    """The log of the mean share of the frame that it covered in them."""
    opportunity: float
    """The log of the length of its shot in frames. In a very short one, nothing can last."""


def probability(evidence: np.ndarray, layer: Path) -> np.ndarray:
    """(N,) from (N, 5) rows of ``Evidence``, by logistic regression."""
    weight, bias = linear_layer(layer, len(Evidence._fields), 1)
    return sigmoid(evidence @ weight + bias)[:, 0]
