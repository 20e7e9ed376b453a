"""Reading the stages of a clip whose idle frames were skipped, as if they covered all of it."""

from functools import lru_cache

import numpy as np

from uvos.io.cache import CacheReader


class WithIdlePictures:
    """The ``frames`` stage, and elsewhere the picture a second that the ``activity`` stage kept."""

    def __init__(self, active: CacheReader, idle: CacheReader) -> None:
        self._active, self._idle = active, idle

    def get(self, field: str, frame: int) -> np.ndarray:
        return self._holding(frame).get(field, frame)

    def fields(self, frame: int) -> list[str]:
        return self._holding(frame).fields(frame)

    def _holding(self, frame: int) -> CacheReader:
        return self._active if frame in self._active else self._idle


class WithRestingObjects:
    """A method's last stage. Nothing moves in an idle frame, so it has the objects of the last active one.

    That leaves out any whose place is empty when the next stretch begins. Before the first stretch it has
    the objects of that. With no objects, it has no fields.
    """

    def __init__(self, active: CacheReader) -> None:
        self._active, self._held = active, lru_cache(2)(self._resting)

    def get(self, field: str, frame: int) -> np.ndarray:
        if frame in self._active:
            return self._active.get(field, frame)
        return self._held(*self._active.frames_beside(frame))[field].copy()

    def fields(self, frame: int) -> list[str]:
        if frame in self._active:
            return self._active.fields(frame)
        return list(self._held(*self._active.frames_beside(frame)))

    def _resting(self, before: int, after: int) -> dict[str, np.ndarray]:
        labels = self._active.get("labels", before)
        ids = np.unique(labels[(labels > 0) & (self._active.get("labels", after) > 0)])
        tables = {"confidence", "kinds"}.intersection(self._active.fields(before))
        rows = {field: self._active.get(field, before) for field in tables}
        held = {field: table[np.isin(table[:, 0], ids)] for field, table in rows.items()}
        return held | {"labels": labels * np.isin(labels, ids)} if len(ids) else {}
