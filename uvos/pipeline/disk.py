"""Keeping the cache within its limit, and the user informed if the disk is too small even so."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from uvos.pipeline.plan import JobId, Plan

_DROPPABLE_BYTES, _AWAITED_BYTES, _OUTPUT_BYTES = 1_100_000, 70_000, 6000
"""For each frame at 480p: caches that can go early; those that stay until the masks are made; the outputs."""
_CHECKS = 100
"""A process sizes up the cache at its start, and whenever it may have written this fraction of the limit."""
_RECORDING_FRAMES, _RECORDING_SHARE = 18_000, 1 / 40
"""So long a clip is seldom run twice, so its large caches get only this share of the limit. With all of it,
an hour in which little moves would take ten times the room of its results."""
_unchecked_bytes = float("inf")


class _File(NamedTuple):
    date: float
    size: int
    job: JobId


def make_room(plan: Plan, job: JobId) -> None:
    """Before a stage's job: drop the large files that no job waits for, oldest first, down to the limit."""
    global _unchecked_bytes
    limit = _limit(plan)
    _unchecked_bytes += len(job.frames) * _DROPPABLE_BYTES / len(plan.stages)
    if plan.forced or _unchecked_bytes < limit / _CHECKS or limit == float("inf"):
        return
    _unchecked_bytes = 0
    files = sorted(_stage_files(plan.results))
    large = {stage.name for stage in plan.stages.values() if stage.retention != "always"}
    if plan.videos[job.clip].length >= _RECORDING_FRAMES:
        own = [file for file in files if file.job.clip == job.clip and file.job.rule in large]
        dropped = _trim(plan, own, large, _RECORDING_SHARE * limit)
        files = [file for file in files if file not in dropped]
    _trim(plan, files, large, limit)


def _trim(plan: Plan, files: list[_File], rules: set[str], room: float) -> set[_File]:
    """Drops from the front those of ``rules`` that no job waits for, until the rest fit, and returns them."""

    @cache
    def awaited(clip: str) -> set[JobId]:
        unfinished = plan.unfinished(plan.final_jobs([plan.videos[clip]] if clip in plan.videos else []))
        # One may be finished by now, and Snakemake about to look for its file.
        return {*unfinished, *(each for waiting in unfinished for each in plan.waits_for(waiting))}

    excess, dropped = sum(file.size for file in files) - room, set()
    for file in files:
        if excess > 0 and file.job.rule in rules and file.job not in awaited(file.job.clip):
            (plan.results / file.job.output).unlink(missing_ok=True)
            excess -= file.size
            dropped.add(file)
    return dropped


def drop_spent(plan: Plan, published: JobId) -> None:
    """What was drawn is in the results now. With ``cache.keep: false``, all goes after the last method."""
    if plan.forced:
        return
    video = plan.videos[published.clip]
    spent = list(plan.results.glob(f"cache/draw/{published.key}/{video.id}/*.h5"))
    finished = all(plan.is_done(plan.publish_job(variant, video)) for variant in plan.variants)
    if finished and not plan.settings["cache"]["keep"]:
        spent += [plan.results / job.output for job in plan.cached_jobs(video)]
    for file in spent:
        file.unlink(missing_ok=True)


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


def _stage_files(results: Path) -> Iterator[_File]:
    for file in results.glob("cache/*/*/*/*-*-*.h5"):
        with suppress(FileNotFoundError):  # Another job is making room too.
            status = file.stat()
            yield _File(status.st_mtime, status.st_size, JobId.making(file))
