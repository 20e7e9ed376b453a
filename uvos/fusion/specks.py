"""Specks: changes of a few pixels that stand alone in the scan, and whether they travel.

A mover this small is lost among the motion network's patches. Those that travel earn it a closer look.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from uvos.cues.fields import continues, read_flow, resize_flow, shot_neighbours
from uvos.fusion.network import surprise
from uvos.fusion.stages import SPECK_REACH
from uvos.stage import Job

# Lengths are in the scan's pixels, each of which is six of a 1080p frame's.
RADIUS, _CLEARING = 4, 10
"""A speck fits within the first radius. Unlike a ripple or a leaf, it is alone within the second."""
_LEAST_STRENGTH = 1.1
_LEAST_PROMINENCE = 1.4
"""Its strength against the greatest in its clearing."""
_FRINGE = 0.3
"""The share of its strength under which a pixel has no say in where it is."""
_MOST_SPECKS = 24
"""In a frame; the strongest are kept. This bounds the cost of snow."""
_LONGEST_STEP = 8
"""From one frame to the next."""
_FEWEST_FRAMES = 5
_LEAST_TRAVEL, _LEAST_CREEP = 10, 0.8
"""How far any path must lead; and how far one must that is steady and lasts."""
_STEADY = 8
"""A path's travel against its scatter about a straight line. A jump in the middle comes to 6."""
_LASTING = 0.7
"""A path lasts if it covers this share of the frames within reach."""

_SQUARE = np.mgrid[-_CLEARING : _CLEARING + 1, -_CLEARING : _CLEARING + 1]
_INSIDE = np.hypot(*_SQUARE) <= RADIUS


class Specks(NamedTuple):
    centres: np.ndarray
    """(N, 2): x and y."""
    strength: np.ndarray
    """(H, W): the change at each pixel, against the normal variation around it."""


def find_specks(change: np.ndarray) -> Specks:
    lightness, colour, variation, _, support = change
    # A slow mover raises the variation along its own trail, which the median passes over.
    usual = cv2.medianBlur(variation, 2 * RADIUS + 3)
    strength = surprise(*np.array([lightness, colour, usual], np.float32)) * (support > 0)
    summits = cv2.dilate(strength, np.ones((2 * _CLEARING + 1,) * 2, np.uint8))
    peaks = np.argwhere((strength == summits) & (strength > _LEAST_STRENGTH))
    padded, centres = np.pad(strength, _CLEARING), list[tuple[float, float]]()
    for y, x in sorted(peaks.tolist(), key=lambda peak: -strength[*peak]):
        relative = padded[y:, x:][: len(_INSIDE), : len(_INSIDE)] / strength[y, x]
        is_first_summit = relative.argmax() == relative.size // 2
        if is_first_summit and relative[~_INSIDE].max() * _LEAST_PROMINENCE < 1:
            down, across = np.average(_SQUARE[:, _INSIDE], 1, (relative[_INSIDE] - _FRINGE).clip(0) ** 2)
            centres.append((x + across, y + down))
    return Specks(np.array(centres[:_MOST_SPECKS]).reshape(-1, 2), strength)


def travels(path: np.ndarray, lasting: bool) -> bool:
    """Whether (N, 2) places lead somewhere. Those of a clock's digit or a swaying leaf only jump about."""
    times, offsets = np.linspace(-0.5, 0.5, len(path)), path - path.mean(0)
    course = times @ offsets / (times @ times)
    travel, scatter = np.hypot(*course), np.linalg.norm(offsets - np.outer(times, course)) / len(path) ** 0.5
    return bool(travel > _LEAST_TRAVEL or (lasting and travel > max(_LEAST_CREEP, _STEADY * scatter)))


def sets_off(centre: np.ndarray, later: Mapping[int, np.ndarray]) -> bool:
    """Whether a speck in a fixed view travels, given the centres in two frames so many frames away."""
    path = [centre]
    for frames, others in later.items():
        distances = np.hypot(*(others - path[-1]).T)
        if distances.min(initial=np.inf) > frames * _LONGEST_STEP:
            return False
        path.append(others[distances.argmin()])
    return travels(np.array(path), lasting=True)


class SpeckPaths:
    """Follows specks through a job's frames."""

    def __init__(self, job: Job) -> None:
        self._job, room = job, 4 * SPECK_REACH
        self.specks = lru_cache(room)(lambda frame: find_specks(job.inputs["scan"].get("change", frame)))
        self._successors = lru_cache(room)(self._match)

    def _match(self, frame: int) -> dict[int, tuple[int, np.ndarray]]:
        """For a speck, its number in the next frame and its step over the scene."""
        if not continues(self._job, frame, 1):
            return {}
        (before, strength), (after, _) = self.specks(frame), self.specks(frame + 1)
        if not (len(before) and len(after)):
            return {}
        flow = resize_flow(read_flow(self._job, frame, 1), strength.shape)
        corners = (before - _CLEARING).clip(0).astype(int)
        scene = [np.median(flow[y:, x:][: len(_INSIDE), : len(_INSIDE)], (0, 1)) for x, y in corners]
        steps = after - (before + scene)[:, None]
        lengths = np.linalg.norm(steps, axis=2)
        return {
            old: (new, steps[old, new])
            for old, new in enumerate(lengths.argmin(1).tolist())
            if lengths[:, new].argmin() == old and lengths[old, new] < _LONGEST_STEP
        }

    def path(self, frame: int, speck: int) -> dict[int, int]:
        """The speck's number in each frame within ``SPECK_REACH`` that shows it; none unless it travels."""
        numbers, first, last = {frame: speck}, frame, frame
        while frame - first < SPECK_REACH and continues(self._job, first, -1):
            earlier = {new: old for old, (new, _) in self._successors(first - 1).items()}
            if numbers[first] not in earlier:
                break
            numbers[first - 1], first = earlier[numbers[first]], first - 1
        while last - frame < SPECK_REACH and numbers[last] in self._successors(last):
            numbers[last + 1], last = self._successors(last)[numbers[last]][0], last + 1
        if len(numbers) < _FEWEST_FRAMES:
            return {}
        steps = [self._successors(each)[numbers[each]][1] for each in range(first, last)]
        places = np.cumulative_sum(np.array(steps), axis=0, include_initial=True)
        within_reach = sum(len(shot_neighbours(self._job, frame, step, SPECK_REACH)) for step in (-1, 1))
        return numbers if travels(places, len(steps) >= _LASTING * within_reach) else {}
