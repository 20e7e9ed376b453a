"""A set of detections that are taken for one object, and what its two ends look like."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from uvos.tracking.detections import MEASURES

ROWS = np.dtype([("frame", np.int32), ("label", np.int32), *MEASURES.descr])
_END_FRAMES = 12
"""How many at either end are searched for a view of the whole object."""
_WHOLE = 0.7
"""The share of the largest area there that shows the whole object."""
_VELOCITY_FRAMES = 5


class End(NamedTuple):
    """The last frame at one end of a track that shows the whole object. As arrays, one row for each track."""

    frame: np.ndarray
    centre: np.ndarray
    low: np.ndarray
    high: np.ndarray
    area: np.ndarray
    unclipped_area: np.ndarray
    """Anything that enters or leaves is a sliver at first, however large."""
    velocity: np.ndarray
    moves: np.ndarray
    alone: np.ndarray
    """Whether the track has only this frame, so that its velocity is just the flow's guess."""


@dataclass(frozen=True, eq=False)
class Track:
    rows: np.ndarray
    """``ROWS``, in order of frame."""
    appearance: np.ndarray
    """The sum of its detections', weighted by area."""

    @classmethod
    def joined(cls, tracks: Iterable[Track]) -> Self:
        parts = list(tracks)
        rows = np.concatenate([part.rows for part in parts])
        return cls(rows[rows["frame"].argsort(kind="stable")], np.sum([part.appearance for part in parts], 0))

    @property
    def frames(self) -> range:
        return range(self.rows["frame"][0], self.rows["frame"][-1] + 1)

    @cached_property
    def path(self) -> np.ndarray:
        """``ROWS`` with one for each frame: the detections there taken together."""
        rows = self.rows
        _, starts = np.unique(rows["frame"], return_index=True)
        if len(starts) == len(rows):
            return rows
        path = rows[np.lexsort((-rows["area"], rows["frame"]))[starts]]  # The largest gives its shape.
        for name, combine in {
            "area": np.add,
            "low": np.minimum,
            "high": np.maximum,
            "logit": np.maximum,
            "clipped": np.maximum,
        }.items():
            path[name] = combine.reduceat(rows[name], starts)
        areas, totals = rows["area"][:, None], path["area"][:, None]
        for name in ("centre", "velocity"):
            weighted = rows[name] * areas
            path[name] = np.add.reduceat(weighted, starts) / totals
        return path

    @cached_property
    def head(self) -> End:
        return _end(self.path)

    @cached_property
    def tail(self) -> End:
        return _end(self.path[::-1])


def _end(inwards: np.ndarray) -> End:
    areas = inwards["area"][:_END_FRAMES]
    whole = inwards[np.argmax(areas >= _WHOLE * areas.max()) :][:_VELOCITY_FRAMES]
    near, far = whole[0], whole[-1]
    velocity = (far["centre"] - near["centre"]) / (far["frame"] - near["frame"]) if len(whole) > 1 else None
    return End(
        near["frame"],
        near["centre"],
        near["low"],
        near["high"],
        near["area"],
        inwards["area"][: 1 + np.count_nonzero(inwards["clipped"].cumprod())].max(initial=near["area"]),
        near["velocity"] if velocity is None else velocity,
        near["logit"] >= 0,
        np.array(len(inwards) == 1),
    )
