"""What each job waits for and asks for. The rules pass these answers on to Snakemake."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property

from uvos.errors import UserError
from uvos.io import handover
from uvos.io.footage import working_shape
from uvos.pipeline import batches
from uvos.pipeline.plan import SPAN_RULES, JobId, Plan, PlannedStage, Video, model_file
from uvos.settings import Settings

MOST_THREADS = 8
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
    tuned: frozenset[str] = frozenset()
    """The rules of ``--set-resources`` and ``--set-threads``."""


class Schedule:
    """A file that exists is up to date, so a job's inputs are the files that it waits for and are missing.

    Snakemake would else rebuild a cache that was dropped, and then all that had been made from it.
    """

    def __init__(self, plan: Plan, settings: Settings, request: Request) -> None:
        self.plan, self.settings, self.request = plan, settings, request
        self._turns = cache(self._count_turns)
        self._shares_processes = request.executes and not request.by_rule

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
        follows["stretches"] = {"activity"}
        for rule in (*SPAN_RULES, "publish", "score"):
            follows[rule] = set(follows)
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
        for each in jobs:
            found.setdefault(each.rule, []).append(self._standing_for(each))
        if job.is_stage:
            found["models"] = self.model_inputs([plan.stages[job.key]])
        return {rule: self.wanted(files) for rule, files in found.items()}

    def chain_inputs(self, chain: JobId) -> list[str]:
        """What its stages wait for from other jobs, for its own range and for what they read beside it."""
        plan, own = self.plan, self.stages_of(chain)
        waiting, seen, others = self._ends(chain), set[JobId](), []
        while waiting:
            if (job := waiting.pop()) not in seen and not plan.is_done(job):
                seen.add(job)
                if any(job.key == stage.key for stage in own):
                    waiting += plan.waits_for(job)
                else:
                    others.append(self._standing_for(job))
        return self.wanted(others) + self.model_inputs(own)

    def _standing_for(self, job: JobId) -> str:
        """Its file, or the receipt of the chain that will make that."""
        if not job.is_stage or self.plan.is_done(job) or len(chained := self._chain_of(job)) < 2:
            return job.output
        chain = job._replace(rule="chain", key=chained[-1].key)
        return job.output if all(map(self.plan.is_done, self._ends(chain))) else chain.output

    def model_inputs(self, stages: Iterable[PlannedStage]) -> list[str]:
        return self.wanted(model_file(model) for stage in stages for model in stage.models)

    # Jobs that share a process

    @cached_property
    def batches(self) -> dict[str, list[Video]]:
        videos = self._unfinished if self._shares_processes and not self.request.on_cluster else []
        return batches.pack(videos, self.request.cores, self.settings.cache.chunk)

    def chain_ends(self, chain: JobId) -> list[str]:
        return [job.key for job in self._ends(chain)]

    def _ends(self, chain: JobId) -> list[JobId]:
        """Its jobs that none of its others waits for."""
        own = self.stages_of(chain)
        needed = {need for stage in own for need in stage.needs}
        return [chain._replace(rule=each.name, key=each.key) for each in own if each.key not in needed]

    def _chain_of(self, job: JobId) -> list[PlannedStage]:
        """The stages that take the job's range in one process, if it has company.

        On a workstation that saves a short stretch its start-ups. On a cluster it saves a long one its
        submissions, and a short one has ``group``. Several methods' chains would overlap, so they have none.
        """
        plan, on_cluster = self.plan, self.request.on_cluster
        variant, *others = plan.variants.values()
        keys = plan.lineage(variant.last)
        if others or not self._shares_processes or job.key not in keys:
            return []
        if self._is_whole_stretch(job) == on_cluster:
            return []
        apart = self._linking | self._singled_out if on_cluster else self._linking
        turns = {key: self._turns(key, apart, on_cluster) for key in keys if key not in apart}
        return [plan.stages[key] for key in turns if turns[key] == turns.get(job.key)]

    @cached_property
    def _linking(self) -> frozenset[str]:
        return frozenset(key for key, stage in self.plan.stages.items() if stage.whole_clip)

    @cached_property
    def _singled_out(self) -> frozenset[str]:
        """The stages whose ranges must wait for each other, and those that the user gave resources."""
        stages = self.plan.stages.items()
        return frozenset(key for key, stage in stages if stage.carry or stage.name in self.request.tuned)

    def _is_whole_stretch(self, job: JobId) -> bool:
        return self.plan.coverage_of(job).stretch_at(job.frames.start) == job.frames

    def stages_of(self, job: JobId) -> list[PlannedStage]:
        """Those that the job may run."""
        if job.rule == "batch":
            return list(self.plan.stages.values())
        if job.rule == "chain":
            return self._chain_of(job._replace(rule=self.plan.stages[job.key].name))
        return [self.plan.stages[job.key]] if job.is_stage else []

    # Resources

    def threads(self, job: JobId) -> int:
        """One thread a job is the most efficient, so a job gets more only if jobs are fewer than cores."""
        if self.request.on_cluster:
            return self.settings.cluster.threads
        abreast = len(self._unfinished)
        if job.rule == "activity":
            abreast = max(abreast, len(self.plan.activity_jobs(job.key, self.plan.videos[job.clip])))
        elif job.rule in SPAN_RULES:
            abreast = max(abreast, len(self.plan.span_jobs(job.rule, job.key, self.plan.videos[job.clip])))
        elif job.rule == "chain" or job.is_stage:
            stage = self.plan.stages[job.key]
            if not (stage.carry or stage.whole_clip):
                abreast = max(abreast, self.plan.coverage_of(job._replace(rule=stage.name)).range_count)
        return max(1, min(MOST_THREADS, self.request.cores // max(1, abreast)))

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
        asked //= 1 if self.request.on_cluster else 2
        return asked + (job.rule in ("batch", "chain")) * handover.MOST_BYTES // 10**6

    def minutes(self, job: JobId) -> int:
        video = self.plan.videos[job.clip]
        frames = len(job.frames) if job.has_frames or job.rule == "chain" else video.length
        stages: list[PlannedStage | None] = [*self.stages_of(job)] or [None]
        seconds = sum(self._seconds(stage, video) for stage in stages)
        return 5 + min(_LONGEST_MINUTES, round(frames * seconds / 60))

    def group(self, job: JobId) -> str | None:
        """A short stretch's consecutive stages share a submission for as long as they agree on taking a GPU.

        In a long one each range needs its neighbours' results, so a group would take in all: see ``chain``.
        """
        video = self.plan.videos[job.clip]
        if not self.request.on_cluster or job.rule in ("activity", "stretches"):
            return None
        # The jobs over the whole clip would join all its stretches into one submission.
        is_whole = not job.is_stage or self.plan.stages[job.key].whole_clip
        if is_whole and (video.may_skip or not 0 < video.length <= self.settings.cache.chunk):
            return None
        if not job.is_stage:
            turns = self._turns(self.plan.variants[job.key].last, frozenset(), True)
            turns += turns % 2
        elif self._is_whole_stretch(job):
            turns = self._turns(job.key, self._linking if video.may_skip else frozenset(), True)
        else:
            return None
        return f"{'gpu' if turns % 2 else 'cpu'}{turns // 2}"

    def _count_turns(self, key: str, apart: frozenset[str], by_device: bool) -> int:
        """A number that is equal for the stages that may share a process or a submission.

        It is never less than for a stage that this one needs, and is more if this one is ``apart``.
        With ``by_device``, it is odd for a stage that takes a GPU and even for the others.
        """
        stage = self.plan.stages[key]
        turns = max((self._turns(need, apart, by_device) for need in stage.needs), default=0)
        turns += 2 * (key in apart)
        return turns + (by_device and turns % 2 != self._on_gpu(stage))

    def _on_gpu(self, stage: PlannedStage) -> bool:
        return stage.gpu and self.settings.device != "cpu"

    def _megabytes(self, stage: PlannedStage | None, video: Video) -> int:
        """The first stage and the outputs handle frames at their full size, the rest at the working one."""
        index = video.length * _INDEX_BYTES // 10**6
        if stage and stage.needs:
            return round((4000 if stage.gpu else 2000) * self._working_scale(video.size) ** 0.5) + index
        return (3000 if stage and stage.models else 1000) + video.size[0] * video.size[1] // 5000 + index

    def _seconds(self, stage: PlannedStage | None, video: Video) -> float:
        """For a frame."""
        if stage and stage.needs and not stage.whole_clip:
            return (20 if stage.gpu and not self._on_gpu(stage) else 2) * self._working_scale(video.size)
        return 0.2 + 0.05 * video.size[0] * video.size[1] / _PIXELS_AT_480P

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
