"""Going through footage a second at a time: quiet ones are idle, and a probe settles the rest."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import batched, chain, islice, repeat
from pathlib import Path

import cv2
import numpy as np

from uvos.activity.changes import Change, ChangeDetector
from uvos.activity.stretches import PROBE_REACH, State
from uvos.cues.registration import Registration
from uvos.io.decode import censored, decoded
from uvos.io.footage import Footage, working_shape
from uvos.io.frames import Decoded, write_damage, write_frame, write_time
from uvos.stage import Job, widened

OFFSETS = (-PROBE_REACH, -3, -1, 0, 1, 3, PROBE_REACH)
"""Of the frames that a probe gets, from the one that changed most."""
_THUMBNAIL_SCALE = 3 / 8
"""Of the working resolution."""
_SAMPLE_RATE, _LONGEST_STEP = 8, 4
"""Thumbnails a second, and the most frames between two. Whatever is in view for longer is seen."""
_LONGEST_SECOND = 60
"""Frames. Footage from a high-speed camera is judged as if played slowly."""
_HISTORY = 30
"""Seconds from which a probe draws its background."""
_FAMILIAR_AREA, _PATIENCE = 0.1, (3, 30)
"""Familiar change is probed once the shares of the view that it covers each second add up to this, within
these limits in seconds. So a tree is looked at often and a clock seldom."""
_CAMERA_SHIFT, _CAMERA_AREA = 0.5, 0.02
"""Within a second: pixels of a thumbnail, and the share that must change. Changing light fakes a shift."""


@dataclass(frozen=True)
class Doubt:
    pictures: Mapping[int, np.ndarray]
    """RGB at the working resolution, by ``OFFSETS``."""
    changed: np.ndarray
    """Where to look, on a thumbnail's grid."""
    history: Sequence[np.ndarray]
    """A thumbnail of each of the seconds before."""


type Probe = Callable[[Doubt], bool]
"""Whether an object moves."""


def _windows(frames: Iterable[Decoded], before: int, after: int) -> Iterator[list[Decoded]]:
    """Each frame with its neighbours at ``OFFSETS``. Where the clip ends sooner, its last is repeated."""
    reach, stream = PROBE_REACH, iter(frames)
    first = next(stream)
    window = deque[Decoded](maxlen=2 * reach + 1)

    def padded() -> Iterator[Decoded]:
        last = first
        yield from repeat(first, reach - before + 1)
        for last in stream:
            yield last
        yield from repeat(last, reach - after)

    for frame in padded():
        window.append(frame)
        if len(window) == window.maxlen:
            yield [window[reach + offset] for offset in OFFSETS]


def _camera_moved(before: np.ndarray, after: np.ndarray) -> bool:
    if (homography := Registration(before)(after, np.eye(3))) is None:
        return True
    corners = np.float32([[(0, 0), (1, 0), (0, 1), (1, 1)]]) * before.shape[1::-1]
    return bool(np.abs(cv2.perspectiveTransform(corners, homography) - corners).max() > _CAMERA_SHIFT)


class _Watcher:
    def __init__(self, first: np.ndarray, footage: Footage, probe: Probe) -> None:
        self._detector, self._footage, self._probe = ChangeDetector(first), footage, probe
        self._history, self._latest = deque[np.ndarray](maxlen=_HISTORY), first
        self._unprobed_seconds, self._unprobed_area, self._just_seen = 0, 0.0, False

    def second(self, samples: Iterable[tuple[np.ndarray, list[Decoded]]]) -> State:
        """From each sample's thumbnail and window."""
        before, changed = self._latest, np.zeros(self._latest.shape[:2], np.uint8)
        strongest: tuple[tuple[int, int], Change, list[Decoded]] | None = None
        for self._latest, window in samples:
            change = self._detector(self._latest)
            changed |= change.changed
            strength = change.novel, int(np.count_nonzero(change.changed))
            if any(strength) and (not strongest or strength > strongest[0]):
                strongest = strength, change, window
        self._unprobed_seconds += 1
        self._unprobed_area += changed.mean()
        state, cleared, just_seen = State.IDLE, False, self._just_seen
        self._just_seen = False
        if strongest:
            _, change, window = strongest
            if just_seen or (changed.mean() > _CAMERA_AREA and _camera_moved(before, self._latest)):
                state = State.ACTIVE
            elif change.novel or self._is_due():
                pictures = (censored(frame.picture(), self._footage) for frame in window)
                doubt = Doubt(dict(zip(OFFSETS, pictures, strict=True)), changed, list(self._history))
                self._just_seen = self._probe(doubt)
                cleared = not self._just_seen
                self._unprobed_seconds, self._unprobed_area = 0, 0
                state = State.ACTIVE if self._just_seen else State(bool(change.novel))
        self._detector.end_second(cleared)
        self._history.append(before)
        return state

    def _is_due(self) -> bool:
        soonest, latest = _PATIENCE
        return self._unprobed_seconds >= (soonest if self._unprobed_area >= _FAMILIAR_AREA else latest)


def watch(job: Job, path: Path, footage: Footage, resolution: int, probe: Probe, threads: int = 1) -> None:
    """At the first frame of each second, stores ``second`` (where it stops, and its state) and a picture."""
    own, span = job.frames, widened(job.frames, PROBE_REACH, range(job.length))
    interval = np.median(np.diff(footage.times[span.start : span.stop]))
    period = int(np.clip(round(1 / max(interval, 1e-6)), 1, _LONGEST_SECOND))
    step = int(np.clip(round(period / _SAMPLE_RATE), 1, _LONGEST_STEP))
    small = working_shape(footage.size, round(resolution * _THUMBNAIL_SCALE))
    frames = decoded(path, footage, span, working_shape(footage.size, resolution), threads)
    windows = _windows(frames, own.start - span.start, span.stop - own.stop)

    def thumbnail(window: list[Decoded], offset: int = 0) -> np.ndarray:
        return censored(window[OFFSETS.index(offset)].thumbnail(small), footage)

    def samples(second: Sequence[int]) -> Iterator[tuple[np.ndarray, list[Decoded]]]:
        for frame, window in zip(second, islice(windows, len(second)), strict=True):
            centre = window[OFFSETS.index(0)]
            write_damage(job.out, frame, centre.damaged)
            if frame == second[0]:
                write_frame(job.out, frame, censored(centre.picture(), footage), rough=True)
                write_time(job.out, frame, footage.times[frame])
            if (second[-1] - frame) % step == 0:
                yield thumbnail(window), window

    first = next(windows)
    windows = chain([first], windows)
    watcher = _Watcher(thumbnail(first, OFFSETS[0]), footage, probe)
    for second in batched(job.progress(), period, strict=False):
        job.out.put("second", second[0], np.array([second[-1] + 1, watcher.second(samples(second))]))
