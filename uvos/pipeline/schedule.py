"""What each job waits for and asks for. The rules pass these answers on to Snakemake."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property

from uvos.errors import UserError
from uvos.io.footage import working_shape
from uvos.pipeline import batches
from uvos.pipeline.plan import JobId, Plan, PlannedStage, Video, model_file
from uvos.settings import Settings

_MOST_THREADS = 8
_PIXELS_AT_480P = 854 * 480
_INDEX_BYTES = 1000
"""Of memory for each frame of a clip: its name, time and place in the file."""
_LONGEST_MINUTES = 720
"""Asked for at first. A partition would refuse the days that a long clip's frames add up to."""


@dataclass(frozen=True)
class Request:
    """What Snakemake was asked to do."""

    targets: frozenset[str]
    cores: int
    on_cluster: bool
    executes: bool
    """Whether jobs are to run. A dry run, a graph and a report only look at them."""
    lists_all: bool
    """Whether finished jobs belong to the graph too, as for a picture of it or ``--forceall``."""
    forced: frozenset[str]
    """The rules of ``--forcerun``."""
    by_rule: bool
    """Whether it picks jobs by their rules' names, so that each stage must be a job of its own."""
    silent: bool = False


class Schedule:
    """A file that exists is up to date, so a job's inputs are the files that it waits for and are missing.

    Snakemake would else rebuild a cache that was dropped, and then all that had been made from it.
    """

    def __init__(self, plan: Plan, settings: Settings, request: Request) -> None:
        self.plan, self.settings, self.request = plan, settings, request
        self._turns = cache(self._count_turns)
        self._shares_processes = request.executes and not (request.on_cluster or request.by_rule)

    # Inputs

    def wanted(self, files: Iterable[str]) -> list[str]:
        """Those that are missing, or that a forced job leads to."""
        return [file for file in dict.fromkeys(files) if not self._stands(file)]

    def _stands(self, file: str) -> bool:
        if self.request.lists_all or not (self.plan.results / file).exists():
            return False
        return not self.request.forced or file.split("/")[1] in self._unforced

    @cached_property
    def _unforced(self) -> set[str]:
        """The folders of the cache that no forced rule leads to."""
        stages, stale = self.plan.stages, set(self.request.forced)
        follows = {stage.name: set[str]() for stage in stages.values()}
        for stage in stages.values():
            follows[stage.name] |= {stages[need].name for need in stage.needs}
        follows |= {"stretches": {"activity"}, "publish": {*follows, "stretches"}, "score": {"publish"}}
        follows["models"] = {"download_model"}
        while more := {rule for rule, needs in follows.items() if needs & stale} - stale:
            stale |= more
        return follows.keys() - stale

    def final_inputs(self) -> list[str]:
        batched = {video.id for videos in self.batches.values() for video in videos}
        own = (job.output for job in self.plan.final_jobs() if job.clip not in batched)
        return self.wanted([*own, *(f"cache/batch/{name}.txt" for name in self.batches)])

    def inputs(self, job: JobId) -> dict[str, list[str]]:
        """By the name of the rule that makes them."""
        plan, found = self.plan, dict[str, list[str]]()
        jobs = plan.waits_for(job)
        if (self.request.lists_all or self.request.forced) and job.is_stage:
            jobs += [each for read in plan.reads(job).values() for each in read]
        gathers = not job.is_stage or plan.stages[job.key].whole_clip
        for each in jobs:
            chained = gathers and self._is_chained(each) and not plan.is_done(each)
            found.setdefault(each.rule, []).append((each._replace(rule="chain") if chained else each).output)
        if job.is_stage:
            found["models"] = self.model_inputs([plan.stages[job.key]])
        return {rule: self.wanted(files) for rule, files in found.items()}

    def chain_inputs(self, chain: JobId) -> list[str]:
        """The jobs over the whole clip that its stages rest on, and their models."""
        jobs = self.plan.unfinished([chain._replace(rule=self.plan.stages[chain.key].name)])
        linking = [job.output for job in jobs if self.plan.stages[job.key].whole_clip]
        return linking + self.model_inputs(self.stages_of(chain))

    def model_inputs(self, stages: Iterable[PlannedStage]) -> list[str]:
        return self.wanted(model_file(model) for stage in stages for model in stage.models)

    # Jobs that share a process

    @cached_property
    def batches(self) -> dict[str, list[Video]]:
        videos = self._unfinished if self._shares_processes else []
        return batches.pack(videos, self.request.cores, self.settings.cache.chunk)

    def _is_chained(self, job: JobId) -> bool:
        """Its stretch is one range. Not with several methods, whose chains would repeat what they share."""
        if not (self._shares_processes and job.is_stage and len(self.plan.variants) == 1):
            return False
        stage = self.plan.stages[job.key]
        return bool(stage.needs) and not stage.whole_clip and self._is_whole_stretch(job)

    def _is_whole_stretch(self, job: JobId) -> bool:
        return self.plan.coverage_of(job).stretch_at(job.frames.start) == job.frames

    def stages_of(self, job: JobId) -> list[PlannedStage]:
        """Those that the job may run."""
        if job.rule == "batch":
            return list(self.plan.stages.values())
        keys = self.plan.lineage(job.key) if job.rule == "chain" else [job.key] * job.is_stage
        return [self.plan.stages[key] for key in keys]

    # Resources

    def threads(self, job: JobId) -> int:
        """One thread a job is the most efficient, so a job gets more only if jobs are fewer than cores."""
        if self.request.on_cluster:
            return self.settings.cluster.threads
        abreast = len(self._unfinished)
        if job.rule == "activity":
            abreast = max(abreast, len(self.plan.activity_jobs(job.key, self.plan.videos[job.clip])))
        elif job.rule == "chain" or job.is_stage:
            stage = self.plan.stages[job.key]
            if not (stage.carry or stage.whole_clip):
                abreast = max(abreast, self.plan.coverage_of(job._replace(rule=stage.name)).range_count)
        return max(1, min(_MOST_THREADS, self.request.cores // max(1, abreast)))

    def priority(self, job: JobId) -> float:
        """Late stages first, and then early ranges: work moves through a clip, and leaves caches to drop."""
        if job.rule != "chain" and not job.is_stage:
            return len(self.plan.stages)
        place = self._places[job.clip] + job.frames.start / self.plan.videos[job.clip].length
        return list(self.plan.stages).index(job.key) - place / len(self._places)

    def needs_gpu(self, job: JobId) -> bool:
        return any(map(self._on_gpu, self.stages_of(job)))

    def megabytes(self, job: JobId) -> int:
        videos = self.batches[job.key] if job.rule == "batch" else [self.plan.videos[job.clip]]
        stages: list[PlannedStage | None] = [*self.stages_of(job)] or [None]
        asked = max(self._megabytes(stage, video) for stage in stages for video in videos)
        # A workstation kills no job for a moment's excess, so it needs no margin.
        return asked if self.request.on_cluster else asked // 2

    def minutes(self, job: JobId) -> int:
        video, stage = self.plan.videos[job.clip], self.plan.stages[job.key] if job.is_stage else None
        frames = len(job.frames) if stage else video.length
        if stage and stage.needs and not stage.whole_clip:
            seconds = (20 if stage.gpu and not self._on_gpu(stage) else 2) * self._working_scale(video.size)
        else:
            seconds = 0.2 + 0.05 * video.size[0] * video.size[1] / _PIXELS_AT_480P
        return 5 + min(_LONGEST_MINUTES, round(frames * seconds / 60))

    def group(self, job: JobId) -> str | None:
        """A short stretch's consecutive stages share a submission for as long as they agree on taking a GPU.

        In a long one each range needs its neighbours' results, so grouped they could not spread out.
        """
        video = self.plan.videos[job.clip]
        if not self.request.on_cluster or job.rule in ("activity", "stretches"):
            return None
        # The jobs over the whole clip would join all its stretches into one submission.
        is_whole = not job.is_stage or self.plan.stages[job.key].whole_clip
        if is_whole and (video.may_skip or not 0 < video.length <= self.settings.cache.chunk):
            return None
        if not job.is_stage:
            turns = self._turns(self.plan.variants[job.key].last, False)
            turns += turns % 2
        elif self._is_whole_stretch(job):
            turns = self._turns(job.key, video.may_skip)
        else:
            return None
        return f"{'gpu' if turns % 2 else 'cpu'}{turns // 2}"

    def _count_turns(self, key: str, linked_apart: bool) -> int:
        """Even without a GPU, odd with one, and never less than for a stage that it needs."""
        stage = self.plan.stages[key]
        turns = max((self._turns(need, linked_apart) for need in stage.needs), default=0)
        turns += 2 * (linked_apart and stage.whole_clip)
        return turns + (turns % 2 != self._on_gpu(stage))

    def _on_gpu(self, stage: PlannedStage) -> bool:
        return stage.gpu and self.settings.device != "cpu"

    def _megabytes(self, stage: PlannedStage | None, video: Video) -> int:
        """The first stage and the outputs handle frames at their full size, the rest at the working one."""
        index = video.length * _INDEX_BYTES // 10**6
        if stage and stage.needs:
            return round((4000 if stage.gpu else 2000) * self._working_scale(video.size) ** 0.5) + index
        return (3000 if stage and stage.models else 1000) + video.size[0] * video.size[1] // 5000 + index

    def _working_scale(self, size: tuple[int, int]) -> float:
        if not all(size):  # It cannot be read.
            return 1
        height, width = working_shape(size, self.settings.frames.resolution)
        return max(1, height * width / _PIXELS_AT_480P)

    @cached_property
    def _unfinished(self) -> list[Video]:
        """As the run began."""
        plan = self.plan
        return [each for each in plan.videos.values() if not all(map(plan.is_done, plan.final_jobs([each])))]

    @cached_property
    def _places(self) -> dict[str, int]:
        return {clip: place for place, clip in enumerate(self.plan.videos)}


def cluster_requests(settings: Settings, gpu: bool) -> dict[str, str | int]:
    """Where a job goes, in the words of Snakemake's SLURM plugin."""
    cluster = settings.cluster
    asked: dict[str, str | int | None] = {
        "slurm_account": cluster.account,
        "slurm_partition": cluster.partition,
    }
    if gpu and settings.device != "cpu":
        asked["slurm_partition"] = cluster.gpu_partition or cluster.partition
        asked |= _gpu_request(cluster.gres)
    return {name: value for name, value in asked.items() if value}


def _gpu_request(gres: str | None) -> dict[str, str | int]:
    """One resource, since the SLURM plugin would ask twice if given both gpu and gres.

    It takes no hyphen in a gres, and says so only as it submits. Such a GPU is asked for with sbatch's
    --gpus-per-node, which means the same.
    """
    if not gres:
        return {"gpu": 1}
    if re.fullmatch(r"\w+(:[\w.]+)?(:\d+[TGM]?)?", gres, re.ASCII):
        return {"gres": gres}
    if typed := re.fullmatch(r"gpu:([\w.+-]+)(:\d+)?", gres, re.ASCII):
        return {"slurm_extra": f"--gpus-per-node={typed[1]}{typed[2] or ':1'}"}
    raise UserError(f"cluster.gres: expected one resource, such as gpu:1 or gpu:a100-80gb:1, not {gres!r}")
