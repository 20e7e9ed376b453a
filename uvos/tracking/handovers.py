"""An object that passes behind a pole: one track dwindles on one side as another grows on the other."""

import numpy as np

from uvos.tracking.occlusions import Occlusions
from uvos.tracking.tracks import Track

_SLIVER = 0.35
"""The most that a track has left at the pole, of its largest area."""
_WIDEST_POLE = 0.8
"""In sizes of the object."""
_LEAST_COSINE = 0.7
"""Between the two tracks' headings over the scene."""


def _misfit(first: Track, second: Track) -> float:
    """How far from where ``first`` vanishes ``second`` appeared, in sizes; infinite if it cannot be so."""
    before, after = first.path, second.path
    shared = before[before["frame"] >= after["frame"][0]]
    if not 0 < len(shared) < min(len(before), len(after)):
        return np.inf
    whole = before["area"].max(), after["area"].max()
    slivers = before["area"][-1] < _SLIVER * whole[0] and after["area"][0] < _SLIVER * whole[1]
    motions = [(path["velocity"] - path["pan"], path["area"]) for path in (before, after)]
    headings = [np.average(velocities, 0, areas) for velocities, areas in motions]
    if not slivers or np.dot(*headings) <= _LEAST_COSINE * np.linalg.norm(headings, axis=1).prod():
        return np.inf
    pole = after["centre"][0] + shared["pan"][1:].sum(0)
    return float(np.hypot(*(before["centre"][-1] - pole)) / max(whole) ** 0.5)


def handovers(occlusions: Occlusions) -> dict[int, int]:
    """For a track, the one that carries its object on."""
    tracks, found = occlusions.tracks, dict[int, int]()
    pairs = (pair for pair in occlusions.affinities if occlusions.groups.isdisjoint(pair))
    ordered = (sorted(pair, key=lambda number: tracks[number].frames.start) for pair in pairs)
    taken = set()
    for misfit, first, second in sorted((_misfit(tracks[a], tracks[b]), a, b) for a, b in ordered):
        if misfit < _WIDEST_POLE and first not in found and second not in taken:
            found[first] = second
            taken.add(second)
    return found
