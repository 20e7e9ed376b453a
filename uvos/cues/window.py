"""A sliding window over what a network makes of each frame."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from uvos.nn import devices
from uvos.stage import Job


def sliding[Result](
    job: Job, compute: Callable[[list[int]], Iterable[Result]], reach: int
) -> Iterator[tuple[int, Mapping[int, Result]]]:
    """Each of the job's frames, and by frame the results up to ``reach`` away. They hold until the next."""
    span = job.around(reach)
    stream = devices.batched(compute, span)
    window: dict[int, Result] = {}
    for frame in job.progress():
        while min(frame + reach, span[-1]) not in window:
            window.update([next(stream)])
        window.pop(frame - reach - 1, None)
        yield frame, window
