"""From the line network's logits to the lines that each object surely has."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from uvos.cues.regions import components, grown, spread
from uvos.fusion.line_network import RIM

_FAINT, _LIKELY, _CLEAR = -1, 0, 2
"""Logits."""
_FEWEST_LIKELY = 10
"""Pixels of a bundle."""
_FEWEST_CLEAR = 50
"""Pixels of all the lines of an object."""
_BRIDGED = 10
"""Pixels from either side of a gap. A line fades wherever the backdrop has its colour."""


class Lines(NamedTuple):
    """Of one frame."""

    labels: np.ndarray
    """The id that each pixel of a line would take; 0 on the objects themselves."""
    clear: dict[int, int]
    """For every object in view: how many pixels of its lines are clear, and stand well off its outline."""


def attached(objects: np.ndarray, logits: np.ndarray) -> Lines:
    """The bundles of lines that reach the labelled ``objects``. Those that one bundle joins share it."""
    solid = objects > 0
    faint = (logits > _FAINT) & ~grown(solid, RIM)
    bundles = components(grown(faint, _BRIDGED))
    drawn = (logits > _FAINT) & grown(faint, RIM) & ~solid
    clear = (logits > _CLEAR) & ~grown(solid, _BRIDGED)
    lines = Lines(np.zeros_like(objects), dict.fromkeys(np.unique(objects[solid]).tolist(), 0))
    for number in np.flatnonzero(np.bincount(bundles[faint & (logits > _LIKELY)]) >= _FEWEST_LIKELY):
        bundle = bundles == number
        if (ends := objects * bundle).any():
            np.copyto(lines.labels, spread(ends, np.inf), where=bundle & drawn)
            for id in np.unique(ends[ends > 0]).tolist():
                lines.clear[id] += int(np.count_nonzero(bundle & clear))
    return lines


def lasting(lines: Lines, nearby: Collection[Lines]) -> np.ndarray:
    """The labels of ``lines`` for the objects that have clear ones in most ``nearby`` frames.

    A kerb or a fence passes for a line in a few frames, but a rope stays with its object.
    """
    keeping = [
        id
        for id in lines.clear
        if np.median([other.clear[id] for other in nearby if id in other.clear]) >= _FEWEST_CLEAR
    ]
    return lines.labels * np.isin(lines.labels, keeping)
