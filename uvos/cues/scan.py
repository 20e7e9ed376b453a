"""The ``scan`` stage: how each frame differs from the background of its view. It runs no network."""

from functools import lru_cache
from itertools import groupby

import numpy as np

from uvos.cues.background import PLANES, changes, scan_shape
from uvos.cues.settings import SCAN_BLOCK, SCAN_REACH
from uvos.cues.views import VIEW_EVERY
from uvos.io.frames import latest_stored, read_frame, read_time, resize
from uvos.stage import Job, Section

_REACH_SECONDS = 30
"""Each way. What rests for longer than about half of it joins the background."""
_FEWEST_FRAMES = 50
"""Each way, for a time-lapse."""


def _stored(job: Job, frame: int) -> int:
    """Beyond the job's stretch there is about a picture a second, which is enough for a background."""
    return frame if frame in job.stretch else latest_stored(job.inputs["frames"], frame)


def _span(job: Job, anchor: int) -> range:
    """The frames from which a background is drawn."""
    first, last = (
        _stored(job, max(0, anchor - SCAN_REACH)),
        _stored(job, min(job.length - 1, anchor + SCAN_REACH)),
    )
    seconds = read_time(job, last) - read_time(job, first)
    reach = (
        max(_FEWEST_FRAMES, round(_REACH_SECONDS * (last - first) / seconds)) if seconds > 0 else SCAN_REACH
    )
    return range(max(first, anchor - reach), min(last, anchor + reach) + 1)


def run(job: Job, settings: Section) -> None:
    @lru_cache(64)
    def picture(frame: int) -> np.ndarray:
        image = read_frame(job, _stored(job, frame))
        return resize(image, scan_shape(image.shape))

    # Blocks count from the clip's start, so that the result does not depend on where a job's range does.
    frames = range(max(job.stretch.start, job.frames.start // SCAN_BLOCK * SCAN_BLOCK), job.frames.stop)
    for _, numbers in groupby(job.progress(frames), lambda frame: frame // SCAN_BLOCK):
        block = list(numbers)
        for frame, change in zip(block, changes(picture, block, _span(job, block[0])), strict=True):
            if frame in job.frames:
                job.out.put("change", frame, change)
                if frame % VIEW_EVERY == 0:
                    job.out.put("view_background", frame, change[PLANES.index("background")])
