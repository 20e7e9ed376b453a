"""What an object looks like. Features tell a car from a dog, and colours tell one car from another."""

import numpy as np

from uvos.cues.patches import FEATURE_CHANNELS
from uvos.io.frames import resize

_LEVELS = 5
"""Of each colour channel in the histogram."""
COLOURS = _LEVELS**3
CHANNELS = FEATURE_CHANNELS + COLOURS


def colour_bins(rgb: np.ndarray) -> np.ndarray:
    return (rgb // (256 // _LEVELS + 1)) @ _LEVELS ** np.arange(3)


def mean_features(features: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """A unit vector from (h, w, C) features. Patches that the mask only grazes count for little."""
    cover = resize(mask.astype(np.float32), features.shape) ** 2
    total = cover[cover > 0] @ features[cover > 0]
    return total / (np.linalg.norm(total) + 1e-9)


def describe(features: np.ndarray, picture: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """(CHANNELS,): mean features, then the roots of a colour histogram. ``picture`` is RGB, as ``mask``."""
    bins = colour_bins(picture[mask])
    colours = np.bincount(bins, minlength=COLOURS) / len(bins)
    return np.concatenate([mean_features(features, mask), np.sqrt(colours)])


def unit_parts(appearances: np.ndarray) -> list[np.ndarray]:
    """The features and the colours of appearances, or of sums of them, each at unit length."""
    parts = np.split(appearances.astype(np.float32), [FEATURE_CHANNELS], -1)
    return [part / (np.linalg.norm(part, axis=-1, keepdims=True) + 1e-9) for part in parts]


def likeness(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """1 for the same, and about 0.9 for one object some frames apart."""
    features, colours = map(np.vecdot, unit_parts(first), unit_parts(second), strict=True)
    return features * colours
