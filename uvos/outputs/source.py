"""The footage behind a sequence's results. Frames are numbered among all that have masks."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property
from itertools import groupby, pairwise
from pathlib import Path

import numpy as np

from uvos.io.clips import Clip
from uvos.io.decode import censored, read_frames
from uvos.io.fingerprints import Snapshot
from uvos.io.footage import Footage
from uvos.io.frames import unpack_image
from uvos.outputs.manifest import pick, reopen, with_frames
from uvos.outputs.parts import Whole
from uvos.stage import Reader

_SEEK_FRAMES = 100
"""Over a longer gap, seeking is likely to be quicker than decoding through it."""


class Source(ExitStack):
    """If the footage was read at all, leaving the block checks that it is still what it was."""

    def __init__(
        self, snapshot: Snapshot, whole: Whole, cached: Reader | None, shape: tuple[int, int], threads: int
    ) -> None:
        """``cached`` has the working frames of this run's part, which are of ``shape``."""
        super().__init__()
        self.snapshot, self._whole, self._cached = snapshot, whole, cached
        self.shape, self.threads = shape, threads
        self.pictured = whole.pictured()
        """All frames but most of the idle ones."""

    @cached_property
    def path(self) -> Path:
        files = Clip("", self.snapshot.path).files
        self.enter_context(self.snapshot.steady(files, may_grow=True))
        return self.snapshot.path

    @cached_property
    def footage(self) -> Footage:
        """With all that decoding needs."""
        whole = self._whole
        return (
            whole.result.footage
            if whole.result and not whole.earlier.parts
            else reopen(self.path, whole.footage)
        )

    def originals(self, frames: Sequence[int]) -> Iterator[np.ndarray]:
        """RGB, at the input's size."""
        return self._decoded(frames, self._whole.footage.size)

    def working(self, frames: Sequence[int]) -> Iterator[np.ndarray]:
        """RGB, at the working resolution. No cache need hold those of earlier runs."""
        own = {frame: at for frame in frames if (at := self._whole.own_frame(frame)) is not None}
        cached = {frame for frame, at in own.items() if self._cached and "image" in self._cached.fields(at)}
        for is_cached, run in groupby(frames, cached.__contains__):
            if is_cached and self._cached:
                yield from (unpack_image(self._cached.get("image", own[frame])) for frame in run)
            else:
                yield from (
                    censored(rgb, self._whole.footage) for rgb in self._decoded(list(run), self.shape)
                )

    def _decoded(self, frames: Sequence[int], shape: tuple[int, int]) -> Iterator[np.ndarray]:
        if not frames:
            return
        gaps = np.diff([self.footage.positions[frame] for frame in frames]) > _SEEK_FRAMES
        for first, stop in pairwise([0, *(1 + np.flatnonzero(gaps)), len(frames)]):
            run = with_frames(self.footage, pick(self.footage, frames[first:stop]))
            yield from read_frames(self.path, run, range(len(run)), shape, self.threads)
