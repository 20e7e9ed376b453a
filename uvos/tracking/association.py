"""Joining the end of one track to the start of another, as one assignment over a whole shot."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from uvos.tracking.appearance import likeness
from uvos.tracking.detections import LEAST_LIKENESS
from uvos.tracking.tracks import End, Track

_CANDIDATES, _FINALISTS = 300, 12
"""How many of the next starts are weighed by position, and how many of the best by appearance too."""
_MOST_OVERLAP = 12
"""Frames in which both may be in view, as on either side of a tree."""
_PRIOR, _CONNECTED, _AGREED = 5, 4, 4
"""Logits: for any link; for tracks that flow into each other; and if their ways through groups agree."""
_TURN, _TURN_FRAMES = 5, 15
"""The logit that a link loses by a reversal, and the gap over which that fades."""
_PER_SETBACK = 8
"""The logit that a link loses for each size by which it leads back against the course of both tracks."""
_JITTER, _SWERVE, _DRIFT = 0.3, 0.25, 0.02
"""The spread of a position: in sizes; in distances travelled; and in sizes for each frame."""
_USUAL_GROWTH, _PER_GROWTH = 0.3, 2
"""The log of the ratio between two views' areas; and the logit lost for each unit more, plus its square."""
_USUAL_LIKENESS, _PER_LIKENESS = 0.75, 20
_PER_FRAME = 0.01
"""The logit that a link loses for each frame, at the usual rate, that it spans."""
_RESTING_OVERLAP, _RESTING_LIKENESS = 0.45, 0.65
"""A link to or from something at rest needs both, since a wrong one would mark a parked car throughout."""
_IMPOSSIBLE = -1e3


def _stacked(ends: Sequence[End]) -> End:
    return End(*map(np.array, zip(*ends, strict=True)))


def _box_overlap(tail: End, heads: End, shift: np.ndarray) -> np.ndarray:
    low, high = tail.low + shift, tail.high + shift
    shared = (np.minimum(high, heads.high) - np.maximum(low, heads.low)).clip(0).prod(-1)
    return shared / ((high - low).prod(-1) + (heads.high - heads.low).prod(-1) - shared)


def _geometry(tail: End, heads: End, worth: float) -> np.ndarray:
    """Logits from position, velocity, size and time."""
    gap, size = heads.frame - tail.frame, (tail.area**0.5 + heads.area**0.5) / 2
    travel, step = gap[:, None] * (tail.velocity + heads.velocity) / 2, heads.centre - tail.centre
    # It went on as before, or else it stopped or turned back.
    error = np.minimum(np.hypot(*(step - travel).T), np.hypot(*step.T) + _JITTER * size)
    speed = (np.hypot(*tail.velocity) + np.hypot(*heads.velocity.T)) / 2
    frames = gap.clip(0)
    spread = (
        size * (_JITTER + _DRIFT * worth * frames + (tail.alone & heads.alone)) + _SWERVE * speed * frames
    )
    logits = _PRIOR - 3 * np.log1p((error / spread) ** 2 / 2) - 1.2 * np.log(spread / (_JITTER * size))
    growth = (np.abs(np.log(heads.unclipped_area / tail.unclipped_area)) - _USUAL_GROWTH).clip(0)
    logits -= growth * (_PER_GROWTH + growth) + _PER_FRAME * worth * gap
    turn = np.hypot(*(heads.velocity - tail.velocity).T) / (2 * speed + _DRIFT * size)
    logits -= _TURN * turn * np.exp(-worth * frames / _TURN_FRAMES)
    # What leaves at one side and enters at the other, on the same course, is the next in line.
    courses = [
        velocity / (np.hypot(*velocity.T) + _DRIFT * size)[:, None]
        for velocity in (tail.velocity, heads.velocity)
    ]
    setback = -np.vecdot(step, courses).max(0) / size
    logits -= _PER_SETBACK * (setback - _JITTER).clip(0)
    overlap = np.maximum(_box_overlap(tail, heads, travel), _box_overlap(tail, heads, np.zeros(2)))
    return np.where(
        (gap > 0) & ((tail.moves & heads.moves) | (overlap > _RESTING_OVERLAP)), logits, _IMPOSSIBLE
    )


def _assignment(count: int, links: Sequence[tuple[int, int, float]]) -> dict[int, int]:
    """Of the most total gain. Each end also has a column of its own, which stands for no link."""
    ends, starts, gains = np.array([*links, *((end, count + end, 0) for end in range(count))]).T
    costs = csr_array((gains.max() + 1 - gains, (ends.astype(int), starts.astype(int))), (count, 2 * count))
    chosen = zip(*(each.tolist() for each in min_weight_full_bipartite_matching(costs)), strict=True)
    return {end: start for end, start in chosen if start < count}


def associate(
    tracks: Sequence[Track],
    connected: Sequence[Mapping[int, float]],
    worth: float,
    longest_gap: float,
    bonus: float = 0,
    idle: Sequence[range] = (),
) -> list[list[int]]:
    """Chains of indices into ``tracks``. ``connected`` has the agreement with those that each flows into.

    ``idle`` frames add nothing to the gap for an object that rests, or that is in view as they begin.
    """
    if not tracks:
        return []
    heads, appearances = (
        _stacked([track.head for track in tracks]),
        np.array([each.appearance for each in tracks]),
    )
    starts, stops = np.array([(track.frames.start, track.frames.stop) for track in tracks]).T
    order = starts.argsort(kind="stable")
    firsts = starts[order].searchsorted(np.maximum(starts + 1, stops - _MOST_OVERLAP / worth))
    idle_starts = np.array([gap.start for gap in idle], int)
    idle_so_far = np.cumsum([0, *map(len, idle)])
    idle_by_start, idle_by_stop = (idle_so_far[idle_starts.searchsorted(at)] for at in (starts, stops))
    waits = np.isin(stops, idle_starts)
    links: list[tuple[int, int, float]] = []
    for end, track in enumerate(tracks):
        later = np.union1d(order[firsts[end] :][:_CANDIDATES], np.array(list(connected[end]), int))
        stays = waits[end] | ~(track.tail.moves & heads.moves[later])
        skipped = stays * (idle_by_start[later] - idle_by_stop[end]).clip(0)
        near = (starts[later] - stops[end] - skipped <= longest_gap) & (stops[later] > stops[end])
        later = later[near]
        theirs = End(*(field[later] for field in heads))
        logits = _geometry(track.tail, theirs._replace(frame=theirs.frame - skipped[near]), worth)
        logits += bonus
        for start, agreement in connected[end].items():
            logits[later == start] += _CONNECTED + _AGREED * agreement
        best = logits.argsort()[-_FINALISTS:]
        later, alike = later[best], likeness(track.appearance, appearances[later[best]])
        logits = logits[best] + _PER_LIKENESS * (alike - _USUAL_LIKENESS)
        least = np.where(track.tail.moves & heads.moves[later], LEAST_LIKENESS, _RESTING_LIKENESS)
        allowed = (logits > 0) & (alike > least)
        links += [
            (end, *link) for link in zip(later[allowed].tolist(), logits[allowed].tolist(), strict=True)
        ]
    return chained(range(len(tracks)), _assignment(len(tracks), links))


def chained(items: Iterable[int], following: Mapping[int, int]) -> list[list[int]]:
    chains = [[first] for first in sorted(set(items) - set(following.values()))]
    for chain in chains:
        while chain[-1] in following:
            chain.append(following[chain[-1]])
    return chains
