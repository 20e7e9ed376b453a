"""Keeping the cache within its limit, and the user informed if the disk is too small even so."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from uvos.pipeline.plan import JobId, Plan, Video

_DROPPABLE_BYTES, _AWAITED_BYTES, _OUTPUT_BYTES = 1_100_000, 70_000, 6000
"""For each frame at 480p: caches that can go early; those that stay until the masks are made; the outputs."""
_CHECKS = 100
"""A process sizes up the cache at its start, and whenever it may have written this fraction of the limit."""
_RECORDING_FRAMES, _RECORDING_SHARE = 18_000, 1 / 40
"""So long a clip is seldom run twice, so its large caches get only this share of the limit."""
_unchecked_bytes = float("inf")


def make_room(plan: Plan, job: JobId) -> None:
    """Before a stage's job: drop the large files that no job waits for, oldest first, down to the limit."""
    global _unchecked_bytes
    limit = _limit(plan)
    _unchecked_bytes += len(job.frames) * _DROPPABLE_BYTES
    if plan.forced or _unchecked_bytes < limit / _CHECKS or limit == float("inf"):
        return
    _unchecked_bytes = 0
    files = sorted(_stage_files(plan.results))
    excess = sum(size for _, size, _ in files) - limit
    large = {stage.name for stage in plan.stages.values() if stage.retention != "always"}
    own = {file for *_, file in files if (made := JobId.making(file)).clip == job.clip and made.rule in large}
    is_recording = plan.videos[job.clip].length >= _RECORDING_FRAMES
    own_excess = is_recording * (
        sum(size for _, size, file in files if file in own) - _RECORDING_SHARE * limit
    )

    @cache
    def awaited(clip: str) -> set[JobId]:
        unfinished = plan.unfinished(plan.final_jobs([plan.videos[clip]] if clip in plan.videos else []))
        # One may be finished by now, and Snakemake about to look for its file.
        return {*unfinished, *(each for waiting in unfinished for each in plan.waits_for(waiting))}

    for _, size, file in files:
        is_over = excess > 0 or (own_excess > 0 and file in own)
        if is_over and (made := JobId.making(file)).rule in large and made not in awaited(made.clip):
            file.unlink(missing_ok=True)
            excess, own_excess = excess - size, own_excess - size * (file in own)


def drop_if_unwanted(plan: Plan, video: Video) -> None:
    """With ``cache.keep: false``, a clip's stages go once every method's masks are written."""
    if plan.settings["cache"]["keep"] or plan.forced:
        return
    if all(plan.is_done(plan.publish_job(variant, video)) for variant in plan.variants):
        for job in (job for variant in plan.variants for job in plan.stage_jobs(video, variant)):
            (plan.results / job.output).unlink(missing_ok=True)


def warn_if_short(plan: Plan, active: int, frames: int, longest: int | None = None) -> None:
    """Of ``frames`` that are still to do, the networks see ``active``, and ``longest`` in one clip."""
    longest = active if longest is None else longest
    cached = (active if plan.settings["cache"]["keep"] else longest) * (_DROPPABLE_BYTES + _AWAITED_BYTES)
    needed = frames * _OUTPUT_BYTES + max(min(cached, _limit(plan)), longest * _AWAITED_BYTES)
    if needed > (free := shutil.disk_usage(plan.results).free):
        print(
            f"uvos: note: this may take {needed / 1e9:.1f} GB, and {plan.results} has {free / 1e9:.1f} GB "
            "free; lower cache.limit_gb, or run it in parts with frames.start and frames.end",
            file=sys.stderr,
        )


def _limit(plan: Plan) -> float:
    return 1e9 * (plan.settings["cache"]["limit_gb"] or float("inf"))


def _stage_files(results: Path) -> Iterator[tuple[float, int, Path]]:
    """The date, size and path of each."""
    for file in results.glob("cache/*/*/*/*-*-*.h5"):
        with suppress(FileNotFoundError):  # Another job is making room too.
            status = file.stat()
            yield status.st_mtime, status.st_size, file
