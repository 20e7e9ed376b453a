"""Running a network on key frames only, and carrying its answers along the flow to the frames between."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import groupby
from math import ceil
from typing import NamedTuple

import torch
from torch import Tensor

from uvos.cues.batched.flows import Flows
from uvos.cues.batched.grids import blurred, pulled, resized_flow
from uvos.cues.fields import shot_neighbours
from uvos.io.frames import read_frame, resize
from uvos.nn import devices
from uvos.stage import Job


class Match(NamedTuple):
    """Of a frame with K key frames, on some grid."""

    flows: Tensor
    """(K, 2, h, w): from the frame to each key frame."""
    errors: Tensor
    """(K, 1, h, w): the grey levels by which each key frame, carried over, differs from the frame."""


class Matcher:
    """Matches frames with key frames on a grid of ``shape``."""

    def __init__(self, job: Job, shape: tuple[int, ...]) -> None:
        def picture(frame: int) -> Tensor:
            return devices.tensor(resize(read_frame(job, frame), shape)).permute(2, 0, 1).contiguous().float()

        self._flows, self._shape, self._picture = Flows(job), shape, lru_cache(16)(picture)

    def __call__(self, frame: int, keys: Collection[int]) -> Match:
        flows = resized_flow(torch.cat([self._flows.between(frame, key) for key in keys]), self._shape)
        carried = pulled(torch.stack([self._picture(key) for key in keys]), flows)
        return Match(flows, blurred(carried.sub_(self._picture(frame)).abs_().mean(1, keepdim=True)))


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
