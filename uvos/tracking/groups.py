"""Following each object through the frames in which it shares one detection with others.

The objects that enter a group are fitted to it frame by frame, each as an ellipse of its own shape.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from uvos.tracking.occlusions import Occlusions
from uvos.tracking.tracks import ROWS, Track

_FITS = 3
_HIDDEN, _SIDE_BY_SIDE = 0.6, 0.95
"""A group's area against its members'. Between them, trust passes from their velocities to the fit."""
_LEAST_TRUST, _MOST_TRUST = 0.1, 0.9
_LANDING_ERROR, _LATEST_LANDING = 0.9, 3
"""In sizes of the object and in frames: how far a way through a group may end from the next track."""
_ACCELERATION = 0.4
"""The share of a correction that goes into the velocity."""


def squared_distances(points: np.ndarray, centres: np.ndarray, covariances: np.ndarray) -> np.ndarray:
    """Mahalanobis: (N, K) from N points to K ellipses."""
    offsets = points[:, None] - centres
    return np.einsum("nki,kij,nkj->nk", offsets, np.linalg.inv(covariances), offsets)


def _fitted(members: np.ndarray, seen: np.ndarray, step: int) -> np.ndarray:
    """``members`` one frame on, where the group is the detections ``seen``. Both are ``ROWS``."""
    points, weights = np.concatenate(seen["points"]), seen["area"].repeat(seen["points"].shape[1])
    members, expected = members.copy(), members["centre"] + step * members["velocity"]
    middle = np.average(seen["centre"], 0, seen["area"])
    centres = predicted = expected + middle - np.average(expected, 0, members["area"])
    shown = (seen["area"].sum() / members["area"].sum() - _HIDDEN) / (_SIDE_BY_SIDE - _HIDDEN)
    trust = np.clip(shown, _LEAST_TRUST, _MOST_TRUST)
    covariances, axes = members["covariance"], np.linalg.eigvalsh(members["covariance"])
    for _ in range(_FITS):
        distances = squared_distances(points, centres, covariances)
        shares = np.exp((distances.min(1, keepdims=True) - distances) / 2) + 1e-3
        shares *= weights[:, None] / shares.sum(1, keepdims=True)
        shares /= shares.sum(0)
        centres = predicted + trust * (shares.T @ points - predicted)
        offsets = points[:, None] - centres
        spread = np.einsum("nk,nki,nkj->kij", shares, offsets, offsets)
        _, turn = np.linalg.eigh(trust * spread + (1 - trust) * members["covariance"])
        covariances = turn * axes[:, None] @ turn.mT
    members["velocity"] += step * _ACCELERATION * (centres - expected)
    members["centre"], members["covariance"], members["frame"] = centres, covariances, seen["frame"][0]
    return members


def _by_frame(track: Track, step: int) -> list[np.ndarray]:
    return np.split(track.rows, np.flatnonzero(np.diff(track.rows["frame"])) + 1)[::step]


def follow(occlusions: Occlusions, step: int) -> dict[int, np.ndarray]:
    """For each track that runs into groups, forwards or backwards, its ``ROWS`` in them, in that order."""
    tracks, links = occlusions.tracks, occlusions.children if step > 0 else occlusions.parents
    arrivals: dict[int, dict[int, np.ndarray]] = defaultdict(dict)
    paths = defaultdict(list)

    def pass_on(origin: int, state: np.ndarray, here: int) -> None:
        place = state["centre"] + step * state["velocity"]
        options = sorted(links[here])
        firsts = (tracks[option].path[::step][0] for option in options)
        distances = [np.hypot(*(first["points"] - place).T).min() for first in firsts]
        if options and (chosen := options[np.argmin(distances)]) in occlusions.groups:
            arrivals[chosen][origin] = state

    for number in tracks.keys() - occlusions.groups:
        end, state = (
            tracks[number].tail if step > 0 else tracks[number].head,
            tracks[number].path[::step][-1].copy(),
        )
        state["area"], state["velocity"] = end.area, end.velocity
        pass_on(number, state, number)
    for group in sorted(occlusions.groups, key=lambda number: step * tracks[number].frames[::step][0]):
        if origins := sorted(arrivals[group]):
            members = np.array([arrivals[group][origin] for origin in origins], ROWS)
            for seen in _by_frame(tracks[group], step):
                members = _fitted(members, seen, step)
                for origin, member in zip(origins, members, strict=True):
                    rows = np.full(len(seen), member)
                    rows["label"], rows["logit"], rows["pan"] = seen["label"], seen["logit"], seen["pan"]
                    paths[origin].append(rows)
            for origin, member in zip(origins, members, strict=True):
                pass_on(origin, member, group)
    return {origin: np.concatenate(rows) for origin, rows in paths.items()}


class Passages:
    """Each track's way through the groups ahead of it, and through those behind it."""

    def __init__(self, occlusions: Occlusions) -> None:
        self._tracks, self.ahead, self.behind = (
            occlusions.tracks,
            follow(occlusions, 1),
            follow(occlusions, -1),
        )

    def agreement(self, before: int, after: int) -> float:
        """From 0 to 1: how well the way ahead of one track leads to another, and the way back from that."""
        first, second = self._tracks[before], self._tracks[after]
        misses = []
        for rows, target in (
            (self.ahead.get(before), second.path[0]),
            (self.behind.get(after), first.path[-1]),
        ):
            if rows is not None:
                near = rows[np.abs(rows["frame"] - target["frame"]).argmin()]
                gap = target["frame"] - near["frame"]
                miss = np.hypot(*(near["centre"] + gap * near["velocity"] - target["centre"]))
                misses.append(miss / target["area"] ** 0.5 if abs(gap) <= _LATEST_LANDING else np.inf)
        return float(np.mean(np.exp(-np.square(misses) / _LANDING_ERROR**2))) if misses else 1

    def shares(self, chain: Sequence[int]) -> np.ndarray:
        """``ROWS`` for the groups that a chain of tracks passes through."""
        return np.concatenate([rows for pair in pairwise([-1, *chain, -1]) for rows in self._between(*pair)])

    def _between(self, before: int, after: int) -> Iterator[np.ndarray]:
        """Each frame goes by the nearer of the two tracks, if that has a way through it. -1 is no track."""
        ahead, behind = self.ahead.get(before, np.zeros(0, ROWS)), self.behind.get(after, np.zeros(0, ROWS))
        start = self._tracks[before].frames.stop if before >= 0 else -np.inf
        stop = self._tracks[after].frames.start if after >= 0 else np.inf
        ahead, behind = (rows[(rows["frame"] >= start) & (rows["frame"] < stop)] for rows in (ahead, behind))
        ahead = ahead[
            (ahead["frame"] - start < stop - ahead["frame"]) | ~np.isin(ahead["frame"], behind["frame"])
        ]
        yield ahead
        yield behind[~np.isin(behind["frame"], ahead["frame"])]
