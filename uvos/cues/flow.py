"""The ``flow`` stage: optical flow both ways between neighbouring frames, and the cuts between shots."""

from collections.abc import Iterator
from functools import lru_cache, partial

import numpy as np

from uvos.cues import dis
from uvos.cues.camera import magnitude
from uvos.cues.fields import flow_shape, pack_flow, pull, resize_flow
from uvos.cues.settings import FlowSettings
from uvos.io.frames import read_frame, resize
from uvos.stage import Job

_THUMBNAIL_CELLS = 60 * 106
Link = tuple[np.ndarray, np.ndarray]
"""The flow from a frame to the next, and the flow back."""


def _exposed(thumbnail: np.ndarray) -> np.ndarray:
    """At a standard brightness and contrast, so that a flash is no cut and a cut at night still is one."""
    return (thumbnail - thumbnail.mean()) * (55 / max(float(thumbnail.std()), 5))


def cut_evidence(first: np.ndarray, second: np.ndarray, link: Link) -> tuple[float, float]:
    """The share of cells that the flows bring back to their start, and the colour error after warping."""
    scale = (_THUMBNAIL_CELLS / first[..., 0].size) ** 0.5
    shape = tuple(max(2, round(side * scale)) for side in first.shape[:2])
    forward, backward = (resize_flow(flow, shape) for flow in link)
    returns = magnitude(forward + pull(backward, forward)) < 0.25 + 0.1 * magnitude(forward)
    before, after = (_exposed(resize(image, shape).astype(np.float32)) for image in (first, second))
    error = np.abs(before - pull(after, forward))
    return float(returns.mean()), float(error.mean())


def is_cut(first: np.ndarray, second: np.ndarray, link: Link) -> bool:
    """Flow explains even violent motion within a shot far better than it explains two unrelated pictures."""
    returning, error = cut_evidence(first, second, link)
    return error > min(8 + 200 * returning, 45)


def _dis_links(job: Job, firsts: range) -> Iterator[Link]:
    grey = lru_cache(2)(lambda frame: dis.halved_grey(read_frame(job, frame)))
    for frame in firsts:
        first, second = grey(frame), grey(frame + 1)
        yield dis.dense_inverse_search(first, second), dis.dense_inverse_search(second, first)


def _flownet2_links(job: Job, firsts: range) -> Iterator[Link]:
    from uvos.cues.flownet2 import estimator
    from uvos.nn import devices

    estimate = estimator(job.weights["flownet2"])

    def both_ways(frames: list[int]) -> Iterator[Link]:
        pairs = [(read_frame(job, frame), read_frame(job, frame + 1)) for frame in frames]
        return zip(estimate(pairs), estimate([pair[::-1] for pair in pairs]), strict=True)

    return (link for _, link in devices.batched(both_ways, firsts))


MODELS = {"dis": _dis_links, "flownet2": _flownet2_links}


def run(job: Job, settings: FlowSettings) -> None:
    image = lru_cache(2)(partial(read_frame, job))
    firsts = job.around(1)[:-1]
    links = MODELS[settings.model](job, firsts)

    def link_after(frame: int) -> Link | None:
        if frame not in firsts:
            return None
        link = next(links)
        return None if is_cut(image(frame), image(frame + 1), link) else link

    still = np.zeros((*flow_shape(image(job.frames.start).shape), 2), np.float32)
    before = link_after(job.frames.start - 1)
    for frame in job.progress():
        after = link_after(frame)
        job.out.put("backward", frame, pack_flow(still if before is None else before[1]))
        job.out.put("forward", frame, pack_flow(still if after is None else after[0]))
        job.out.put("continues", frame, np.array([before is not None, after is not None]))
        before = after
