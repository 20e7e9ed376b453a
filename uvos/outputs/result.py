"""A method's tracks as it found them: ranked ids, at the input's size."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import count, islice

import numpy as np

from uvos.io.footage import Footage
from uvos.io.masks import MOST_OBJECTS
from uvos.outputs.enlarge import enlarge
from uvos.outputs.measures import EMPTY, Measures
from uvos.outputs.objects import Region, read_labels
from uvos.outputs.table import Objects
from uvos.stage import Reader
from uvos.tracking.kinds import KINDS


@dataclass(frozen=True)
class Mask:
    frame: int
    objects: Objects
    _read: Callable[[int], np.ndarray]
    _origin: int

    @property
    def labels(self) -> np.ndarray:
        """Read only if they are wanted. Idle frames share one array."""
        return self._read(self._origin)


class Result:
    """Iterating streams the masks, so each output takes a pass of its own and memory holds no pixels."""

    def __init__(
        self, tracks: Reader, footage: Footage, measures: Measures, taken: Collection[int] = ()
    ) -> None:
        """``taken`` are the ids of objects in other parts of the clip."""
        self.footage, self.measures, self._tracks = footage, measures, tracks
        self._ranks = _rank(measures, taken)
        self.ids = set(self._ranks.tolist()) - {0}
        self.kinds = {int(self._ranks[id_]): KINDS[kind] for id_, kind in measures.kinds if self._ranks[id_]}
        """By id, if the method tells them."""
        self._row_frames = measures.objects[:, 0].astype(int)
        self._objects, self._labels = lru_cache(1)(self._tabulated), lru_cache(2)(self._enlarged)

    def working(self, frame: int) -> np.ndarray | None:
        """The labels at the size that the method gave them, if there are objects."""
        if self.measures.origins[frame] == EMPTY:
            return None
        return self._ranks.take(read_labels(self._tracks, self.footage, frame))

    def mask(self, frame: int) -> Mask:
        origin = int(self.measures.origins[frame])
        return Mask(frame, self._objects(origin), self._labels, origin)

    def __iter__(self) -> Iterator[Mask]:
        return map(self.mask, range(len(self.footage)))

    def _tabulated(self, origin: int) -> Objects:
        rows = self.measures.objects[slice(*self._row_frames.searchsorted([origin, origin + 1]))]
        objects = [
            (Region(int(self._ranks[int(id_)]), int(x), int(y), int(w), int(h), (cx, cy), int(area)), sure)
            for _, id_, x, y, w, h, cx, cy, area, sure in rows.tolist()
        ]
        return sorted(objects, key=lambda each: each[0].id)

    def _enlarged(self, origin: int) -> np.ndarray:
        if origin == EMPTY:
            return np.zeros(self.footage.size, np.uint8)
        large = enlarge(read_labels(self._tracks, self.footage, origin), self.footage.size)
        return self._ranks.take(large)


def _rank(measures: Measures, taken: Collection[int]) -> np.ndarray:
    """A table from a method's ids to 1, 2, 3 ..., with the most confident, lasting and large object first.

    Size counts by its root, so that a brief large blunder does not outrank a small steady object.
    """
    frames, ids, *_, areas, confidence = measures.objects.T
    repeats = np.bincount(measures.origins[measures.origins != EMPTY])[frames.astype(int)]
    evidence = np.bincount(ids.astype(int), repeats * confidence * areas**0.5)
    present, first = np.unique(ids.astype(int), return_index=True)
    free = list(islice((id_ for id_ in count(1) if id_ not in taken), len(present)))
    table = np.zeros(MOST_OBJECTS + 1, np.min_scalar_type(max(free, default=0)))
    table[present[np.lexsort((first, -evidence[present]))]] = free
    return table
