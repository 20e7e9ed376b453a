"""A job's stored flows on the device, as (1, 2, h, w) tensors. Each is read and copied there once."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

import numpy as np
from torch import Tensor

from uvos.cues.batched.grids import chained
from uvos.cues.fields import filled_up, read_flow, strides
from uvos.cues.settings import LONGEST_STRIDE
from uvos.nn import devices
from uvos.nn.room import GPU_FRAMES
from uvos.stage import Job


def as_tensor(flow: np.ndarray) -> Tensor:
    return devices.tensor(flow).permute(2, 0, 1)[None]


class Flows:
    """For callers that go through the frames in order. ``reach`` is that of ``around``."""

    def __init__(self, job: Job, reach: int = 1) -> None:
        def stride(frame: int, step: int) -> tuple[int, Tensor] | None:
            return next(((end, as_tensor(flow)) for end, flow in strides(job, frame, step)), None)

        self._reach, remembered = reach, lru_cache(2 * (reach * LONGEST_STRIDE + GPU_FRAMES))
        self._step = remembered(lambda frame, step: as_tensor(read_flow(job, frame, step)))
        self._stride = remembered(stride)

    def between(self, frame: int, other: int) -> Tensor:
        step = 1 if other > frame else -1
        return chained(self._step(each, step) for each in range(frame, other, step))[-1]

    def around(self, frame: int) -> tuple[list[Tensor], list[Tensor]]:
        """As ``fields.flows_around``."""
        before, after = (chained(islice(self._strides(frame, step), self._reach)) for step in (-1, 1))
        return filled_up(before if before or after else [self._step(frame, -1)], after, self._reach)

    def _strides(self, frame: int, step: int) -> Iterator[Tensor]:
        while stride := self._stride(frame, step):
            frame, flow = stride
            yield flow
