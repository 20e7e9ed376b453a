"""Running one stage on one range of one clip, from cache files to a cache file."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from pkgutil import resolve_name

import numpy as np

from uvos.io.cache import CacheReader, DamagedCache, read_state, writing
from uvos.io.footage import Footage, working_shape
from uvos.pipeline.plan import Plan, Task, Video
from uvos.stage import Job

_ORIGINAL_HEIGHT = 1080
"""As ``frames.resolution``. A crop of a larger frame would show SAM no more."""


def compute(plan: Plan, task: Task, results: Path, threads: int) -> None:
    step, video = plan.steps[task.key], plan.videos[task.clip]
    run, settings = resolve_name(step.run), resolve_name(step.section).model_validate(step.settings)
    # The first stage reads the footage itself.
    source = () if step.needs else (video.path, read_footage(plan, video, results), threads)

    def write() -> None:
        previous = plan.carried_from(task)
        state = read_state(results / previous) if previous else {}
        # The file's name vouches for the footage and the weights, so they are checked before it gets it.
        with writing(results / task.output) as out, ExitStack() as steady:
            originals = _originals(plan, task, results, threads) if step.originals else None
            if source or originals:
                steady.enter_context(video.source.steady(video.clip.files, may_grow=True))
            for file in step.weights.values():
                steady.enter_context(plan.weights[str(file)].steady([file].copy))
            inputs = readers(plan, task, results)
            job = Job(plan.frames_of(task), video.length, inputs, out, step.weights, state, originals)
            run(job, settings, *source)
            out.put_state(job.state)

    mending(plan, results, threads, write)


def _originals(plan: Plan, task: Task, results: Path, threads: int) -> Iterator[np.ndarray] | None:
    """Decoding them again costs less than caching them would."""
    video, resolution = plan.videos[task.clip], plan.frames.settings["resolution"]
    shape = working_shape(video.size, _ORIGINAL_HEIGHT)
    if shape <= working_shape(video.size, resolution):
        return None
    from uvos.io.decode import read_frames

    own, overlap = plan.frames_of(task), plan.steps[task.key].overlap
    frames = range(max(0, own.start - overlap), min(video.length, own.stop + overlap))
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
        if file.exists():  # Otherwise `cache.keep: false` dropped it, and a damaged one rests on it.
            print(f"uvos: note: {file.absolute()} is damaged; making it again", file=sys.stderr)
        try:  # It stays until the new one is whole, since Snakemake may be about to hand it to another job.
            compute(plan, Task.making(str(file.relative_to(results))), results, threads)
        except Exception:  # This job may lack the GPU or the memory that the stage's own job will have.
            file.unlink(missing_ok=True)
            raise


def readers(plan: Plan, task: Task, results: Path) -> dict[str, CacheReader]:
    return {
        stage: CacheReader({frames: results / file for frames, file in files.items()})
        for stage, files in plan.reads(task).items()
    }


def read_footage(plan: Plan, video: Video, results: Path) -> Footage:
    return Footage.model_validate_json((results / plan.footage_file(video)).read_bytes())
