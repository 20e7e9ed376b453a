"""The HDF5 cache: one file per job, one dataset per frame and field, and a checksum over every byte read."""

import io
import json
import os
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Buffer, Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property, lru_cache
from pathlib import Path
from threading import Lock

import h5py
import numpy as np

from uvos.errors import UserError
from uvos.io.atomic import atomic

FORMAT = 2
"""Stamped on every file. It is also part of every cache key, so raising it rebuilds all caches."""
_LAYOUT = "v110"
"""The oldest version of HDF5's format in which all of a file's own structure has checksums."""
_SMALL_BYTES = 4096
_RECENT_FRAMES, _RECENT_BYTES = 64, 4 * 10**6


class DamagedCache(UserError):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{path.absolute()}: this cache file is damaged; the next run makes it again")
        self.path = path


class _Stream(io.FileIO):
    """Keeps a failed write from HDF5, which would go on writing as it cleans up, and can crash."""

    error: OSError | None = None

    def write(self, data: Buffer, /) -> int:
        left = whole = memoryview(data).cast("B")
        while left and not self.error:
            try:
                left = left[super().write(left) :]
            except OSError as error:
                self.error = error
        return len(whole)

    def truncate(self, size: int | None = None, /) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.error = self.error or error
            return 0

    def check(self) -> None:
        if self.error:
            raise self.error


class CacheWriter:
    def __init__(self, file: h5py.File, stream: _Stream) -> None:
        self._file, self._stream = file, stream

    def put(self, field: str, frame: int, value: np.ndarray) -> None:
        self._store(f"{frame}/{field}", np.asarray(value))

    def put_state(self, state: Mapping[str, np.ndarray]) -> None:
        """What a tracker hands to the next range."""
        self._store("state/names", np.frombuffer(json.dumps(list(state)).encode(), np.uint8))
        for index, value in enumerate(state.values()):
            self._store(f"state/{index}", np.asarray(value))

    def _store(self, name: str, value: np.ndarray) -> None:
        self._stream.check()
        if value.nbytes <= _SMALL_BYTES:  # Kept in its header, and so under the header's checksum.
            compact = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
            compact.set_layout(h5py.h5d.COMPACT)
            self._file.create_dataset(name, data=value, dcpl=compact)
            return
        # Packed pictures, which are flat, do not shrink. Zeros must: see _is_wiped.
        shrinks = value.ndim > 1 or not value.any()
        # Labels (unsigned) are long runs, which zlib's lowest level unpacks five times as fast as LZF does.
        packing = {"compression": 1} if value.dtype.kind == "u" else {"compression": "lzf", "shuffle": True}
        filters = packing if shrinks else {}
        self._file.create_dataset(name, data=value, chunks=value.shape, fletcher32=True, **filters)


@contextmanager
def writing(path: Path) -> Iterator[CacheWriter]:
    """``path`` appears only once the block has ended without an error."""
    # Through a Python file, a full disk is a plain OSError, and HDF5 takes no lock (those fail on NFS).
    with atomic(path) as partial, _Stream(partial, "w+") as stream:
        try:
            with h5py.File(stream, "w", libver=(_LAYOUT, _LAYOUT)) as file:
                file.attrs["format"] = FORMAT
                yield CacheWriter(file, stream)
        finally:
            stream.check()


class CacheReader:
    """Reads across the files that hold one stage's ranges of one clip."""

    def __init__(self, files: Mapping[range, Path], make: Callable[[Path], None] | None = None) -> None:
        """``make`` writes a file that is missing when it is first read. Without it, that has no fields."""

        def opened(path: Path) -> _CacheFile:
            if make and not path.exists():
                make(path)
            return _CacheFile(path)

        self._files, self._ranges = files, sorted(files, key=lambda frames: frames.start)
        self._make, self._starts = make, [frames.start for frames in self._ranges]
        self._open = lru_cache(maxsize=4)(opened)
        self._recent: dict[str, dict[int, np.ndarray]] = defaultdict(dict)
        self._lock = Lock()

    def get(self, field: str, frame: int) -> np.ndarray:
        """Stages look at each frame's neighbours, so a field's latest frames are kept unpacked."""
        with self._lock:
            recent = self._recent[field]
            if frame not in recent:
                recent[frame] = self._holding(frame).read(f"{frame}/{field}")
            value = recent[frame]
            if len(recent) > _RECENT_FRAMES or len(recent) * value.nbytes > _RECENT_BYTES:
                del recent[next(iter(recent))]
        return value.copy()

    def fields(self, frame: int) -> list[str]:
        if frame in self and (self._make or self._files[self.nearest_range(frame)].exists()):
            return self._holding(frame).names(str(frame))
        return []

    def __contains__(self, frame: int) -> bool:
        return bool(self._ranges) and int(frame) in self.nearest_range(frame)

    def nearest_range(self, frame: int) -> range:
        """The last that starts by this frame, or else the first."""
        return self._ranges[max(0, bisect_right(self._starts, frame) - 1)]

    def frames_beside(self, frame: int) -> tuple[int, int]:
        """For a frame that it lacks, the last before and the first after it. At an end, one twice."""
        index = bisect_right(self._starts, frame)
        before, after = self._ranges[max(0, index - 1) : index], self._ranges[index : index + 1]
        beside = [*(each[-1] for each in before), *(each[0] for each in after)]
        return beside[0], beside[-1]

    def _holding(self, frame: int) -> _CacheFile:
        if frame not in self:
            raise IndexError(f"frame {frame} is outside {self._ranges}: is the stage's overlap too small?")
        return self._open(self._files[self.nearest_range(frame)])


def read_state(path: Path) -> dict[str, np.ndarray]:
    file = _CacheFile(path)
    names = json.loads(file.read("state/names").tobytes())
    return {name: file.read(f"state/{index}") for index, name in enumerate(names)}


class _CacheFile:
    """Raises ``DamagedCache`` for whatever is not as it was written."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with self._checked():
            self._file = h5py.File(path, "r", locking=False)
            if self._file.attrs["format"] != FORMAT:
                raise DamagedCache(path)

    def read(self, name: str) -> np.ndarray:
        with self._checked():
            try:
                dataset = self._file[name]
            except KeyError:  # h5py says the same of a damaged header as of a name that was never stored.
                if name in self._file:
                    raise
            else:
                if self._is_wiped(dataset):
                    raise DamagedCache(self._path)
                return np.asarray(dataset[()])
        raise KeyError(f"{self._path} holds no {name}")

    def names(self, group: str) -> list[str]:
        with self._checked():
            return list(self._file[group]) if group in self._groups else []

    @cached_property
    def _groups(self) -> frozenset[str]:
        return frozenset(self._file)

    def _is_wiped(self, dataset: h5py.Dataset) -> bool:
        """Fletcher's checksum of zeros is zero, so HDF5 passes a chunk that was zeroed with its checksum.

        Nothing else has that checksum, and no chunk is stored as zeros.
        """
        if dataset.chunks is None:
            return False
        chunk = dataset.id.get_chunk_info(0)
        return not any(os.pread(self._file.id.get_vfd_handle(), 4, chunk.byte_offset + chunk.size - 4))

    @contextmanager
    def _checked(self) -> Iterator[None]:
        try:
            yield
        except PermissionError:
            raise
        except (OSError, KeyError, RuntimeError) as error:
            raise DamagedCache(self._path) from error
