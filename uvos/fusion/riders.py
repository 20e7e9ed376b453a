"""Telling a person from what they ride or carry. The two move as one, so only their looks can part them."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from uvos.io.frames import resize
from uvos.weights import linear_layer

KINDS = ("other", "person", "mount")
"""What a linear layer makes of each patch. A mount is any vehicle or animal."""
_LEAST_SHARE, _LEAST_LOAD = 0.12, 0.08
"""Of an object's cells: for a person or a mount, and for a thing that is carried."""
_SURELY_NO_PERSON = 1
"""A logit. The patches on a person's rim, which are half background, mostly fall short of it."""


class Rider(NamedTuple):
    id: int
    logits: np.ndarray
    """That a cell of the whole object is the person's."""


def kinds_of(features: np.ndarray, layer: Path, shape: tuple[int, ...]) -> np.ndarray:
    """(H, W, 3) logits of ``KINDS``."""
    weight, bias = linear_layer(layer, features.shape[-1], len(KINDS))
    return resize(features @ weight + bias, shape)


def _shares(kinds: np.ndarray) -> np.ndarray:
    return np.bincount(kinds.argmax(1), minlength=len(KINDS)) / max(1, len(kinds))


def is_ridden(kinds: np.ndarray) -> bool:
    """From the (N, 3) logits of an object's cells: whether a fair share is person, and a fair share mount."""
    _, person, mount = _shares(kinds)
    return bool(min(person, mount) > _LEAST_SHARE)


def is_laden(kinds: np.ndarray) -> bool:
    """Likewise: whether it is a person with anything else."""
    load = np.mean(kinds.max(1) - kinds[:, 1] > _SURELY_NO_PERSON)
    return bool(_shares(kinds)[1] > _LEAST_SHARE and load > _LEAST_LOAD)


def person_logits(kinds: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """Against the mount, or against anything else if the mask ``whole`` shows none."""
    other, person, mount = np.unstack(kinds, axis=-1)
    if _shares(kinds[whole])[2] > _LEAST_SHARE:
        return person - mount
    return person - np.maximum(other, mount) + _SURELY_NO_PERSON


def parted(logits: np.ndarray, person: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From the logits of a whole object, those of the mount and of the rider."""
    return np.where(person > 0, -np.abs(logits), logits), np.where(person > 0, logits, -np.abs(logits))
