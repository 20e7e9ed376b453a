"""Telling a rider from the mount. They move as one, so only their looks can part them."""

from functools import cache
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from uvos.errors import UserError
from uvos.io.frames import resize

KINDS = ("other", "person", "mount")
"""What a linear layer makes of each patch. A mount is any vehicle or animal."""
_LEAST_SHARE = 0.12


@cache
def _layer(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """In NumPy, which spares the trackers the import of PyTorch."""
    try:
        stored = load_file(path)
        return stored["weight"].T.astype(np.float32), stored["bias"]
    except (OSError, SafetensorError, KeyError) as error:
        raise UserError(f"{path}: not weights for riders ({error})") from error


def kinds_of(features: np.ndarray, layer: Path, shape: tuple[int, ...]) -> np.ndarray:
    """(H, W, 3) logits of ``KINDS``."""
    weight, bias = _layer(layer)
    return resize(features @ weight + bias, shape)


def is_ridden(kinds: np.ndarray) -> bool:
    """From the (N, 3) logits of an object's cells: whether a fair share is person, and a fair share mount."""
    _, person, mount = np.bincount(kinds.argmax(1), minlength=len(KINDS)) / len(kinds)
    return bool(min(person, mount) > _LEAST_SHARE)


def part_riders(labels: np.ndarray, riders: np.ndarray, kinds: np.ndarray) -> None:
    """For each row (mount, rider) of ids, hand the person's pixels from the first to the second.

    SAM is not asked: prompted with the rider alone, it takes in much of the mount.
    """
    person = kinds[..., 1] > kinds[..., 2]
    for mount, rider in riders:
        labels[(labels == mount) & person] = rider
