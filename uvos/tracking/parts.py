"""Putting together the tracklets that are parts of one object, side by side or one after the other.

A frame alone often cannot tell a limb from a neighbour, so the evidence is summed over all the frames that
two share. Each round of merging lengthens the tracks, which gives the next round more to go by.
"""

from collections import Counter, defaultdict
from functools import cached_property
from itertools import combinations

import numpy as np

from uvos.tracking.detections import gap
from uvos.tracking.tracklets import Shot

_ROUNDS = 20
_FAR = 4
"""The logit against one object, for each frame in which two tracks are not even near."""
_MOST_AFFINITY = 4
_PER_FRAME_MERGED, _MOST_FROM_MERGING = 0.8, 20
"""The logit for one object, from the frames in which two tracks were a single detection."""
_LASTING = 15
"""Frames at the usual rate. A track this long is no scrap, however small a share of a flow it has."""
_SAFE_SHARE = 0.75
"""Of all that flows out of one track's end and into another's start, if the second continues the first."""
_TWINS_GAP, _TWINS_DIFFERENCE = 0.3, 0.2
"""In sizes, wider than most poles that cut an object in two; and of two covariances, against their sum."""

type _Pairs = dict[tuple[int, int], float]


def summed(keys: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows of ``keys``, and the sum of the rows of ``values`` for each."""
    distinct, which = np.unique(keys, axis=0, return_inverse=True)
    totals = np.zeros((len(distinct), *values.shape[1:]))
    np.add.at(totals, which, values)
    return distinct, totals


def _are_twins(both: np.ndarray) -> np.ndarray:
    """Whether each of (2, N) pairs has one size and shape, and stands clear: two of a kind, not two parts."""
    shapes = both["covariance"]
    difference, total = (np.linalg.matrix_norm(each) for each in (shapes[0] - shapes[1], shapes.sum(0)))
    return (gap(both) > _TWINS_GAP) & (difference < _TWINS_DIFFERENCE * total)


class _Round:
    def __init__(self, shot: Shot, owners: np.ndarray) -> None:
        self._shot, self._owners, frames = shot, owners[shot.tracklets], shot.rows["frame"]
        self._starts, self._stops = np.full(len(owners), shot.frames.stop), np.zeros(len(owners), int)
        np.minimum.at(self._starts, self._owners, frames)
        np.maximum.at(self._stops, self._owners, frames + 1)
        ends = shot.overlaps[:, :2].astype(int)
        edges, masses = summed(np.c_[self._owners[ends], frames[ends[:, 1]]], shot.overlaps[:, 2])
        self._inflows: dict[int, Counter[int]] = defaultdict(Counter)
        self._outflows: dict[int, Counter[int]] = defaultdict(Counter)
        for (parent, child, frame), mass in zip(edges.tolist(), masses.tolist(), strict=True):
            if frame == self._starts[child]:
                self._inflows[child][parent] = mass
            if frame == self._stops[parent]:
                self._outflows[parent][child] = mass

    def continuations(self) -> dict[int, int]:
        """For a track that surely continues another, that one."""
        found = {}
        for child, sources in self._inflows.items():
            parent, mass = sources.most_common(1)[0]
            outflow = self._outflows.get(parent, Counter())
            others = [*sources.keys() - {parent}, *outflow.keys() - {child}]
            if any(self._joins(other, self._starts[child]) for other in others):
                continue
            # A lone match that was not thought safe joins two things that look nothing alike.
            rivalled = len(sources) + len(outflow) > 2 or self._has_parts(parent) or self._has_parts(child)
            if rivalled and child in outflow and mass >= _SAFE_SHARE * max(sources.total(), outflow.total()):
                found[child] = parent
        return found

    def _joins(self, track: int, frame: int) -> bool:
        """Whether a lasting track ends or starts at that frame."""
        start, stop = self._starts[track], self._stops[track]
        return frame in (start, stop) and bool((stop - start) * self._shot.worth >= _LASTING)

    def _has_parts(self, track: int) -> bool:
        return bool(self._counts[track] > self._stops[track] - self._starts[track])

    @cached_property
    def _counts(self) -> np.ndarray:
        return np.bincount(self._owners, minlength=len(self._starts))

    def _merged_frames(self) -> _Pairs:
        merged: _Pairs = defaultdict(float)
        lengths = (self._stops - self._starts).tolist()
        for flows in (self._inflows, self._outflows):
            for track, others in flows.items():
                for pair in combinations(sorted(others), 2):
                    merged[pair] += lengths[track]
                for other in others:  # It came off the other, or fell into it.
                    merged[min(track, other), max(track, other)] += max(0, lengths[other] - lengths[track])
        return {pair: frames for pair, frames in merged.items() if not self._is_independent(*pair)}

    def _is_independent(self, first: int, second: int) -> bool:
        """Whether the one that starts later comes from elsewhere, or the one that ends sooner goes there."""
        for flows, times in ((self._inflows, self._starts), (self._outflows, -self._stops)):
            outer, inner = sorted((first, second), key=times.__getitem__)
            own, related = flows.get(inner, Counter()), {outer, *flows.get(outer, ())}
            if 2 * sum(own[each] for each in related) < own.total():
                return True
        return False

    def affinities(self) -> tuple[np.ndarray, np.ndarray]:
        """The pairs of tracks that are ever near, and the summed logit that each is one object."""
        shot, ends = self._shot, self._shot.pairs[:, :2].astype(int)
        weights = shot.rows["area"][ends].prod(1)
        logits = shot.pairs[:, 2].clip(-_MOST_AFFINITY, _MOST_AFFINITY)
        logits = np.where(_are_twins(shot.rows[ends.T]), -_MOST_AFFINITY, logits)
        keys = np.c_[np.sort(self._owners[ends], 1), shot.rows["frame"][ends[:, 0]]]
        keys, by_frame = summed(keys, np.c_[weights * logits, weights])
        pairs, sums = summed(keys[:, :2], by_frame[:, 0] / by_frame[:, 1] + _FAR)
        return pairs, shot.worth * (sums - _FAR * (self._stops[pairs].min(1) - self._starts[pairs].max(1)))

    def hosts(self) -> dict[int, int]:
        """For a track that is a part, the larger one that it most surely belongs to. No host is a part."""
        shot, (pairs, gains) = self._shot, self.affinities()
        merged = self._merged_frames()
        frames = np.array([merged.get((first, second), 0) for first, second in pairs.tolist()])
        gains += (_PER_FRAME_MERGED * shot.worth * frames).clip(max=_MOST_FROM_MERGING)
        sizes = np.bincount(self._owners, shot.rows["area"])
        found: dict[int, int] = {}
        taken = defaultdict[int, set[int]](set)
        for index in np.argsort(-gains, kind="stable")[: np.count_nonzero(gains > 0)]:
            part, host = sorted(pairs[index].tolist(), key=sizes.__getitem__)
            # Parts that share frames have yet to be weighed against each other.
            span = range(self._starts[part], self._stops[part])
            if (
                part != host
                and not (part in found or taken[part] or host in found)
                and taken[host].isdisjoint(span)
            ):
                found[part] = host
                taken[host].update(span)
        return found


def _followed(owners: np.ndarray, links: dict[int, int]) -> np.ndarray:
    table = np.arange(len(owners))
    table[list(links)] = list(links.values())
    while (table[table] != table).any():
        table = table[table]
    return table[owners]


def assemble(shot: Shot) -> tuple[np.ndarray, _Pairs]:
    """For each tracklet, the number of its track; and the affinities of neighbours, lower number first."""
    owners = np.arange(len(shot.appearances))
    for _ in range(_ROUNDS):
        hosts = _Round(shot, owners).hosts()
        owners = _followed(owners, hosts)
        owners = _followed(owners, continuations := _Round(shot, owners).continuations())
        if not (hosts or continuations):
            break
    pairs, affinities = _Round(shot, owners).affinities()
    return owners, dict(zip(map(tuple, pairs.tolist()), affinities.tolist(), strict=True))
