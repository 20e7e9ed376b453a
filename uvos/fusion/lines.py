"""The ``lines`` stage: adds the ropes, poles and other thin parts that run out from each frame's objects.

They are too fine for SAM and for flow. What gives them away is that they move with the object, and not with
what lies behind them.
"""

from itertools import islice

import cv2
import numpy as np

from uvos import weights
from uvos.cues.camera import residual
from uvos.cues.fields import pull, resize_flow, strides
from uvos.cues.regions import spread
from uvos.cues.window import sliding
from uvos.fusion.line_assignment import Lines, attached, lasting
from uvos.fusion.line_network import MULTIPLE, Inputs, LineNetwork, bearings, prepare
from uvos.fusion.stages import LINES_REACH
from uvos.io.frames import read_frame, resize_labels
from uvos.nn import devices
from uvos.stage import Job, Section


def _views(grey: np.ndarray, flow: np.ndarray, labels: np.ndarray) -> list[np.ndarray]:
    """The frame that ``flow`` points into, as the camera, the flow and the objects bring it over."""
    own, cells = residual(flow), resize_labels(labels, flow.shape)
    ids, nearest = np.unique(spread(cells, np.inf), return_inverse=True)
    travel = np.array([np.median(own[cells == id], 0) for id in ids])[nearest]
    return [pull(grey, resize_flow(each, grey.shape)) for each in (flow - own, flow, flow - own + travel)]


def _padded(values: np.ndarray) -> np.ndarray:
    below, beside = (-side % MULTIPLE for side in values.shape[:2])
    return cv2.copyMakeBorder(values, 0, below, 0, beside, cv2.BORDER_REPLICATE)


def _inputs(job: Job, frame: int, labels: np.ndarray) -> Inputs | None:
    """None without an object or a neighbour. At either end of a shot, the one neighbour stands for both."""
    neighbours = [each for step in (-1, 1) for each in islice(strides(job, frame, step), 1)]
    if not neighbours or not labels.any():
        return None
    views = [
        _padded(view)
        for other, flow in (neighbours[0], neighbours[-1])
        for view in _views(read_frame(job, other, grey=True), flow, labels)
    ]
    mask = _padded(labels) > 0
    return prepare(_padded(read_frame(job, frame)), views, mask, bearings(mask))


def run(job: Job, _: Section) -> None:
    network, outlined = weights.load(LineNetwork(), job.weights["lines"]), job.inputs["outlines"]
    shape = read_frame(job, job.frames.start).shape

    def trace(frame: int) -> Lines:
        labels = resize_labels(outlined.get("labels", frame), shape)
        if not (inputs := _inputs(job, frame, labels)):
            return Lines(np.zeros_like(labels), {})
        with devices.inference():
            logits = network(*(devices.tensor(part[None]) for part in inputs))
        return attached(labels, devices.array(logits[0, : labels.shape[0], : labels.shape[1]]))

    for frame, window in sliding(job, lambda frames: map(trace, frames), LINES_REACH):
        labels = outlined.get("labels", frame)
        lines = resize_labels(lasting(window[frame], window.values()), labels.shape)
        job.out.put("labels", frame, np.where(labels > 0, labels, lines))
