"""The jobs that write what users get for one clip. Each leaves a receipt in the cache as its output."""

import time
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from uvos.errors import UserError
from uvos.io.atomic import write_text
from uvos.io.datasets import truth_files
from uvos.outputs.manifest import Manifest, Part, Score, join, manifest_file, places
from uvos.outputs.settings import OutputSettings
from uvos.pipeline.gathering import scored_on
from uvos.pipeline.plan import JobId, Plan

if TYPE_CHECKING:
    from uvos.stage import Reader


def publish(plan: Plan, job: JobId, results: Path, threads: int) -> None:
    from uvos.activity.stretches import skipping_notes
    from uvos.io.frames import damage_notes
    from uvos.outputs.publish import publish as write_outputs
    from uvos.pipeline.computing import mending, read_footage, readers
    from uvos.report.strip import save_strip

    video, receipt = plan.videos[job.clip], results / job.output
    if video.error:
        raise UserError(video.error)
    footage, settings = read_footage(plan, video, results), OutputSettings(**plan.settings["outputs"])
    jobs = [*plan.stage_jobs(video, job.key), job]

    def write() -> Manifest:
        stages = readers(plan, job, results, threads)
        tracks = stages[plan.last_stage(job.key).name]
        save_strip(results / job.strip, stages, footage.names)
        notes = [
            *footage.notes,
            *damage_notes(stages["frames"], len(footage)),
            *skipping_notes(stages["frames"], len(footage)),
        ]
        part = Part(
            key=job.part,
            footage=footage.model_copy(update={"notes": notes}),
            doubtful=_doubtful(tracks, footage.names),
            benchmarks=[each.benchmark for each in jobs],
            strip=str(job.strip),
        )
        return write_outputs(
            results, job.key, video.name, video.source, part, tracks, stages["frames"], settings, threads
        )

    manifest = mending(plan, results, threads, write)
    write_text(receipt, "{}")
    # Unlike caches, masks have one place whatever made them, so the receipts of what they replaced go.
    standing = {Path(part.strip).stem for part in manifest.parts}
    for earlier in [*receipt.parent.glob("*.json"), *receipt.parent.glob("*.strip")]:
        if earlier.stem not in standing:
            earlier.unlink()


def score(plan: Plan, job: JobId, results: Path, threads: int) -> None:
    from uvos.scoring.sequence import score_sequence

    video, stability = plan.videos[job.clip], plan.variants[job.key].stability
    assert video.truth
    manifest = Manifest.read(results, job.key, video.name)
    assert manifest
    footage = join([part.footage for part in manifest.parts])
    positions = dict(zip(footage.names, footage.positions, strict=True))
    with video.truth.steady(partial(truth_files, video.truth.path)):
        masks = results / places(job.key, video.name)["png"]
        figures = score_sequence(
            masks, video.truth.path, plan.protocol, video.listed_as, stability, positions
        )
    manifest.scores[scored_on(plan.title, plan.protocol)] = Score(
        key=job.part,
        title=plan.title,
        among=sum(bool(each.truth) for each in plan.videos.values()),
        sequence=video.listed_as,
        truth=video.truth,
        date=time.time(),
        figures=asdict(figures),
    )
    write_text(results / manifest_file(job.key, video.name), manifest.text())
    write_text(results / job.output, "{}")


def _doubtful(tracks: Reader, names: list[str]) -> list[tuple[str, float]]:
    """For each track that the method saw but did not believe, its likeliest frame and how likely."""
    best: dict[int, tuple[str, float]] = {}
    for frame, name in enumerate(names):
        if "doubtful" in tracks.fields(frame):
            for track, probability in tracks.get("doubtful", frame).tolist():
                if probability > best.get(int(track), ("", -1))[1]:
                    best[int(track)] = name, probability
    return list(best.values())
