"""The ``flow`` stage: optical flow both ways between neighbouring frames, and the cuts between shots."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np

from uvos.cues import dis
from uvos.cues.camera import magnitude
from uvos.cues.fields import flow_shape, pack_flow, pull, resize_flow
from uvos.cues.settings import FlowSettings
from uvos.io.frames import read_frame, resize
from uvos.nn.choice import asked_device, may_use_cuda
from uvos.stage import Job

_THUMBNAIL_CELLS = 60 * 106
Link = tuple[np.ndarray, np.ndarray]
"""The flow from a frame to the next, and the flow back."""


class _Frame:
    def __init__(self, rgb: np.ndarray) -> None:
        scale = (_THUMBNAIL_CELLS / rgb[..., 0].size) ** 0.5
        thumbnail = resize(rgb, tuple(max(2, round(side * scale)) for side in rgb.shape[:2]))
        self.rgb, self.grey, self.thumbnail = (
            rgb,
            dis.halved_grey(rgb),
            _exposed(thumbnail.astype(np.float32)),
        )


type _Pair = tuple[_Frame, _Frame]


def _exposed(thumbnail: np.ndarray) -> np.ndarray:
    """At a standard brightness and contrast, so that a flash is no cut and a cut at night still is one."""
    return (thumbnail - thumbnail.mean()) * (55 / max(float(thumbnail.std()), 5))


def _is_cut(pair: _Pair, link: Link) -> bool:
    """Flow explains even violent motion within a shot far better than it explains two unrelated pictures."""
    before, after = (frame.thumbnail for frame in pair)
    forward, backward = (resize_flow(flow, before.shape) for flow in link)
    returns = magnitude(forward + pull(backward, forward)) < 0.25 + 0.1 * magnitude(forward)
    return bool(np.abs(before - pull(after, forward)).mean() > min(8 + 200 * returns.mean(), 45))


def has_gpu() -> bool:
    """On a CPU, OpenCV's DIS is five times as fast as PyTorch's, which then need not be imported."""
    if not may_use_cuda(asked_device()):
        return False
    from uvos.nn import devices

    return devices.device().type == "cuda"


def _dis_links(job: Job, pairs: Iterable[_Pair]) -> Iterator[tuple[_Pair, Link]]:
    if not has_gpu():
        search = dis.dense_inverse_search
        return (((a, b), (search(a.grey, b.grey), search(b.grey, a.grey))) for a, b in pairs)
    from uvos.cues.batched.dis import both_ways
    from uvos.nn import devices

    return devices.batched(lambda batch: both_ways([(a.grey, b.grey) for a, b in batch]), pairs)


def _flownet2_links(job: Job, pairs: Iterable[_Pair]) -> Iterator[tuple[_Pair, Link]]:
    from uvos.cues.flownet2 import estimator
    from uvos.nn import devices

    estimate = estimator(job.weights["flownet2"])

    def both_ways(batch: list[_Pair]) -> Iterator[Link]:
        pictures = [(a.rgb, b.rgb) for a, b in batch]
        return zip(estimate(pictures), estimate([pair[::-1] for pair in pictures]), strict=True)

    return devices.batched(both_ways, pairs)


MODELS = {"dis": _dis_links, "flownet2": _flownet2_links}


def run(job: Job, settings: FlowSettings) -> None:
    span = job.around(1)
    links = MODELS[settings.model](job, pairwise(_Frame(read_frame(job, frame)) for frame in span))

    def link_after(frame: int) -> Link | None:
        if frame not in span[:-1]:
            return None
        pair, link = next(links)
        return None if _is_cut(pair, link) else link

    still = np.zeros((*flow_shape(read_frame(job, job.frames.start).shape), 2), np.float32)
    before = link_after(job.frames.start - 1)
    for frame in job.progress():
        after = link_after(frame)
        job.out.put("backward", frame, pack_flow(still if before is None else before[1]))
        job.out.put("forward", frame, pack_flow(still if after is None else after[0]))
        job.out.put("continues", frame, np.array([before is not None, after is not None]))
        before = after
