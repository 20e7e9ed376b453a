"""How each video in the results folder has fared, in this run or an earlier one."""

import csv
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from uvos.io.clips import Clip, natural_order
from uvos.io.datasets import truth_files
from uvos.outputs.manifest import join
from uvos.pipeline.holdings import Holdings
from uvos.pipeline.ledger import Failure
from uvos.pipeline.plan import Plan, failure_file
from uvos.report.run import Cost, Video

_UNFINISHED = "the run was interrupted, or a job was killed, perhaps for want of memory or time"


def failures(plan: Plan, holdings: Holdings) -> dict[str, Failure]:
    """By name: this run's, and the earlier ones that it did not try again, while their files exist."""
    results, tried = holdings.results, {video.name for video in plan.videos.values()}
    earlier = holdings.ledger.failures.items()
    failed = {name: each for name, each in earlier if name not in tried and os.path.lexists(each.path)}
    # By their receipts, since a job may have failed and then passed on a retry.
    unfinished = {task.clip for task in plan.final_tasks() if not (results / task.output).exists()}
    for video in plan.videos.values():
        if video.error or video.id in unfinished:
            error = video.error or _last_words(results, video.id) or _last_words(results, None) or _UNFINISHED
            printable = error.encode(errors="replace").decode()
            failed[video.name] = Failure(path=video.path, error=printable, frames=video.length)
    return failed


def outcomes(plan: Plan, holdings: Holdings, scored_on: str) -> tuple[list[Video], list[Cost]]:
    """In the order of their names; and what their jobs cost. ``scored_on`` is what the report shows."""
    failed, planned = holdings.ledger.failures, {video.name: video for video in plan.videos.values()}
    videos, every_cost = [], []
    for name in sorted({*holdings.sequences, *failed}, key=natural_order):
        failure, manifests = failed.get(name), holdings.sequences.get(name)
        if failure and not manifests:
            videos.append(Video(Clip(name, failure.path), error=failure.error, length=failure.frames))
        elif manifests:
            parts = [part for manifest in manifests.values() for part in manifest.parts]
            footage = join([part.footage for part in parts])
            source = planned[name].source if name in planned else holdings.source(name)
            clip = Clip(name, source.path)
            costs = list(_costs(holdings.results, [file for part in parts for file in part.benchmarks]))
            every_cost += costs
            scores = [each.scores[scored_on] for each in manifests.values() if scored_on in each.scores]
            labels = planned[name].truth if name in planned else None
            labels = labels or next((score.truth for score in scores), None)
            as_scored = (
                labels
                and source.is_untouched(clip.files)
                and labels.is_untouched(partial(truth_files, labels.path))
            )
            videos.append(
                Video(
                    clip=clip,
                    footage=footage,
                    objects={method: each.objects for method, each in manifests.items()},
                    strips={
                        method: holdings.results / each.parts[-1].strip for method, each in manifests.items()
                    },
                    truth=labels.path if labels and as_scored else None,
                    error=failure.error if failure else "",
                    doubtful={
                        method: [probability for part in each.parts for _, probability in part.doubtful]
                        for method, each in manifests.items()
                    },
                    length=len(footage),
                    seconds=sum(cost.seconds for cost in costs) + max(m.seconds for m in manifests.values()),
                    former_name=holdings.latest(name).former_name,
                )
            )
    return videos, every_cost


def _last_words(results: Path, clip: str | None) -> str:
    file = results / failure_file(clip)
    return file.read_text("utf-8", "replace") if file.exists() else ""


def _costs(results: Path, benchmarks: list[str]) -> Iterator[Cost]:
    """A stage that several methods share counts once."""
    for file in dict.fromkeys(benchmarks):
        with suppress(FileNotFoundError, KeyError, TypeError, ValueError):  # Deleted, or damaged.
            for row in csv.DictReader((results / file).read_text().splitlines(), delimiter="\t"):
                yield Cost(Path(file).parts[1], float(row["s"]), float(row["max_rss"]))
