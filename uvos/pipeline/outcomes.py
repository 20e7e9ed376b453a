"""How each video in the results folder has fared, in this run or an earlier one."""

import csv
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from uvos.io.clips import Clip, natural_order
from uvos.io.datasets import truth_files
from uvos.io.fingerprints import Snapshot
from uvos.outputs.manifest import join
from uvos.pipeline.holdings import Holdings
from uvos.pipeline.ledger import Failure
from uvos.pipeline.plan import Plan, failure_file
from uvos.pipeline.plan import Video as PlannedVideo
from uvos.report.run import Cost, Video

_UNFINISHED = "the run was interrupted, or a job was killed, perhaps for want of memory or time"


def failures(plan: Plan, holdings: Holdings) -> dict[str, Failure]:
    """By name: this run's, and the earlier ones that it did not try again, while their files exist."""
    results, tried = holdings.results, {video.name for video in plan.videos.values()}
    earlier = holdings.ledger.failures.items()
    failed = {name: each for name, each in earlier if name not in tried and os.path.lexists(each.path)}
    # By their receipts, since a job may have failed and then passed on a retry.
    unfinished = {job.clip for job in plan.final_jobs() if not (results / job.output).exists()}
    for video in plan.videos.values():
        if video.error or video.id in unfinished:
            error = video.error or _last_words(results, video.id) or _last_words(results, None) or _UNFINISHED
            printable = error.encode(errors="replace").decode()
            failed[video.name] = Failure(path=video.path, error=printable, frames=video.length)
    return failed


def outcomes(
    holdings: Holdings, scored_on: str, clips: Iterable[PlannedVideo]
) -> tuple[list[Video], list[Cost]]:
    """In the order of their names; and what their jobs cost. ``scored_on`` is what the report shows.

    ``clips`` are those of this run.
    """
    failed, planned = holdings.ledger.failures, {video.name: video for video in clips}
    videos, every_cost = [], []
    for name in sorted({*holdings.sequences, *failed}, key=natural_order):
        error = failed[name].error if name in failed else ""
        if name not in holdings.sequences:
            videos.append(Video(Clip(name, failed[name].path), error=error, length=failed[name].frames))
            continue
        manifests = holdings.sequences[name]
        parts = [part for manifest in manifests.values() for part in manifest.parts]
        footage = join([part.footage for part in parts])
        footage.notes += [note for manifest in manifests.values() for note in manifest.notes]
        costs = list(_costs(holdings.results, [file for part in parts for file in part.benchmarks]))
        if name in planned:
            source, labels = planned[name].source, planned[name].truth
        else:
            scores = (each.scores[scored_on] for each in manifests.values() if scored_on in each.scores)
            source, labels = holdings.source(name), next((score.truth for score in scores), None)
        clip = Clip(name, source.path)
        video = Video(
            clip=clip,
            footage=footage,
            objects={method: each.objects for method, each in manifests.items()},
            strips={method: holdings.results / each.parts[-1].strip for method, each in manifests.items()},
            truth=_as_scored(labels) if labels and source.is_untouched(clip.files) else None,
            error=error,
            doubtful={
                method: [probability for part in each.parts for _, probability in part.doubtful]
                for method, each in manifests.items()
            },
            length=len(footage),
            seconds=sum(cost.seconds for cost in costs) + max(each.seconds for each in manifests.values()),
            former_name=holdings.latest(name).former_name,
            camera_motion=max(parts, key=lambda part: len(part.footage)).camera_motion,
        )
        videos.append(video)
        every_cost += costs
    return videos, every_cost


def _as_scored(labels: Snapshot) -> Path | None:
    return labels.path if labels.is_untouched(partial(truth_files, labels.path)) else None


def _last_words(results: Path, clip: str | None) -> str:
    file = results / failure_file(clip)
    return file.read_text("utf-8", "replace") if file.exists() else ""


def _costs(results: Path, benchmarks: list[str]) -> Iterator[Cost]:
    """A stage that several methods share counts once."""
    for file in dict.fromkeys(benchmarks):
        with suppress(FileNotFoundError, KeyError, TypeError, ValueError):  # Deleted, or damaged.
            for row in csv.DictReader((results / file).read_text().splitlines(), delimiter="\t"):
                yield Cost(Path(file).parts[1], float(row["s"]), float(row["max_rss"]))
