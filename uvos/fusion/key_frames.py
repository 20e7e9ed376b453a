"""Running a network on key frames only, and carrying its answers along the flow to the frames between."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import groupby
from math import ceil
from typing import NamedTuple

import cv2
import numpy as np

from uvos.cues.fields import chain, pull, read_flow, resize_flow, shot_neighbours
from uvos.io.frames import read_frame, resize
from uvos.nn import devices
from uvos.stage import Job


class Match(NamedTuple):
    """Of a frame with a key frame, on some grid."""

    flow: np.ndarray
    """(h, w, 2): from the frame to the key frame."""
    error: np.ndarray
    """(h, w): the grey levels by which the key frame, carried over, differs from the frame."""


class Matcher:
    """Matches frames with key frames on a grid of ``shape``."""

    def __init__(self, job: Job, shape: tuple[int, ...]) -> None:
        self._job, self._shape = job, shape
        self._picture = lru_cache(16)(lambda frame: resize(read_frame(job, frame), shape).astype(np.float32))

    def __call__(self, frame: int, key: int) -> Match:
        step = 1 if key > frame else -1
        steps = (read_flow(self._job, each, step) for each in range(frame, key, step))
        flow = resize_flow(chain(steps)[-1], self._shape)
        difference = cv2.absdiff(pull(self._picture(key), flow), self._picture(frame))
        return Match(flow, cv2.blur(cv2.transform(difference, np.full((1, 3), 1 / 3)), (3, 3)))


def on_key_frames[Item, Result](
    job: Job,
    interval: int,
    items: Iterable[Item],
    compute: Callable[[list[Item]], Iterable[Result]],
    carry: Callable[[int, Mapping[int, Result]], Result | None],
) -> Iterator[tuple[int, Result]]:
    """Each of the job's frames with its result, given an item for each frame of ``job.around(interval - 1)``.

    Every ``interval``-th frame of the clip is a key frame, and so are its ends. ``carry`` gets a frame and
    the results of the key frames on either side. Where it gives None, the frame halfway becomes one too.
    """
    span = job.around(interval - 1)
    first = max(span[0], job.frames[0] // interval * interval)
    last = min(span[-1], ceil(job.frames[-1] / interval) * interval)
    numbered = (pair for pair in zip(span, items, strict=True) if first <= pair[0] <= last)
    blocks = (
        dict(block)
        for _, block in groupby(numbered, lambda pair: (pair[0] > first) * ceil(pair[0] / interval))
    )
    results: dict[int, Result] = {}

    def fill(block: Mapping[int, Item], before: int, after: int) -> None:
        between, keys = range(before + 1, after), {key: results[key] for key in (before, after)}
        if len(shot_neighbours(job, before, 1, after - before)) == after - before:
            for frame in between:
                if (carried := carry(frame, keys)) is None:
                    break
                results[frame] = carried
            else:
                return
        if between:
            middle = between[len(between) // 2]
            [(_, results[middle])] = devices.batched(compute, [block[middle]])
            fill(block, before, middle)
            fill(block, middle, after)

    def in_order() -> Iterator[Result]:
        for block, result in devices.batched(
            lambda batch: compute([each[max(each)] for each in batch]), blocks
        ):
            results[max(block)] = result
            fill(block, min(results), max(block))
            yield from (results[frame] for frame in block if frame in job.frames)
            results.clear()
            results[max(block)] = result

    return zip(job.progress(), in_order(), strict=True)
