"""The HDF5 cache: one file per job, one dataset per frame and field, and a checksum over every byte read.

Large arrays are packed with Zstandard, which is three to eight times as fast as HDF5's own filters. They are
stored as its registered filter would store them, so ``h5py`` reads them once ``hdf5plugin`` is imported.
"""

import io
import json
from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Buffer, Callable, Iterator, Mapping
from compression import zstd
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property, lru_cache
from pathlib import Path
from threading import Lock

import h5py
import numpy as np

from uvos.errors import UserError
from uvos.io import handover
from uvos.io.atomic import atomic

FORMAT = 3
"""Stamped on every file. It is also part of every cache key, so raising it rebuilds all caches."""
_LAYOUT = "v110"
"""The oldest version of HDF5's format in which all of a file's own structure has checksums."""
_SMALL_BYTES = 4096
_ZSTD_FILTER = 32015
_PACKING: dict[int, int] = {
    zstd.CompressionParameter.compression_level: 1,
    zstd.CompressionParameter.checksum_flag: 1,
}
_MOST_UNWRITTEN = 16
"""Arrays by which a stage may be ahead of the disk."""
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
    """Packs and writes in ``thread``, while the stage goes on."""

    def __init__(self, path: Path, file: h5py.File, stream: _Stream, thread: Executor) -> None:
        self._path, self._file, self._stream, self._thread = path, file, stream, thread
        self._unwritten = deque[Future[None]]()

    def put(self, field: str, frame: int, value: np.ndarray) -> None:
        handover.keep((self._path, field, frame), self._submit(f"{frame}/{field}", value))

    def put_state(self, state: Mapping[str, np.ndarray]) -> None:
        """What a tracker hands to the next range."""
        self._submit("state/names", np.frombuffer(json.dumps(list(state)).encode(), np.uint8))
        for index, value in enumerate(state.values()):
            self._submit(f"state/{index}", value)

    def wait(self, unwritten: int = 0) -> None:
        """Until no more arrays than these are left to write. It raises what writing raised."""
        while len(self._unwritten) > unwritten:
            self._unwritten.popleft().result()

    def _submit(self, name: str, value: np.ndarray) -> np.ndarray:
        """Returns the copy that is written. The stage may go on to change its own."""
        self.wait(_MOST_UNWRITTEN)
        value = np.array(value, order="C")
        self._unwritten.append(self._thread.submit(self._store, name, value))
        return value

    def _store(self, name: str, value: np.ndarray) -> None:
        self._stream.check()
        if value.nbytes <= _SMALL_BYTES:  # Kept in its header, and so under the header's checksum.
            compact = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
            compact.set_layout(h5py.h5d.COMPACT)
            self._file.create_dataset(name, data=value, dcpl=compact)
            return
        dataset = self._file.create_dataset(
            name,
            value.shape,
            value.dtype,
            chunks=value.shape,
            compression=_ZSTD_FILTER,
            allow_unknown_filter=True,
        )
        dataset.id.write_direct_chunk((0,) * value.ndim, zstd.compress(value.tobytes(), options=_PACKING))


@contextmanager
def writing(path: Path) -> Iterator[CacheWriter]:
    """``path`` appears only once the block has ended without an error."""
    # Through a Python file, a full disk is a plain OSError, and HDF5 takes no lock (those fail on NFS).
    with atomic(path) as partial, _Stream(partial, "w+") as stream:
        try:
            with h5py.File(stream, "w", libver=(_LAYOUT, _LAYOUT)) as file, ThreadPoolExecutor(1) as thread:
                file.attrs["format"] = FORMAT
                yield (writer := CacheWriter(path, file, stream, thread))
                writer.wait()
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
                path = self._holding(frame)
                recent[frame] = handover.kept(
                    (path, field, frame), lambda: self._open(path).read(f"{frame}/{field}")
                )
            value = recent[frame]
            if len(recent) > _RECENT_FRAMES or len(recent) * value.nbytes > _RECENT_BYTES:
                del recent[next(iter(recent))]
        return value.copy()

    def fields(self, frame: int) -> list[str]:
        if frame in self and (self._make or self._holding(frame).exists()):
            return self._open(self._holding(frame)).names(str(frame))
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

    def _holding(self, frame: int) -> Path:
        if frame not in self:
            raise IndexError(f"frame {frame} is outside {self._ranges}: is the stage's overlap too small?")
        return self._files[self.nearest_range(frame)]


def read_state(path: Path) -> dict[str, np.ndarray]:
    file = _CacheFile(path)
    names = json.loads(file.read("state/names").tobytes())
    return {name: file.read(f"state/{index}").copy() for index, name in enumerate(names)}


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
                if dataset.chunks is None:
                    return np.asarray(dataset[()])
                _, packed = dataset.id.read_direct_chunk((0,) * dataset.ndim)
                return np.frombuffer(zstd.decompress(packed), dataset.dtype).reshape(dataset.shape)
        raise KeyError(f"{self._path} holds no {name}")

    def names(self, group: str) -> list[str]:
        with self._checked():
            return list(self._file[group]) if group in self._groups else []

    @cached_property
    def _groups(self) -> frozenset[str]:
        return frozenset(self._file)

    @contextmanager
    def _checked(self) -> Iterator[None]:
        try:
            yield
        except PermissionError:
            raise
        except (OSError, KeyError, RuntimeError, zstd.ZstdError) as error:
            raise DamagedCache(self._path) from error
