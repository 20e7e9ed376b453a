"""The HDF5 cache: one file per job, one dataset per frame and field."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from threading import Lock

import h5py
import numpy as np

from uvos.errors import UserError
from uvos.io.atomic import atomic

FORMAT = 1
"""Stamped on every file. It is also part of every cache key, so raising it rebuilds all caches."""
_RECENT_FRAMES, _RECENT_BYTES = 64, 4 * 10**6


class CacheWriter:
    def __init__(self, file: h5py.File) -> None:
        self._file = file

    def put(self, field: str, frame: int, value: np.ndarray) -> None:
        self._store(f"{frame}/{field}", np.asarray(value))

    def put_state(self, state: Mapping[str, np.ndarray]) -> None:
        """What a tracker hands to the next range."""
        self._file.attrs["state"] = np.array(list(state), h5py.string_dtype())
        for index, value in enumerate(state.values()):
            self._store(f"state/{index}", np.asarray(value))

    def _store(self, name: str, value: np.ndarray) -> None:
        # Packed pictures (flat) and quantised features (int8) do not shrink, and small arrays grow.
        shrinks = value.ndim > 1 and value.dtype != np.int8 and value.nbytes > 4096
        # Labels (unsigned) are long runs, which zlib's lowest level unpacks five times as fast as LZF does.
        packing = {"compression": 1} if value.dtype.kind == "u" else {"compression": "lzf", "shuffle": True}
        filters = {"chunks": value.shape, **packing} if shrinks else {}
        self._file.create_dataset(name, data=value, **filters)


@contextmanager
def writing(path: Path) -> Iterator[CacheWriter]:
    """``path`` appears only once the block has ended without an error."""
    # Through a Python file, a full disk is a plain OSError, and HDF5 takes no lock (those fail on NFS).
    with atomic(path) as partial, partial.open("w+b") as stream:
        try:
            with h5py.File(stream, "w") as file:
                file.attrs["format"] = FORMAT
                yield CacheWriter(file)
        except SystemError as error:  # h5py goes on writing after an OSError, which Python 3.13 then wraps.
            raise (error.__cause__ or error) from None


class CacheReader:
    """Reads across the files that hold one stage's ranges of one clip."""

    def __init__(self, files: Mapping[range, Path]) -> None:
        self._files = files
        self._open = lru_cache(maxsize=4)(_open)
        self._recent: dict[str, dict[int, np.ndarray]] = defaultdict(dict)
        self._lock = Lock()

    def get(self, field: str, frame: int) -> np.ndarray:
        """Stages look at each frame's neighbours, so a field's latest frames are kept unpacked."""
        with self._lock:
            recent = self._recent[field]
            if frame not in recent:
                recent[frame] = np.asarray(self._holding(frame)[f"{frame}/{field}"][()])
            value = recent[frame]
            if len(recent) > _RECENT_FRAMES or len(recent) * value.nbytes > _RECENT_BYTES:
                del recent[next(iter(recent))]
        return value.copy()

    def fields(self, frame: int) -> list[str]:
        return list(self._holding(frame).get(str(frame), ()))

    def _holding(self, frame: int) -> h5py.File:
        for frames, path in self._files.items():
            if int(frame) in frames:
                return self._open(path)
        raise IndexError(f"frame {frame} is outside {list(self._files)}: is the stage's overlap too small?")


def read_state(path: Path) -> dict[str, np.ndarray]:
    with _open(path) as file:
        return {
            name: np.asarray(file[f"state/{index}"][()]) for index, name in enumerate(file.attrs["state"])
        }


def _open(path: Path) -> h5py.File:
    try:
        file = h5py.File(path, "r", locking=False)
    except OSError as error:
        raise UserError(
            f"{path.absolute()}: this cache file is unreadable; delete it and run again"
        ) from error
    if file.attrs.get("format") != FORMAT:
        raise UserError(f"{path.absolute()}: this cache file is of another format; delete it and run again")
    return file
