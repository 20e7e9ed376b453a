"""Measuring the objects in a mask."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from uvos.io.footage import Footage
from uvos.stage import Reader


@dataclass(frozen=True)
class Region:
    """One object in one frame, in pixels from the top left."""

    id: int
    left: int
    top: int
    width: int
    height: int
    centroid: tuple[float, float]
    area: int

    @property
    def box(self) -> tuple[int, int, int, int]:
        return self.left, self.top, self.width, self.height

    def window(self, margin: int = 0) -> tuple[slice, slice]:
        return (
            slice(max(0, self.top - margin), self.top + self.height + margin),
            slice(max(0, self.left - margin), self.left + self.width + margin),
        )


def union(id_: int, parts: Sequence[Region]) -> Region:
    area = sum(part.area for part in parts)
    left, top = min(part.left for part in parts), min(part.top for part in parts)
    width = max(part.left + part.width for part in parts) - left
    height = max(part.top + part.height for part in parts) - top
    x, y = (sum(part.centroid[axis] * (part.area / area) for part in parts) for axis in (0, 1))
    return Region(id_, left, top, width, height, (x, y), area)


def regions(labels: np.ndarray) -> list[Region]:
    """In order of id. They are summed from the rows' runs: one pass over the pixels, however many objects."""
    begins = np.ones(labels.shape, bool)
    np.not_equal(labels[:, 1:], labels[:, :-1], out=begins[:, 1:])
    starts = np.flatnonzero(begins)
    lengths, ids = np.diff(starts, append=labels.size), labels.ravel()[starts]
    order = np.argsort(ids, kind="stable")
    found = []
    for runs in np.split(order, np.flatnonzero(np.diff(ids[order])) + 1):
        if ids[runs[0]]:
            (y, x), length = np.divmod(starts[runs], labels.shape[1]), lengths[runs]
            left, top, area = int(x.min()), int(y[0]), int(length.sum())
            width, height = int((x + length).max()) - left, int(y[-1]) + 1 - top
            centroid = float((x + (length - 1) / 2) @ length / area), float(y @ length / area)
            found.append(Region(int(ids[runs[0]]), left, top, width, height, centroid, area))
    return found


def read_labels(tracks: Reader, footage: Footage, frame: int) -> np.ndarray:
    """A method's, less what is ignored."""
    return footage.blank(tracks.get("labels", frame).copy(), 0)
