"""Running a clip's jobs in this process. The workflow's rules and ``uvos.segment`` both come here."""

import gc
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

from uvos import machine
from uvos.activity import stretches
from uvos.io.atomic import write_text
from uvos.io.cache import CacheReader, DamagedCache, read_state, writing
from uvos.io.footage import Footage, working_shape
from uvos.io.idle import WithIdlePictures, WithRestingObjects
from uvos.io.locks import locked
from uvos.nn.room import shrinking
from uvos.pipeline import disk
from uvos.pipeline.plan import JobId, Plan, Video
from uvos.pipeline.progress import reporter
from uvos.stage import Job, Reader, widened

_ORIGINAL_HEIGHT = 1080
"""As ``frames.resolution``. A crop of a larger frame would show SAM no more."""


def prepare(plan: Plan, job: JobId, results: Path, threads: int) -> None:
    """Do whatever the job waits for and is not yet done."""
    if job.rule == "publish":
        make_labels(plan, job.key, plan.videos[job.clip], results, threads)
    for each in plan.unfinished(plan.waits_for(job)):
        perform(plan, each, results, threads)


def make_labels(plan: Plan, variant: str, video: Video, results: Path, threads: int) -> None:
    if checkpoint := plan.stretches_job(variant, video):
        for each in plan.unfinished([checkpoint]):  # It decides which the other jobs are.
            perform(plan, each, results, threads)
    for each in plan.unfinished(plan.label_jobs(variant, video)):
        perform(plan, each, results, threads)


def perform_chain(plan: Plan, ends: Sequence[JobId], results: Path, threads: int) -> None:
    """One range's jobs, with all that they wait for: stage by stage, and outwards from that range.

    A stage reads a little of the neighbouring ranges. Whichever chain comes to one first makes it.
    """
    keys, start = list(plan.stages), ends[0].frames.start
    for job in sorted(
        plan.unfinished(ends), key=lambda job: (keys.index(job.key), abs(job.frames.start - start))
    ):
        with locked(results / job.lock):
            if not plan.is_done(job):
                perform(plan, job, results, threads)


def perform(plan: Plan, job: JobId, results: Path, threads: int) -> None:
    """One job, of any of a clip's rules."""
    wall, cpu = time.perf_counter(), time.process_time()
    _make(plan, job, results, threads)
    if job.rule == "publish":
        disk.drop_spent(plan, job)
    reporter(plan, job)(1)
    _write_benchmark(results / job.benchmark, time.perf_counter() - wall, time.process_time() - cpu)


def _make(plan: Plan, job: JobId, results: Path, threads: int) -> None:
    if job.is_stage:
        _compute(plan, job, results, threads)
    elif job.rule == "stretches":
        _choose_stretches(plan, job, results, threads)
    else:
        _load(f"uvos.pipeline.publishing:{job.rule}")(plan, job, results, threads)


def _compute(plan: Plan, name: JobId, results: Path, threads: int) -> None:
    stage, video, coverage = plan.stages[name.key], plan.videos[name.clip], plan.coverage_of(name)
    run, settings = _load(stage.run), resolve_name(stage.section).model_validate(stage.settings)
    # A stage that needs no other reads the footage itself.
    source = () if stage.needs else (video.path, read_footage(plan, video, results), threads)

    def write() -> None:
        previous = plan.carried_from(name)
        state = read_state(results / previous.output) if previous else {}
        # The file's name vouches for the footage and the weights, so they are checked before it gets it.
        with writing(results / name.output) as out, ExitStack() as steady:
            originals = _originals(plan, name, results, threads) if stage.originals else None
            if source or originals:
                steady.enter_context(video.source.steady(video.clip.files, may_grow=True))
            for file in stage.weights.values():
                steady.enter_context(plan.weights[str(file)].steady([file].copy))
            inputs = readers(plan, name, results, threads)
            job = Job(
                name.frames, video.length, inputs, out, stage.weights, state, originals, coverage.stretches
            )
            job.report = reporter(plan, name)
            run(job, settings, *source)
            out.put_state(job.state)

    disk.make_room(plan, name)
    mending(plan, results, threads, lambda: shrinking(write))


def _choose_stretches(plan: Plan, job: JobId, results: Path, threads: int) -> None:
    video = plan.videos[job.clip]
    margin, times = plan.settings["activity"]["margin"], read_footage(plan, video, results).times
    found = reader(plan, plan.waits_for(job), results, threads)
    active = mending(plan, results, threads, lambda: stretches.run(found, times, margin))
    disk.warn_if_short(plan, sum(map(len, active)), video.length)
    write_text(results / job.output, str([[each.start, each.stop] for each in active]))


def _originals(plan: Plan, job: JobId, results: Path, threads: int) -> Iterator[np.ndarray] | None:
    """Decoding them again costs less than caching them would."""
    video, resolution = plan.videos[job.clip], plan.frames.settings["resolution"]
    shape = working_shape(video.size, _ORIGINAL_HEIGHT)
    if shape <= working_shape(video.size, resolution):
        return None
    from uvos.io.decode import read_frames

    stretch = plan.coverage_of(job).stretch_at(job.frames.start)
    frames = widened(job.frames, plan.stages[job.key].overlap, stretch)
    return read_frames(video.path, read_footage(plan, video, results), frames, shape, threads)


def mending[Outcome](plan: Plan, results: Path, threads: int, work: Callable[[], Outcome]) -> Outcome:
    """Do ``work``. If it meets a damaged cache file, make that again and start over."""
    mended = set()
    while True:
        try:
            return work()
        except DamagedCache as damage:
            file = damage.path
            if file in mended:  # Making it again did not help.
                file.unlink(missing_ok=True)
                raise
        mended.add(file)
        if file.exists():  # Otherwise another job dropped it, to keep to ``cache.limit_gb``.
            print(f"uvos: note: {file.absolute()} is damaged; making it again", file=sys.stderr)
        try:  # It stays until the new one is whole, since Snakemake may be about to hand it to another job.
            _make(plan, JobId.making(file), results, threads)
        except Exception:  # This job may lack the GPU or the memory that the stage's own job will have.
            file.unlink(missing_ok=True)
            raise


def readers(plan: Plan, job: JobId, results: Path, threads: int = 1) -> dict[str, Reader]:
    """By stage name. ``publish`` only shows the middle stages, so it goes without their dropped files."""
    last, found = None if job.is_stage else plan.last_stage(job.key).name, dict[str, Reader]()
    activity = plan.coverage_of(job).activity
    for stage, jobs in plan.reads(job).items():
        if last and stage not in ("frames", last):
            found[stage] = CacheReader({each.frames: results / each.output for each in jobs})
            continue
        found[stage] = active = reader(plan, jobs, results, threads)
        if activity and stage == "frames":
            idle = reader(plan, plan.activity_jobs(activity, plan.videos[job.clip]), results, threads)
            found[stage] = WithIdlePictures(active, idle)
        elif activity and stage == last and jobs:
            found[stage] = WithRestingObjects(active)
    return found


def reader(plan: Plan, jobs: Iterable[JobId], results: Path, threads: int) -> CacheReader:
    files = {job.frames: results / job.output for job in jobs}
    return CacheReader(files, lambda file: _make(plan, JobId.making(file), results, threads))


def read_footage(plan: Plan, video: Video, results: Path) -> Footage:
    return Footage.model_validate_json((results / plan.footage_file(video)).read_bytes())


@cache
def _load(name: str) -> Any:
    """Importing PyTorch makes a million objects, none of them garbage, so the collector rests meanwhile."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        return resolve_name(name)
    finally:
        if collecting:
            gc.enable()


def _write_benchmark(file: Path, seconds: float, cpu_seconds: float) -> None:
    """In Snakemake's columns. Its own benchmark could not tell apart the jobs that share a process."""
    megabytes = machine.peak_bytes() / 2**20
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(f"s\tmax_rss\tcpu_time\n{seconds:.3f}\t{megabytes:.0f}\t{cpu_seconds:.3f}\n")
