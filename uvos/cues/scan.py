"""The ``scan`` stage: how each frame differs from the background of its view. It runs no network."""

from functools import lru_cache
from itertools import batched

import numpy as np

from uvos.cues.background import PLANES, changes, scan_shape
from uvos.cues.settings import SCAN_BLOCK, SCAN_REACH
from uvos.cues.views import VIEW_EVERY
from uvos.io.frames import read_frame, read_time, resize
from uvos.stage import Job, Section

_REACH_SECONDS = 30
"""Each way. What rests for longer than about half of it joins the background."""
_FEWEST_FRAMES = 50
"""Each way, for a time-lapse."""


def _span(job: Job, anchor: int) -> range:
    """The frames from which a background is drawn."""
    first, last = max(0, anchor - SCAN_REACH), min(job.length - 1, anchor + SCAN_REACH)
    seconds = read_time(job, last) - read_time(job, first)
    reach = (
        max(_FEWEST_FRAMES, round(_REACH_SECONDS * (last - first) / seconds)) if seconds > 0 else SCAN_REACH
    )
    return range(max(first, anchor - reach), min(last, anchor + reach) + 1)


def run(job: Job, settings: Section) -> None:
    @lru_cache(64)
    def picture(frame: int) -> np.ndarray:
        image = read_frame(job, frame)
        return resize(image, scan_shape(image.shape))

    # Blocks count from the clip's start, so that the result does not depend on where a job's range does.
    frames = range(job.frames.start // SCAN_BLOCK * SCAN_BLOCK, job.frames.stop)
    for block in batched(job.progress(frames), SCAN_BLOCK, strict=False):
        for frame, change in zip(block, changes(picture, block, _span(job, block[0])), strict=True):
            if frame in job.frames:
                job.out.put("change", frame, change)
                if frame % VIEW_EVERY == 0:
                    job.out.put("view_background", frame, change[PLANES.index("background")])
