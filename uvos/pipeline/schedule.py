"""What each job waits for and asks for. The rules pass these answers on to Snakemake."""

import re
from functools import cache, cached_property

from uvos.errors import UserError
from uvos.io.footage import working_shape
from uvos.pipeline.plan import Plan, Step, Task, model_file
from uvos.settings import Settings

_MOST_THREADS = 8
_PIXELS_AT_480P = 854 * 480


class Schedule:
    def __init__(self, plan: Plan, settings: Settings) -> None:
        self.plan, self.settings = plan, settings
        self._turns = cache(self._count_turns)
        self._gpu_request = _gpu_request(settings.cluster.gres)

    def inputs(self, task: Task) -> list[str]:
        plan = self.plan
        if task.rule == "score":
            return [plan.publish_task(task.key, plan.videos[task.clip]).output]
        files = [file for stage in plan.reads(task).values() for file in stage.values()]
        if task.rule != "publish":
            files += map(model_file, plan.steps[task.key].models)
            files += filter(None, [plan.carried_from(task)])
        return files

    def threads(self, rule: str, cores: int) -> int:
        """One thread a job is the most efficient, so a job gets more only if jobs are fewer than cores."""
        clips, ranges = self._unfinished
        side_by_side = any(
            step.name == rule and not (step.carry or step.whole_clip) for step in self.plan.steps.values()
        )
        share = min(_MOST_THREADS, cores // (ranges if side_by_side else clips))
        # Decoding runs beside the downloads, and scoring beside other scoring.
        return max(1, share // 2 if rule in ("frames", "score") else share)

    def priority(self, rule: str, cores: int) -> int:
        """A few clips advance abreast, or the last would be left to one core while the others idle.

        Many clips are finished one after another, so that masks come early and dropped caches stay few.
        """
        order = [*dict.fromkeys(step.name for step in self.plan.steps.values()), "publish"]
        abreast = self.settings.cache.keep and self._unfinished[0] <= 16 * cores
        return (order[::-1] if abreast else order).index(rule)

    def placement(self, gpu: bool) -> dict[str, str | int]:
        """In the words of Snakemake's SLURM plugin."""
        cluster = self.settings.cluster
        asked: dict[str, str | int | None] = {
            "slurm_account": cluster.account,
            "slurm_partition": cluster.partition,
        }
        if gpu and self.settings.device != "cpu":
            asked["slurm_partition"] = cluster.gpu_partition or cluster.partition
            asked |= self._gpu_request
        return {name: value for name, value in asked.items() if value}

    def megabytes(self, task: Task) -> int:
        return self._megabytes(self.plan.steps.get(task.key), self.plan.videos[task.clip].size)

    def most_megabytes(self, rule: str) -> int:
        steps: list[Step | None] = [step for step in self.plan.steps.values() if step.name == rule]
        sizes = {video.size for video in self.plan.videos.values() if not video.error}
        asked = max((self._megabytes(step, size) for step in steps or [None] for size in sizes), default=0)
        return asked // 2  # A workstation kills no job for a moment's excess, so it needs no margin.

    def minutes(self, task: Task) -> int:
        step, video = self.plan.steps.get(task.key), self.plan.videos[task.clip]
        frames = len(self.plan.frames_of(task)) if step else video.length
        if step and step.needs:
            seconds = (20 if step.gpu and not self._on_gpu(step) else 2) * self._working_scale(video.size)
        else:
            seconds = 0.2 + 0.05 * video.size[0] * video.size[1] / _PIXELS_AT_480P
        return 5 + round(frames * seconds / 60)

    def group(self, task: Task) -> str | None:
        """A short clip's consecutive stages share a submission for as long as they agree on taking a GPU.

        A long clip's jobs are worth a submission each, and grouped they could not spread over the cluster.
        """
        if len(self.plan.ranges(self.plan.videos[task.clip])) != 1:
            return None
        if task.key in self.plan.steps:
            turns = self._turns(task.key)
        else:
            turns = self._turns(self.plan.variants[task.key].last)
            turns += turns % 2
        return f"{'gpu' if turns % 2 else 'cpu'}{turns // 2}"

    def _count_turns(self, key: str) -> int:
        """Even without a GPU, odd with one, and never less than for a stage that it needs."""
        step = self.plan.steps[key]
        turns = max(map(self._turns, step.needs), default=0)
        return turns + (turns % 2 != self._on_gpu(step))

    def _on_gpu(self, step: Step) -> bool:
        return step.gpu and self.settings.device != "cpu"

    def _megabytes(self, step: Step | None, size: tuple[int, int]) -> int:
        """The first stage and the outputs handle frames at their full size, the rest at the working one."""
        if step and step.needs:
            return round((4000 if step.gpu else 2000) * self._working_scale(size) ** 0.5)
        return 1000 + size[0] * size[1] // 5000

    def _working_scale(self, size: tuple[int, int]) -> float:
        height, width = working_shape(size, self.settings.frames.resolution)
        return max(1, height * width / _PIXELS_AT_480P)

    @cached_property
    def _unfinished(self) -> tuple[int, int]:
        """How many clips, and how many ranges of them, had no masks when the run began."""
        plan = self.plan
        waiting = [
            len(plan.ranges(video))
            for video in plan.videos.values()
            if not video.error
            and not all(
                (self.settings.results / plan.publish_task(name, video).output).exists()
                for name in plan.variants
            )
        ]
        return max(1, len(waiting)), max(1, sum(waiting))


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
