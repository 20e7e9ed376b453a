"""Measuring the objects in a mask, and ranking them over a clip."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import count, islice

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


def read_tracks(tracks: Reader, footage: Footage, frame: int) -> tuple[np.ndarray, dict[int, float]]:
    """A method's labels, less what is ignored, and the confidence of each id."""
    labels = footage.blank(tracks.get("labels", frame).copy(), 0)
    return labels, {int(id_): value for id_, value in tracks.get("confidence", frame).tolist()}


def rank(tracks: Reader, footage: Footage, repeats: Mapping[int, int], taken: Collection[int]) -> np.ndarray:
    """A table from a method's ids to 1, 2, 3 ..., with the most confident, lasting and large object first.

    Size counts by its root, so that a brief large blunder does not outrank a small steady object.
    ``repeats`` says how many frames each of these stands for. The ids that are ``taken`` are passed over.
    """
    evidence: dict[int, float] = {}
    for frame, times in repeats.items():
        labels, confidence = read_tracks(tracks, footage, frame)
        for region in regions(labels):
            evidence[region.id] = (
                evidence.get(region.id, 0) + times * confidence[region.id] * region.area**0.5
            )
    free = list(islice((id_ for id_ in count(1) if id_ not in taken), len(evidence)))
    table = np.zeros(max(evidence, default=0) + 1, np.min_scalar_type(max(free, default=0)))
    table[sorted(evidence, key=lambda id_: -evidence[id_])] = free
    return table
