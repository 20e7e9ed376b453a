"""From the line network's logits to the lines that each object surely has."""

from collections.abc import Collection
from typing import NamedTuple

import cv2
import numpy as np

from uvos.fusion.evidence import grown

_FAINT, _LIKELY, _CLEAR = -1, 0, 2
"""Logits."""
_FEWEST_LIKELY = 10
_FEWEST_CLEAR = 50
_BRIDGED = 10
"""Pixels from either side of a gap. A line fades wherever the backdrop has its colour."""


class Lines(NamedTuple):
    """Of one frame."""

    labels: np.ndarray
    """The id that each pixel of a line would take; 0 on the objects themselves."""
    clear: dict[int, int]
    """For every object in view: how many pixels of its lines are clear, and stand well off its outline."""


def attached(objects: np.ndarray, logits: np.ndarray) -> Lines:
    """Each bundle of lines that reaches the labelled ``objects`` goes to the one that it touches most."""
    solid = objects > 0
    faint = (logits > _FAINT) & ~grown(solid, 2)  # The network is taught nothing so near an outline.
    count, bundles = cv2.connectedComponents(grown(faint, _BRIDGED).view(np.uint8))
    touching = solid & (bundles > 0)
    contacts, areas = np.unique(np.c_[bundles[touching], objects[touching]], axis=0, return_counts=True)
    owners = np.zeros(count, objects.dtype)
    for bundle, id in contacts[np.argsort(areas)]:
        owners[bundle] = id
    owners[np.bincount(bundles[faint & (logits > _LIKELY)], minlength=count) < _FEWEST_LIKELY] = 0
    labels = owners.take(np.asarray(bundles, int)) * ((logits > _FAINT) & grown(faint, 2) & ~solid)
    clear = labels[(logits > _CLEAR) & ~grown(solid, _BRIDGED)]
    return Lines(labels, {id: int((clear == id).sum()) for id in np.unique(objects[solid]).tolist()})


def lasting(lines: Lines, nearby: Collection[Lines]) -> np.ndarray:
    """The labels of ``lines`` for the objects that have clear ones in most ``nearby`` frames.

    A kerb or a fence passes for a line in a few frames, but a rope stays with its object.
    """
    tethered = [
        id
        for id in lines.clear
        if np.median([other.clear[id] for other in nearby if id in other.clear]) >= _FEWEST_CLEAR
    ]
    return lines.labels * np.isin(lines.labels, tethered)
