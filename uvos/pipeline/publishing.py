"""The jobs that write what users get for one clip. ``publish`` and ``score`` leave a receipt in the cache.

Ids are ranked over the whole clip, so a long one is measured span by span, and only then drawn.
"""

import time
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import numpy as np

from uvos.cues.views import VIEW_EVERY
from uvos.errors import UserError
from uvos.io.atomic import write_text
from uvos.io.cache import writing
from uvos.io.datasets import truth_files
from uvos.outputs import drawing, measures
from uvos.outputs import publish as publisher
from uvos.outputs.camera import with_camera
from uvos.outputs.corrections import corrections_file, fingerprints
from uvos.outputs.manifest import Manifest, Part, Score, join, manifest_file, places
from uvos.outputs.measures import EMPTY, Measures
from uvos.outputs.result import Result
from uvos.outputs.settings import OutputSettings
from uvos.pipeline.computing import mending, read_footage, reader, readers
from uvos.pipeline.gathering import scored_on
from uvos.pipeline.plan import JobId, Plan
from uvos.report.strip import save_strip
from uvos.stage import Reader


def measure(plan: Plan, job: JobId, results: Path, threads: int) -> None:
    footage, span = read_footage(plan, plan.videos[job.clip], results), job.frames

    def write() -> None:
        stages = readers(plan, job, results, threads)
        sources = stages[plan.last_stage(job.key).name], stages["frames"], footage, span
        with writing(results / job.output) as out:
            for field, values in with_camera(measures.measure(*sources), *sources)._asdict().items():
                out.put(field, span.start, values)

    mending(plan, results, threads, write)


def draw(plan: Plan, job: JobId, results: Path, threads: int) -> None:
    video, settings = plan.videos[job.clip], OutputSettings(**plan.settings["outputs"])
    footage = read_footage(plan, video, results)
    _check_corrections(plan, job, results)

    def write() -> None:
        stages, measured = readers(plan, job, results, threads), _measures(plan, job, results, threads)
        assert measured
        result = Result(stages[plan.last_stage(job.key).name], footage, measured)
        clip = publisher.as_only_part(
            results, job.key, video.name, video.source, result, stages["frames"], settings, threads
        )
        with writing(results / job.output) as out, clip.source:
            drawing.draw(out, clip, job.frames, settings.overlays)

    mending(plan, results, threads, write)


def publish(plan: Plan, job: JobId, results: Path, threads: int) -> None:
    video, receipt = plan.videos[job.clip], results / job.output
    if video.error:
        raise UserError(video.error)
    footage, settings = read_footage(plan, video, results), OutputSettings(**plan.settings["outputs"])
    draws = plan.span_jobs("draw", job.key, video)
    spans = [each.frames for each in draws]
    jobs = [*plan.stage_jobs(video, job.key), *plan.span_jobs("measure", job.key, video), *draws, job]
    part = Part(
        key=job.part, footage=footage, benchmarks=[each.benchmark for each in jobs], strip=str(job.strip)
    )

    def write() -> Manifest:
        stages, measured = readers(plan, job, results, threads), _measures(plan, job, results, threads)
        shown = _telling_span(measured, spans) if measured else range(len(footage))
        later = {name: _From(shown.start, stage) for name, stage in stages.items()}
        save_strip(results / job.strip, later, footage.names[shown.start : shown.stop])
        sources = stages[plan.last_stage(job.key).name], stages["frames"]
        drawn = drawing.Drawn(reader(plan, draws, results, threads), spans) if draws else None
        if drawn:
            _check_corrections(plan, job, results)
        return publisher.publish(
            results, job.key, video.name, video.source, part, *sources, settings, threads, measured, drawn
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
    is_part = plan.settings["frames"]["end"] is not None or footage.positions[-1] >= len(footage)
    with video.truth.steady(partial(truth_files, video.truth.path)):
        masks = results / places(job.key, video.name)["png"]
        figures = score_sequence(
            masks, video.truth.path, plan.protocol, video.listed_as, stability, positions, is_part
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


def _measures(plan: Plan, job: JobId, results: Path, threads: int) -> Measures | None:
    """Of the whole clip, if it was measured by span."""
    jobs = plan.span_jobs("measure", job.key, plan.videos[job.clip])
    stored = reader(plan, jobs, results, threads)
    spans = [Measures(*(stored.get(field, each.frames.start) for field in Measures._fields)) for each in jobs]
    return Measures.join(spans) if spans else None


def _check_corrections(plan: Plan, job: JobId, results: Path) -> None:
    """All of a clip's spans must be drawn with those that their files' names vouch for."""
    video = plan.videos[job.clip]
    if fingerprints(results, video.name, plan.variants) != video.corrections:
        file = results / corrections_file(video.name)
        raise UserError(f"{file}: changed during the run; run the same command again")


def _telling_span(measured: Measures, spans: list[range]) -> range:
    """For the report's strip: the last that has objects, since the caches of earlier ones may be dropped."""
    occupied = np.flatnonzero(measured.origins != EMPTY)
    span = next(each for each in spans if (int(occupied[-1]) if len(occupied) else 0) in each)
    views = np.flatnonzero(measured.pictured[: span.start + 1 : VIEW_EVERY])
    return range(VIEW_EVERY * int(views[-1]), span.stop)


@dataclass
class _From:
    """A stage, as if the clip began at ``start``."""

    start: int
    stage: Reader

    def get(self, field: str, frame: int) -> np.ndarray:
        return self.stage.get(field, self.start + frame)

    def fields(self, frame: int) -> list[str]:
        return self.stage.fields(self.start + frame)
