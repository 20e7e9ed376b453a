"""Telling a rider from the mount. They move as one, so only their looks can part them."""

from pathlib import Path

import numpy as np

from uvos.io.frames import resize
from uvos.weights import linear_layer

KINDS = ("other", "person", "mount")
"""What a linear layer makes of each patch. A mount is any vehicle or animal."""
_LEAST_SHARE = 0.12


def kinds_of(features: np.ndarray, layer: Path, shape: tuple[int, ...]) -> np.ndarray:
    """(H, W, 3) logits of ``KINDS``."""
    weight, bias = linear_layer(layer, features.shape[-1], len(KINDS))
    return resize(features @ weight + bias, shape)


def is_ridden(kinds: np.ndarray) -> bool:
    """From the (N, 3) logits of an object's cells: whether a fair share is person, and a fair share mount."""
    _, person, mount = np.bincount(kinds.argmax(1), minlength=len(KINDS)) / len(kinds)
    return bool(min(person, mount) > _LEAST_SHARE)


def part_riders(labels: np.ndarray, riders: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """For each row (mount, rider) of ids, hand the person's pixels from the first to the second.

    SAM is not asked: prompted with the rider alone, it takes in much of the mount.
    """
    person = kinds[..., 1] > kinds[..., 2]
    for mount, rider in riders:
        labels = np.where((labels == mount) & person, labels.dtype.type(rider), labels)
    return labels
