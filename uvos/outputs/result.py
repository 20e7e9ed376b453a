"""A method's tracks as it found them: ranked ids, at the input's size."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from uvos.io.footage import Footage
from uvos.outputs.enlarge import enlarge
from uvos.outputs.objects import Region, rank, read_tracks, regions
from uvos.stage import Reader
from uvos.tracking.kinds import KINDS

_EMPTY = -1


@dataclass(frozen=True)
class Mask:
    frame: int
    labels: np.ndarray
    """Idle frames share one array."""
    objects: list[tuple[Region, float]]
    """Each with its confidence."""


class Result:
    """Iterating streams the masks, so each output takes a pass of its own and memory stays flat."""

    def __init__(
        self, tracks: Reader, footage: Footage, taken: Collection[int] = (), skipped: Collection[int] = ()
    ) -> None:
        """``taken`` are the ids of objects in other parts of the clip.

        ``skipped`` are the idle frames that have no picture. Few of them are read.
        """
        self.footage, self.skipped, self._tracks = footage, skipped, tracks
        self._origins: list[int] = []
        """For each frame, the one whose fields it repeats."""
        origin = _EMPTY
        for frame in range(len(footage)):
            if "labels" not in tracks.fields(frame):
                origin = _EMPTY
            elif origin == _EMPTY or not self._is_repeat(frame):
                origin = frame
            self._origins.append(origin)
        self._repeats = Counter(origin for origin in self._origins if origin != _EMPTY)
        self._ranks = rank(tracks, footage, self._repeats, taken)
        self.ids = set(self._ranks.tolist()) - {0}
        self._occupied = {frame for frame in self._repeats if len(tracks.get("confidence", frame))}

    def _is_repeat(self, frame: int) -> bool:
        """Beside a picture, an idle frame cannot be told from an active one but by comparing them."""
        idle = [each in self.skipped for each in (frame - 1, frame)]
        get = self._tracks.get
        return any(idle) and (
            all(idle)
            or all(np.array_equal(get(f, frame - 1), get(f, frame)) for f in ("labels", "confidence"))
        )

    def kinds(self) -> dict[int, str]:
        """By id, if the method tells them."""
        frames = (frame for frame in sorted(self._occupied) if "kinds" in self._tracks.fields(frame))
        rows = (row for frame in frames for row in self._tracks.get("kinds", frame).astype(int))
        return {int(self._ranks[id_]): KINDS[kind] for id_, kind in rows if id_ < len(self._ranks)}

    def has_objects(self, frame: int) -> bool:
        return self._origins[frame] in self._occupied

    def working(self, frame: int) -> tuple[np.ndarray, dict[int, float]]:
        """The labels at the size that the method gave them, and the confidence of each id."""
        if not self.has_objects(frame):
            return np.zeros((1, 1), np.uint8), {}
        labels, confidence = read_tracks(self._tracks, self.footage, frame)
        ranked = {int(self._ranks[id_]): value for id_, value in confidence.items() if id_ < len(self._ranks)}
        return self._ranks.take(labels), ranked

    def __iter__(self) -> Iterator[Mask]:
        labels = empty = np.zeros(self.footage.size, np.uint8)
        objects: list[tuple[Region, float]] = []
        for frame, origin in enumerate(self._origins):
            if not self.has_objects(frame):
                labels, objects = empty, []
            elif origin == frame:
                small, confidence = self.working(frame)
                labels = enlarge(small, self.footage.size)
                objects = [(region, confidence[region.id]) for region in regions(labels)]
            yield Mask(frame, labels, objects)
