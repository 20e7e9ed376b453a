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

    Before the first stretch it has those of the first. With no objects, it has no fields.
    """

    def __init__(self, active: CacheReader) -> None:
        self._active = active
        self._held_fields = lru_cache(2)(
            lambda frame: active.fields(frame) if len(active.get("confidence", frame)) else []
        )

    def get(self, field: str, frame: int) -> np.ndarray:
        return self._active.get(field, self._nearest(frame))

    def fields(self, frame: int) -> list[str]:
        if frame in self._active:
            return self._active.fields(frame)
        return self._held_fields(self._nearest(frame))

    def _nearest(self, frame: int) -> int:
        frames = self._active.nearest_range(frame)
        return min(max(frame, frames[0]), frames[-1])
