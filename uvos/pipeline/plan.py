"""A run as plain data: its clips, its stages, and the file that each job makes.

A file's name holds the fingerprint of everything that went into it, so a file that exists is up to date.
All of these paths are relative to the results folder.
"""

import json
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from pydantic import BaseModel

from uvos.io.clips import Clip
from uvos.io.datasets import Protocol
from uvos.io.fingerprints import Snapshot, digest
from uvos.models import HubModel
from uvos.pipeline.coverage import Coverage, split
from uvos.stage import Retention, widened

_ACTIVITY_FRAMES, _MOST_ACTIVITY_JOBS = 9000, 96
"""The most in one job of an ``activity`` stage, unless that makes too many: each reads a clip's index."""
SPAN_RULES = ("measure", "draw")
"""They do most of the work of ``publish`` for a long clip, a span of frames at a time."""
_AFTER_STAGES = ("stretches", *SPAN_RULES, "publish", "score")


class JobId(NamedTuple):
    """Names one job. ``key`` is a stage's fingerprint or, from ``measure`` on, a variant's name."""

    rule: str
    key: str
    clip: str
    part: str

    @classmethod
    def making(cls, output: str | Path) -> Self:
        return cls(*Path(output).with_suffix("").parts[-4:])

    @property
    def is_stage(self) -> bool:
        return self.rule not in (*_AFTER_STAGES, "chain", "batch")

    @property
    def has_frames(self) -> bool:
        return self.is_stage or self.rule in SPAN_RULES

    @property
    def frames(self) -> range:
        return range(*map(int, self.part.split("-")[1:]))

    @property
    def output(self) -> str:
        return f"cache/{'/'.join(self)}.{'h5' if self.has_frames else 'json'}"

    @property
    def strip(self) -> Path:
        """Where a ``publish`` job leaves the pictures of each stage, for the report."""
        return Path(self.output).with_suffix(".strip")

    @property
    def lock(self) -> str:
        """Held by the chain that performs it."""
        return f"cache/chain/{'/'.join(self)}.lock"

    @property
    def benchmark(self) -> str:
        return f"benchmarks/{'/'.join(self)}.tsv"


class PlannedStage(BaseModel):
    """A ``Stage`` with its fingerprint, and with fingerprints in place of the stages that it needs."""

    key: str
    name: str
    run: str
    section: str
    """``module:class`` of its settings."""
    settings: dict[str, Any]
    needs: list[str]
    overlap: int
    carry: Literal["forward", "backward"] | None
    whole_clip: bool
    weights: dict[str, Path]
    models: list[HubModel]
    gpu: bool
    originals: bool
    retention: Retention


class Video(BaseModel):
    id: str
    """Stands for its name in the cache, in letters that mean nothing to a shell or to Snakemake."""
    name: str
    listed_as: str
    """Its name in the input, which the results folder may have given to other footage."""
    source: Snapshot
    content: str = ""
    """Stands for its frames in the cache."""
    length: int = 0
    size: tuple[int, int] = (0, 0)
    truth: Snapshot | None = None
    truth_content: str = ""
    corrections: dict[str, str] = {}
    """By variant, the fingerprint of the user's."""
    error: str = ""
    """Why it cannot be read."""
    may_skip: bool = False
    """Whether its idle frames are looked for."""

    @property
    def path(self) -> Path:
        return self.source.path

    @property
    def clip(self) -> Clip:
        return Clip(self.name, self.path)


class Rename(NamedTuple):
    """Of a sequence's results, under every method."""

    name: str
    to: str
    aside: bool
    """Whether they make way for other footage, or come back."""


class Variant(BaseModel):
    method: str
    last: str
    """The key of the stage that gives its labels."""
    key: str
    """Of the labels and of how they are written out."""
    measures_key: str
    """Of the labels and of how they are measured."""
    activity: str | None
    """The key of the stage that finds the frames that it skips."""
    stability: bool
    mismatches: list[str]
    """Where weights meet other cues than they were trained on."""


class PlannedTraining(BaseModel):
    """The training of one network."""

    output: str
    inputs: list[str]
    weights: dict[str, Path]
    start_from: Path | None


class Plan(BaseModel):
    settings: dict[str, Any]
    videos: dict[str, Video] = {}
    """By id."""
    stages: dict[str, PlannedStage] = {}
    """By key, each after those that it needs; so the first is ``frames``."""
    variants: dict[str, Variant] = {}
    models: list[HubModel] = []
    weights: dict[str, Snapshot] = {}
    """By path."""
    renames: list[Rename] = []
    title: str = ""
    """What the scores are scores on."""
    protocol: Protocol = "own"
    note: str = ""
    scoring_key: str = ""
    summary_key: str = "none"
    stretches_key: str = ""
    forced: bool = False
    """Whether jobs run again though their files exist, so that a file says nothing of what is done."""
    trainings: dict[str, PlannedTraining] = {}
    flownet2: Path | None = None
    """The checkpoint that gives the examples their flow, if DIS does not."""

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls.model_validate(json.loads(path.read_bytes()))

    @cached_property
    def text(self) -> str:
        # Not pydantic's JSON, which refuses file names that are not UTF-8.
        return json.dumps(self.model_dump(), default=str)

    @cached_property
    def file(self) -> str:
        return f"cache/plans/{digest(self.text)}.json"

    @property
    def summary(self) -> str:
        return f"cache/summary/{self.summary_key}.txt"

    @cached_property
    def results(self) -> Path:
        return Path(self.settings["results"])

    @property
    def frames(self) -> PlannedStage:
        return next(iter(self.stages.values()))

    def last_stage(self, variant: str) -> PlannedStage:
        return self.stages[self.variants[variant].last]

    def lineage(self, key: str) -> list[str]:
        """A stage and all that it rests on."""
        wanted = {key}
        for stage in reversed(self.stages.values()):
            if stage.key in wanted:
                wanted.update(stage.needs)
        return [each for each in self.stages if each in wanted]

    # The jobs of a clip

    def activity_jobs(self, key: str, video: Video) -> list[JobId]:
        """An even number, for the sake of two cores. ``cache.chunk`` must not change what they find."""
        count = min(_MOST_ACTIVITY_JOBS, 2 * round(video.length / _ACTIVITY_FRAMES / 2)) or 1
        stage = self.stages[key]
        return [_stage_job(stage, video, video.content, each) for each in split(range(video.length), count)]

    def stretches_job(self, variant: str, video: Video) -> JobId | None:
        """The checkpoint that decides which frames the variant's stages see, unless they see all."""
        key = video.may_skip and self.variants[variant].activity
        return JobId("stretches", key, video.id, digest(video.content, self.stretches_key)) if key else None

    def coverage(self, variant: str, video: Video) -> Coverage | None:
        """None until the checkpoint has run."""
        checkpoint = self.stretches_job(variant, video)
        if (video.id, checkpoint) not in self._coverages:
            if checkpoint and not self.is_done(checkpoint):
                return None
            whole, chunk = range(video.length), self.settings["cache"]["chunk"]
            found = Coverage(video.content, [whole], chunk)
            if checkpoint:
                listed = json.loads((self.results / checkpoint.output).read_bytes())
                if (stretches := [range(*ends) for ends in listed]) != [whole]:
                    found = Coverage(digest(checkpoint, listed), stretches, chunk, checkpoint.key)
            self._coverages[video.id, checkpoint] = found
        return self._coverages[video.id, checkpoint]

    def coverage_of(self, job: JobId) -> Coverage:
        """Of a stage's job, or of one that publishes."""
        video, tag = self.videos[job.clip], job.part.partition("-")[0]
        if tag == video.content:
            return Coverage(tag, [range(video.length)], self.settings["cache"]["chunk"])
        known = (self.coverage(each, video) for each in (self.variants if job.is_stage else [job.key]))
        return next(each for each in known if each and (each.tag == tag or not job.is_stage))

    def stage_jobs(self, video: Video, variant: str) -> list[JobId]:
        """All that the variant's masks rest on, as far as they are known."""
        checkpoint, coverage = self.stretches_job(variant, video), self.coverage(variant, video)
        jobs = self.activity_jobs(checkpoint.key, video) if checkpoint else []
        for key in self.lineage(self.variants[variant].last) if coverage else ():
            assert coverage
            jobs += self._jobs_over(self.stages[key], video, coverage, range(video.length))
        return jobs

    def cached_jobs(self, video: Video) -> Iterator[JobId]:
        """Those whose files would spare a later run some work."""
        for variant in self.variants:
            yield from (*self.stage_jobs(video, variant), *self.span_jobs("measure", variant, video))

    def label_jobs(self, variant: str, video: Video, span: range | None = None) -> list[JobId]:
        """Of the variant's last stage, as far as they are known: those that say what ``span`` shows."""
        if not (coverage := self.coverage(variant, video)):
            return []
        frames = coverage.reaching(span) if span else range(video.length)
        return self._jobs_over(self.last_stage(variant), video, coverage, frames)

    def span_jobs(self, rule: str, variant: str, video: Video) -> list[JobId]:
        """There are none for a clip of one span, whose ``publish`` job does it all."""
        coverage = self.coverage(variant, video)
        if not coverage or len(spans := coverage.spans(video.length)) < 2:
            return []
        measured = rule == "measure"
        made_from = self.variants[variant].measures_key if measured else self._masks_key(variant, video)
        tag = digest(made_from, coverage.tag)
        return [JobId(rule, variant, video.id, f"{tag}-{span.start}-{span.stop}") for span in spans]

    def publish_job(self, variant: str, video: Video) -> JobId:
        """Its name leaves out the corrections, which ``uvos edit`` applies without it."""
        checkpoint = self.stretches_job(variant, video)
        skipping = checkpoint.key + checkpoint.part if checkpoint else ""
        return JobId(
            "publish", variant, video.id, digest(self.variants[variant].key, video.content + skipping)
        )

    def score_job(self, variant: str, video: Video) -> JobId:
        masks, stability = self._masks_key(variant, video), self.variants[variant].stability
        return JobId(
            "score", variant, video.id, digest(masks, video.truth_content, self.scoring_key, stability)
        )

    def _masks_key(self, variant: str, video: Video) -> str:
        return self.publish_job(variant, video).part + video.corrections.get(variant, "")

    def final_jobs(self, videos: Iterable[Video] | None = None) -> Iterator[JobId]:
        for video in self.videos.values() if videos is None else videos:
            for variant in self.variants:
                yield self.publish_job(variant, video)
                if video.truth:
                    yield self.score_job(variant, video)

    # What a job reads and waits for

    def reads(self, job: JobId) -> dict[str, list[JobId]]:
        """By stage name, the jobs whose files a stage's job reads, or one that publishes."""
        video, coverage = self.videos[job.clip], self.coverage_of(job)
        stage, span = self.stages[job.key] if job.is_stage else None, range(video.length)
        keys = stage.needs if stage else self.lineage(self.variants[job.key].last)
        if stage and not stage.whole_clip:
            span = widened(job.frames, stage.overlap, coverage.stretch_at(job.frames.start))
        needs = map(self.stages.__getitem__, keys)
        return {need.name: self._jobs_over(need, video, coverage, span) for need in needs}

    def carried_from(self, job: JobId) -> JobId | None:
        """The job whose state a tracker's job goes on from."""
        if not (stage := self.stages[job.key]).carry:
            return None
        coverage, own = self.coverage_of(job), job.frames
        frame = own.start - 1 if stage.carry == "forward" else own.stop
        before = self._jobs_over(stage, self.videos[job.clip], coverage, range(frame, frame + 1))
        return before[0] if before else None

    def waits_for(self, job: JobId) -> list[JobId]:
        """The jobs that must come first. It reads others' files if they exist, or makes them on the way."""
        video = self.videos[job.clip]
        if job.rule == "score":
            return [self.publish_job(job.key, video)]
        if job.rule == "stretches":
            return self.activity_jobs(job.key, video)
        if job.rule == "measure":
            return self.label_jobs(job.key, video, job.frames)
        if job.rule == "draw":
            return [*self.label_jobs(job.key, video, job.frames), *self.span_jobs("measure", job.key, video)]
        if job.rule == "publish":
            spans = [each for rule in SPAN_RULES for each in self.span_jobs(rule, job.key, video)]
            return [
                *filter(None, [self.stretches_job(job.key, video)]),
                *self.label_jobs(job.key, video),
                *spans,
            ]
        after_link = any(self.stages[key].whole_clip for key in self.lineage(job.key)[:-1])
        read = (each for jobs in self.reads(job).values() for each in jobs)
        awaited = [
            each for each in read if not (after_link and self.stages[each.key].retention == "until_link")
        ]
        return [*awaited, *filter(None, [self.carried_from(job)])]

    def is_done(self, job: JobId) -> bool:
        return (self.results / job.output).exists()

    def unfinished(self, jobs: Iterable[JobId]) -> list[JobId]:
        """Those that are not done, and the unfinished ones that they wait for, in an order that can run."""
        waiting, found = list(jobs), set[JobId]()
        while waiting:
            if (job := waiting.pop()) not in found and not self.is_done(job):
                found.add(job)
                waiting += self.waits_for(job)
        keys = list(self.stages)

        def turn(job: JobId) -> tuple[int, int]:
            if not job.is_stage:
                return len(keys), _AFTER_STAGES.index(job.rule)
            backward = self.stages[job.key].carry == "backward"
            return keys.index(job.key), -job.frames.start if backward else job.frames.start

        return sorted(found, key=turn)

    def _jobs_over(self, stage: PlannedStage, video: Video, coverage: Coverage, span: range) -> list[JobId]:
        ranges = coverage.ranges_over(span)
        if stage.whole_clip and ranges:
            ranges = [range(video.length)]
        return [_stage_job(stage, video, coverage.tag, frames) for frames in ranges]

    @cached_property
    def _coverages(self) -> dict[tuple[str, JobId | None], Coverage]:
        return {}

    def footage_file(self, video: Video) -> str:
        return footage_file(self.frames, video)


def _stage_job(stage: PlannedStage, video: Video, tag: str, frames: range) -> JobId:
    return JobId(stage.name, stage.key, video.id, f"{tag}-{frames.start}-{frames.stop}")


def footage_file(frames: PlannedStage, video: Video) -> str:
    return f"cache/frames/{frames.key}/{video.id}/{video.content}.json"


def model_file(model: HubModel) -> str:
    """Stands for the model's presence in the hub's own cache."""
    return f"cache/models/{model.name}/{model.revision}.txt"


def failure_file(clip: str | None) -> str:
    """Where a job leaves its last words for the summary. None is for the jobs of no one clip."""
    return f"cache/failures/{clip or 'run'}.txt"
