"""A method's tracks as the user gets them: ranked ids, at the input's size."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from uvos.io.footage import Footage
from uvos.outputs.enlarge import enlarge
from uvos.outputs.objects import Region, rank, read_tracks, regions
from uvos.stage import Reader
from uvos.tracking.kinds import KINDS


@dataclass(frozen=True)
class Mask:
    frame: int
    labels: np.ndarray
    objects: list[tuple[Region, float]]
    """Each with its confidence."""


class Result:
    """Iterating streams the masks, so each output takes a pass of its own and memory stays flat."""

    def __init__(self, tracks: Reader, footage: Footage, taken: Collection[int] = ()) -> None:
        """``taken`` are the ids of objects in other parts of the clip."""
        self.footage = footage
        self._tracks = tracks
        self._ranks = rank(tracks, footage, taken)
        self.ids = set(self._ranks.tolist()) - {0}

    def kinds(self) -> dict[int, str]:
        """By id, if the method tells them."""
        if "kinds" not in self._tracks.fields(0):
            return {}
        rows = (
            row for frame in range(len(self.footage)) for row in self._tracks.get("kinds", frame).astype(int)
        )
        return {int(self._ranks[id_]): KINDS[kind] for id_, kind in rows if id_ < len(self._ranks)}

    def working(self, frame: int) -> tuple[np.ndarray, dict[int, float]]:
        """The labels at the size that the method gave them, and the confidence of each id."""
        labels, confidence = read_tracks(self._tracks, self.footage, frame)
        ranked = {int(self._ranks[id_]): value for id_, value in confidence.items() if id_ < len(self._ranks)}
        return self._ranks.take(labels), ranked

    def __iter__(self) -> Iterator[Mask]:
        for frame in range(len(self.footage)):
            labels, confidence = self.working(frame)
            labels = enlarge(labels, self.footage.size)
            yield Mask(frame, labels, [(region, confidence[region.id]) for region in regions(labels)])
