"""Which tracks flow into which, and which are groups: several objects that are detected as one."""

from collections import defaultdict
from itertools import combinations

import numpy as np

from uvos.tracking.parts import assemble, summed
from uvos.tracking.tracklets import Shot
from uvos.tracking.tracks import Track

_SMALLEST_MEMBER = 0.12
"""Of a group's area."""
_SHORTEST_LIFE, _LONG_LIFE = 3, 20
"""Frames. Within these limits, members must have lasted as long as their group, or else have been apart."""
_STRANGERS = -8
"""The affinity under which two tracks were clearly apart."""


class Occlusions:
    def __init__(self, shot: Shot) -> None:
        owners, self.affinities = assemble(shot)
        numbers, appearances = summed(owners, shot.appearances)
        owners = owners[shot.tracklets]
        order = owners.argsort(kind="stable")
        rows = np.split(shot.rows[order], owners[order].searchsorted(numbers[1:]))
        self.tracks = {
            number: Track(rows[row], appearances[row]) for row, number in enumerate(numbers.tolist())
        }
        flows, masses = summed(owners[shot.overlaps[:, :2].astype(int)], shot.overlaps[:, 2])
        self.flows = dict(zip(map(tuple, flows.tolist()), masses.tolist(), strict=True))
        """How many cells flow from one track into another."""
        self.parents, self.children = defaultdict[int, set[int]](set), defaultdict[int, set[int]](set)
        for parent, child in self.flows:
            if self._in_order(parent, child):
                self.parents[child].add(parent)
                self.children[parent].add(child)
        self.groups = self._groups(1, shot) | self._groups(-1, shot)
        """By number."""

    def _groups(self, step: int, shot: Shot) -> set[int]:
        """The tracks that two objects flow into, forwards or backwards. One object's scraps make none."""
        sources, groups = self.parents if step > 0 else self.children, set[int]()
        ages = dict[int, float]()
        for number, track in sorted(self.tracks.items(), key=lambda item: step * item[1].frames[::step][0]):
            unseen = np.inf if track.frames[::step][0] == shot.frames[::step][0] else 0
            ages[number] = len(track.frames) + max(map(ages.__getitem__, sources[number]), default=unseen)
            least = _SMALLEST_MEMBER * track.path[::step][0]["area"]
            members = [each for each in sources[number] if self.tracks[each].path["area"].max() >= least]
            needed = np.clip(len(track.frames), _SHORTEST_LIFE, _LONG_LIFE / shot.worth)
            # Whatever enters the view comes in scraps, and those are younger than the whole that they make.
            known = [each for each in members if ages[each] >= needed]
            needed = _SHORTEST_LIFE if groups.intersection(known) else needed
            lasting = [each for each in known if each in groups or len(self.tracks[each].frames) >= needed]
            apart = (self.affinities.get(pair, 0) < _STRANGERS for pair in combinations(sorted(members), 2))
            if track.head.moves and (len(lasting) > 1 or any(apart)):
                groups.add(number)
        return groups

    def beyond(self, number: int) -> set[int]:
        """All that a track leads to, directly or through groups."""
        found, waiting = set[int](), [number]
        while waiting:
            new = self.children[waiting.pop()] - found
            found |= new
            waiting += new & self.groups
        return found

    def _in_order(self, parent: int, child: int) -> bool:
        """A scrap that comes off a track, or falls into it, is neither before it nor after it."""
        first, second = self.tracks[parent].frames, self.tracks[child].frames
        return min(second.start - first.start, second.stop - first.stop) > max(0, first.stop - second.start)
