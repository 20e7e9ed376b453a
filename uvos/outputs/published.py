"""A sequence as the user gets it: all its parts, corrected and filtered."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import starmap

import numpy as np

from uvos.io.frames import resize_labels
from uvos.outputs.parts import EarlierMask, Whole
from uvos.outputs.relabelling import Relabelling
from uvos.outputs.result import Mask
from uvos.outputs.source import Source
from uvos.outputs.table import Objects


@dataclass(frozen=True)
class Frame:
    index: int
    name: str
    time: float
    position: int
    """Among all the input's frames."""
    objects: Objects
    found: Mask | EarlierMask
    """As the method left it."""
    table: np.ndarray | None
    """From the found ids to the published, if any in this frame differ."""

    @property
    def labels(self) -> np.ndarray | None:
        """None if the user has taken the mask away."""
        labels = self.found.labels
        return labels if labels is None or self.table is None else self.table.take(labels, mode="clip")


class Published:
    def __init__(self, name: str, whole: Whole, relabelling: Relabelling | None, source: Source) -> None:
        self.name, self.whole, self.source, self._relabelling = name, whole, source, relabelling
        self.footage = whole.footage
        self.ids = set(relabelling.observations()) if relabelling else whole.ids
        self.kinds = relabelling.kinds if relabelling else whole.kinds
        self.highest = max(self.ids | whole.ids, default=0)
        """Of the ids, found or published."""

    def __iter__(self) -> Iterator[Frame]:
        return starmap(self.frame, enumerate(self.whole))

    def frame(self, index: int, found: Mask | EarlierMask) -> Frame:
        footage, objects, table = self.footage, found.objects, None
        time = footage.times[index]
        if self._relabelling and objects:
            ids = [region.id for region, _ in objects]
            if (own := self._relabelling.table(time))[ids].tolist() != ids:
                objects, table = self._relabelling.objects(objects, time), own
        return Frame(index, footage.names[index], time, footage.positions[index], objects, found, table)

    def occupied(self) -> Iterator[tuple[Frame, np.ndarray]]:
        """The frames that have objects, with their labels."""
        return ((frame, labels) for frame in self if frame.objects and (labels := frame.labels) is not None)

    def working_labels(self, frame: int) -> np.ndarray | None:
        """At the size of the working frames. None if there is nothing to draw."""
        if (labels := self.whole.sketch(frame)) is None:
            return None
        labels = resize_labels(labels.astype(np.uint16), self.source.shape)
        return (
            self._relabelling.table(self.footage.times[frame]).take(labels) if self._relabelling else labels
        )
