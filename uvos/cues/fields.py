"""Flow fields: how they are stored, read and chained.

A field is (h, w, 2) float32, x then y, in cells of its own grid, which has half the working resolution.
"""

from collections.abc import Iterable, Iterator
from itertools import accumulate, islice
from typing import TYPE_CHECKING

import cv2
import numpy as np

from uvos.cues.settings import LONGEST_STRIDE
from uvos.io.frames import resize
from uvos.stage import Job

if TYPE_CHECKING:
    from torch import Tensor

_STEP = 1 / 32
_VISIBLE = 0.5
"""Cells of motion that stand clear of the errors of flow."""


def flow_shape(image_shape: tuple[int, ...]) -> tuple[int, int]:
    return (image_shape[0] + 1) // 2, (image_shape[1] + 1) // 2


def pack_flow(flow: np.ndarray) -> np.ndarray:
    """Rounded to 1/16 of a working pixel, one plane for each axis: that compresses threefold."""
    return np.rint(flow.transpose(2, 0, 1) / _STEP).clip(-32767, 32767).astype(np.int16, order="C")


def unpack_flow(packed: np.ndarray) -> np.ndarray:
    return cv2.merge(list(packed * np.float32(_STEP)))


def read_flow(job: Job, frame: int, step: int) -> np.ndarray:
    """From ``frame`` to ``frame + step``, where ``step`` is 1 or -1. Zero across a cut or the clip's end."""
    return unpack_flow(job.inputs["flow"].get("forward" if step > 0 else "backward", frame))


def continues(job: Job, frame: int, step: int) -> bool:
    """Whether ``frame + step`` exists and belongs to the same shot as ``frame``."""
    return bool(job.inputs["flow"].get("continues", frame)[int(step > 0)])


def shot_neighbours(job: Job, frame: int, step: int, count: int) -> range:
    """Up to ``count`` frames after (or before) ``frame`` in its shot, nearest first."""
    last = frame
    while abs(last - frame) < count and continues(job, last, step):
        last += step
    return range(frame + step, last + step, step)


def pixel_grid(shape: tuple[int, ...]) -> np.ndarray:
    """(h, w, 2) float32: each cell's own x and y."""
    grid = np.empty((*shape[:2], 2), np.float32)
    grid[..., 0] = np.arange(shape[1])
    grid[..., 1] = np.arange(shape[0])[:, None]
    return grid


def resize_flow(flow: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The same motion on another grid, in that grid's cells."""
    return resize(flow, shape) * np.array([shape[1] / flow.shape[1], shape[0] / flow.shape[0]], np.float32)


def pull(values: np.ndarray, flow: np.ndarray, nearest: bool = False) -> np.ndarray:
    """Bring ``values`` from the frame that ``flow`` points into onto the frame that it starts from."""
    interpolation = cv2.INTER_NEAREST if nearest else cv2.INTER_LINEAR
    return cv2.remap(
        values, pixel_grid(flow.shape) + flow, None, interpolation, borderMode=cv2.BORDER_REPLICATE
    )


def chain(steps: Iterable[np.ndarray]) -> list[np.ndarray]:
    """Flows t to t+1, t+1 to t+2 ... become t to t+1, t to t+2 ..., all on the grid of t."""
    return list(accumulate(steps, lambda total, step: total + pull(step, total)))


def strides(job: Job, frame: int, step: int) -> Iterator[tuple[int, np.ndarray]]:
    """Each frame reached from ``frame`` on through its shot, and the flow to it from the one reached before.

    A step in which next to nothing moves joins the next.
    """
    start, joined = frame, list[np.ndarray]()
    while continues(job, frame, step):
        total = chain([*joined, read_flow(job, frame, step)])[-1]
        frame, joined = frame + step, [total]
        if abs(frame - start) == LONGEST_STRIDE or (np.abs(total[::2, ::2]) > _VISIBLE).mean() > 0.001:
            yield frame, total
            start, joined = frame, []
    if joined:
        yield frame, total


def flows_around(job: Job, frame: int, reach: int) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """The flows from ``frame`` to each of the ``reach`` frames before it, and to those after it.

    Duplicated frames and slow motion count for less, so it reads up to ``reach * LONGEST_STRIDE`` each way.
    """
    before, after = (chain(flow for _, flow in islice(strides(job, frame, step), reach)) for step in (-1, 1))
    return filled_up(before if before or after else [read_flow(job, frame, -1)], after, reach)


def filled_up[Flow: (np.ndarray, Tensor)](
    before: list[Flow], after: list[Flow], reach: int
) -> tuple[list[Flow], list[Flow]]:
    """Near a shot's end the farthest flow is repeated; at its very end, the other side's is reversed."""
    before, after = before or [-flow for flow in after], after or [-flow for flow in before]
    return before + before[-1:] * (reach - len(before)), after + after[-1:] * (reach - len(after))
