"""A run as plain data: its clips, its stages, and the file that each job makes.

A file's name holds the fingerprint of everything that went into it, so a file that exists is up to date.
All of these paths are relative to the results folder.
"""

import json
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from pydantic import BaseModel

from uvos.io.clips import Clip
from uvos.io.datasets import Protocol
from uvos.io.fingerprints import Snapshot, digest
from uvos.models import HubModel


class Task(NamedTuple):
    """One job. ``key`` is a stage's fingerprint or, for ``publish`` and ``score``, a variant's name."""

    rule: str
    key: str
    clip: str
    part: str

    @classmethod
    def making(cls, output: str) -> Self:
        return cls(*Path(output).with_suffix("").parts[1:])

    @property
    def output(self) -> str:
        return f"cache/{'/'.join(self)}.{'json' if self.rule in ('publish', 'score') else 'h5'}"

    @property
    def strip(self) -> Path:
        """Where a ``publish`` job leaves the pictures of each stage, for the report."""
        return Path(self.output).with_suffix(".strip")

    @property
    def benchmark(self) -> str:
        return f"benchmarks/{'/'.join(self)}.tsv"


class Step(BaseModel):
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
    corrections: str = ""
    """The fingerprint of the user's."""
    error: str = ""
    """Why it cannot be read."""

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
    stability: bool
    mismatches: list[str]
    """Where weights meet other cues than they were trained on."""


class Lesson(BaseModel):
    """The training of one network."""

    output: str
    inputs: list[str]
    weights: dict[str, Path]
    start_from: Path | None


class Plan(BaseModel):
    settings: dict[str, Any]
    videos: dict[str, Video] = {}
    """By id."""
    steps: dict[str, Step] = {}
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
    lessons: dict[str, Lesson] = {}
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

    def log(self, rule: str) -> str:
        """For a job of no one clip. Snakemake deletes logs, so its name is none that a user would give."""
        return f"logs/{rule}/{Path(self.file).stem}.log"

    @property
    def frames(self) -> Step:
        return next(iter(self.steps.values()))

    def last_step(self, variant: str) -> Step:
        return self.steps[self.variants[variant].last]

    def ranges(self, video: Video, step: Step | None = None) -> list[range]:
        """Those of the clip, or of the jobs of one ``step`` on it."""
        count = -(-video.length // self.settings["cache"]["chunk"])
        count = min(count, 1) if step and step.whole_clip else count
        return [
            range(*ends) for ends in pairwise(video.length * i // max(1, count) for i in range(count + 1))
        ]

    def stage_task(self, step: Step, video: Video, frames: range) -> Task:
        return Task(step.name, step.key, video.id, f"{video.content}-{frames.start}-{frames.stop}")

    def publish_task(self, variant: str, video: Video) -> Task:
        key = digest(self.variants[variant].key, video.content + video.corrections)
        return Task("publish", variant, video.id, key)

    def score_task(self, variant: str, video: Video) -> Task:
        masks, stability = self.publish_task(variant, video).part, self.variants[variant].stability
        return Task(
            "score", variant, video.id, digest(masks, video.truth_content, self.scoring_key, stability)
        )

    def final_tasks(self) -> Iterator[Task]:
        for video in self.videos.values():
            for variant in self.variants:
                yield self.publish_task(variant, video)
                if video.truth:
                    yield self.score_task(variant, video)

    def stage_tasks(self, video: Video) -> list[Task]:
        """In an order in which they can run."""
        return [
            self.stage_task(step, video, frames)
            for step in self.steps.values()
            for frames in self.ranges(video, step)[:: -1 if step.carry == "backward" else 1]
        ]

    def frames_of(self, task: Task) -> range:
        return range(*map(int, task.part.split("-")[1:]))

    def reads(self, task: Task) -> dict[str, dict[range, str]]:
        """By stage name, the cache files that a stage's job or a ``publish`` job reads."""
        video = self.videos[task.clip]
        if task.rule == "publish":
            keys, start, stop = self.lineage(self.variants[task.key].last), 0, video.length
        else:
            step, own = self.steps[task.key], self.frames_of(task)
            keys, start, stop = step.needs, own.start - step.overlap, own.stop + step.overlap
        return {
            need.name: {
                frames: self.stage_task(need, video, frames).output
                for frames in self.ranges(video, need)
                if frames.start < stop and start < frames.stop
            }
            for need in map(self.steps.__getitem__, keys)
        }

    def carried_from(self, task: Task) -> str | None:
        """The file whose state a tracker's job goes on from."""
        step, video, own = self.steps[task.key], self.videos[task.clip], self.frames_of(task)
        for frames in self.ranges(video) if step.carry else ():
            if frames.stop == own.start if step.carry == "forward" else frames.start == own.stop:
                return self.stage_task(step, video, frames).output
        return None

    def lineage(self, key: str) -> list[str]:
        """A stage and all that it rests on."""
        wanted = {key}
        for step in reversed(self.steps.values()):
            if step.key in wanted:
                wanted.update(step.needs)
        return [each for each in self.steps if each in wanted]

    def footage_file(self, video: Video) -> str:
        return footage_file(self.frames, video)


def footage_file(frames: Step, video: Video) -> str:
    return f"cache/frames/{frames.key}/{video.id}/{video.content}.json"


def model_file(model: HubModel) -> str:
    """Stands for the model's presence in the hub's own cache."""
    return f"cache/models/{model.name}/{model.revision}.txt"


def failure_file(clip: str | None) -> str:
    """Where a job leaves its last words for the summary. None is for the jobs of no one clip."""
    return f"cache/failures/{clip or 'run'}.txt"
