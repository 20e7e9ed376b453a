"""Carrying SAM's masks from the key frames on either side to a frame between."""

from collections.abc import Callable, Mapping

import cv2
import numpy as np

from uvos.cues.fields import pull, resize_flow
from uvos.fusion.key_frames import Matcher
from uvos.io.frames import resize, resize_labels

_LEAST_AGREEMENT = 0.9
"""The overlap (J) of an object's masks as carried from either side."""
_MOST_DRIFT = 0.04
"""How much less, in J, a carried mask may overlap its rough mask than those of the key frames do."""


def _overlaps(first: np.ndarray, second: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """J for each id, between two pictures of labels."""
    common, *areas = (
        np.bincount(labels, minlength=ids.max() + 1)[ids]
        for labels in (first[(first == second) & (first > 0)], first[first > 0], second[second > 0])
    )
    return common / np.maximum(1, sum(areas) - common)


def carry_masks(
    match: Matcher, rough: Callable[[int], np.ndarray], frame: int, keys: Mapping[int, np.ndarray]
) -> np.ndarray | None:
    """Each pixel's label is from the key frame that matches it better. None if any object's is in doubt.

    ``rough`` gives a frame's labels as the motion network has them.
    """
    own, shape = rough(frame), next(iter(keys.values())).shape
    ids = np.unique(own[own > 0])
    if not len(ids):
        return np.zeros(shape, np.uint16)
    matches = {key: match(frame, key) for key in keys}
    before, after = (pull(keys[key], resize_flow(matches[key].flow, shape), nearest=True) for key in keys)
    if _overlaps(before, after, ids).min() < _LEAST_AGREEMENT:
        return None
    advantage = cv2.blur(np.subtract(*(each.error for each in matches.values())), (3, 3))
    labels = np.where(resize(advantage, shape) < 0, before, after)
    usual = np.mean([_overlaps(resize_labels(keys[key], own.shape), rough(key), ids) for key in keys], 0)
    if (usual - _overlaps(resize_labels(labels, own.shape), own, ids)).max() > _MOST_DRIFT:
        return None
    return labels * np.isin(labels, ids)
