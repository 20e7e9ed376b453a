"""One bar for a whole run. Jobs append to a journal, which the process that started them reads back."""

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from math import inf
from typing import TextIO

from tqdm import tqdm

from uvos.pipeline.plan import JobId, Plan, Video

_JOURNAL = "cache/progress.txt"
_REFRESH_SECONDS = 1
_NETWORK_COST, _CHEAP_COST = 4, 0.02
"""Of a frame, where that of an ordinary stage is 1. Cheap jobs are those over a whole clip or a long span."""
_FORMAT = "{percentage:3.0f}%|{bar}| {n:,}/{total:,} frames [{elapsed}{postfix}]"


def reporter(plan: Plan, job: JobId) -> Callable[[float], None]:
    """Takes the share of the job that is done."""
    written = -inf

    def report(share: float) -> None:
        nonlocal written
        if share == 1 or time.monotonic() - written > _REFRESH_SECONDS:
            written = time.monotonic()
            # A full disk is reported by the job's own output.
            with suppress(OSError), (plan.results / _JOURNAL).open("a") as journal:
                journal.write(f"{job.output} {share:.3f}\n")

    return report


class Tally:
    """The work that the run had before it, and how much of that is done."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._costs: dict[JobId, float] = {}
        self._shares: dict[JobId, float] = {}
        self._work, self._done = (defaultdict[tuple[str, bool], float](float) for _ in range(2))
        """By clip, and by whether it is the search for idle frames."""
        for video in plan.videos.values():
            self._add_jobs(video)
        self.total = sum(plan.videos[clip].length for clip in {clip for clip, _ in self._work})

    def record(self, job: JobId, share: float) -> None:
        if job.rule == "stretches":
            self._add_jobs(self._plan.videos[job.clip])
        if job in self._costs and share > self._shares[job]:
            self._done[_phase(job)] += self._costs[job] * (share - self._shares[job])
            self._shares[job] = share

    def frames(self) -> int:
        """The search for idle frames counts as half of a clip, since what follows it is not yet known."""
        phases = Counter(clip for clip, _ in self._work)
        return round(
            sum(
                self._plan.videos[clip].length * self._done[clip, search] / work / phases[clip]
                for (clip, search), work in self._work.items()
            )
        )

    def share_of_work(self) -> float:
        return sum(self._done.values()) / sum(self._work.values())

    def _add_jobs(self, video: Video) -> None:
        for job in self._plan.unfinished(self._plan.final_jobs([video])) if video.length else ():
            if job not in self._costs and job.rule != "stretches":
                self._costs[job], self._shares[job] = self._cost(job, video), 0
                self._work[_phase(job)] += self._costs[job]

    def _cost(self, job: JobId, video: Video) -> float:
        stage = self._plan.stages[job.key] if job.is_stage else None
        frames = len(job.frames) if job.has_frames else video.length
        if not stage or stage.whole_clip or job.rule == "activity":
            return frames * _CHEAP_COST
        return frames * (_NETWORK_COST if stage.gpu else 1)


def _phase(job: JobId) -> tuple[str, bool]:
    return job.clip, job.rule == "activity"


@contextmanager
def progress_bar(plan: Plan) -> Iterator[None]:
    """Shown on a terminal, once the run has taken a few seconds."""
    file, over = plan.results / _JOURNAL, threading.Event()
    bar = tqdm(
        total=1, bar_format=_FORMAT, delay=3, disable=None, leave=False, miniters=0, dynamic_ncols=True
    )

    def follow(journal: TextIO) -> None:
        tally, started = Tally(plan), time.monotonic()
        bar.total = tally.total
        while tally.total and not over.wait(_REFRESH_SECONDS):
            for line in journal:
                with suppress(ValueError, TypeError):  # On a shared disk, two jobs' lines can mix.
                    output, share = line.split()
                    tally.record(JobId.making(output), float(share))
            if done := tally.share_of_work():
                left = (time.monotonic() - started) * max(0, 1 / done - 1)
                bar.set_postfix_str(f"about {tqdm.format_interval(left)} left", refresh=False)
            bar.update(tally.frames() - bar.n)

    with bar, file.open("w+") as journal:
        thread = threading.Thread(target=follow, args=[journal], daemon=True)
        if not bar.disable:
            thread.start()
        try:
            yield
        finally:
            over.set()
            if not bar.disable:
                thread.join()
