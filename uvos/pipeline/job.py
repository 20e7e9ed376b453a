"""The process behind every rule. It makes the plan's file OUTPUT, in the results folder.

A failure is one line on the console, and the traceback goes to the log.
"""

import argparse
import logging
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from pkgutil import resolve_name

from tqdm import tqdm

from uvos.errors import UserError
from uvos.io import handover
from uvos.io.atomic import write_text
from uvos.pipeline import gpus
from uvos.pipeline.plan import JobId, Plan, Video, failure_file

_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")
_CHORES = {
    "models": "uvos.pipeline.chores:download_model",
    "download": "uvos.pipeline.chores:download_datasets",
    "tables": "uvos.pipeline.chores:write_tables",
    "prune": "uvos.pipeline.chores:prune",
    "summary": "uvos.pipeline.summary:write_summary",
    "examples": "uvos.pipeline.training:build_examples",
    "trained": "uvos.pipeline.training:train",
}
"""The jobs of no one clip: by the folder that holds the output, or by the job's name if it has none."""

_log = logging.getLogger("uvos")


class _Process:
    def __init__(self, plan: Plan, log: Path, threads: int) -> None:
        self.plan, self.log, self.threads = plan, log.absolute(), threads
        self.failures: set[str] = set()

    def chore(self, name: str, output: Path) -> None:
        if name == "summary" and not all(map(self.plan.is_done, self.plan.final_jobs())):
            self.failures.add("a clip in a batch")  # The workflow's `onerror` writes the summary then.
            return
        with self._reporting(name, None):
            resolve_name(_CHORES[name])(self.plan, output)

    def job(self, job: JobId, ends: Sequence[str] = ()) -> None:
        """With all that it waits for, where Snakemake has left that to this process.

        A chain takes its range as far as the stages ``ends``.
        """
        from uvos.pipeline import computing

        plan, place = self.plan, (Path.cwd(), self.threads)
        jobs = [job._replace(rule=plan.stages[key].name, key=key) for key in ends] or [job]
        with self._reporting(f"{jobs[-1].rule} of {plan.videos[job.clip].name}", job.clip):
            for line in plan.variants[job.key].mismatches if job.rule in ("publish", "score") else ():
                _log.warning(line)
            if ends:
                computing.perform_chain(plan, jobs, *place)
            else:
                computing.prepare(plan, job, *place)
                computing.perform(plan, job, *place)

    def batch(self, videos: Sequence[Video]) -> None:
        """If a clip kills the process, Snakemake's retry passes over it and does the rest."""
        for video in videos:
            if (marker := Path(failure_file(video.id))).exists():
                continue
            write_text(marker, "")
            for job in self.plan.final_jobs([video]):
                unscorable = job.rule == "score" and not self.plan.is_done(
                    self.plan.publish_job(job.key, video)
                )
                if not (unscorable or self.plan.is_done(job)):
                    with handover.in_memory():
                        self.job(job)
            if not marker.stat().st_size:
                marker.unlink()

    @contextmanager
    def _reporting(self, label: str, clip: str | None) -> Iterator[None]:
        _log.info("%s, with threads: %s", label, self.threads)
        try:
            yield
        except Exception as error:
            line = _explain(error, label, self.log)
            if line not in self.failures:  # Methods that share a stage meet the same fault.
                print(f"uvos: {line}", file=sys.stderr)
            self.failures.add(line)
            _log.exception(line)
            with suppress(OSError):  # The disk may be full.
                write_text(Path(failure_file(clip)), line)


def main(arguments: argparse.Namespace) -> bool:
    """Whether Snakemake is to count the job as done."""
    logging.basicConfig(filename=arguments.log, format="%(asctime)s %(message)s", errors="replace")
    logging.raiseExceptions = False  # A full disk is reported once, by the job that meets it.
    _log.setLevel(logging.INFO)
    tqdm.set_lock(threading.RLock())  # Its own is a named semaphore, which `os._exit` would leak.
    plan, output = Plan.load(arguments.plan), arguments.output
    rule = output.as_posix().removeprefix("cache/").partition("/")[0]
    # The libraries read these as they are imported.
    os.environ.update(dict.fromkeys(_THREAD_LIMITS, str(arguments.threads)))
    os.environ["UVOS_DEVICE"] = "cpu" if rule == "activity" else plan.settings["device"]
    process = _Process(plan, arguments.log, arguments.threads)
    with ExitStack() as held:
        if arguments.gpus:
            os.environ["CUDA_VISIBLE_DEVICES"] = held.enter_context(gpus.holding(arguments.gpus))
            os.environ["UVOS_DEVICE"] = plan.settings["device"].partition(":")[0]
        if rule in _CHORES:
            process.chore(rule, output)
        elif rule == "batch":
            process.batch([plan.videos[clip] for clip in arguments.clips])
            process.failures.clear()  # Its clips fail one by one, and ``summarise`` fails for them.
        else:
            if rule == "chain":
                held.enter_context(handover.in_memory())
            process.job(JobId.making(output), arguments.ends)
    if rule in ("batch", "chain") and not process.failures:
        output.touch()
    return not process.failures


def _explain(error: Exception, label: str, log: Path) -> str:
    if isinstance(error, UserError):
        return str(error)
    if isinstance(error, OSError) and error.filename:
        return f"{Path(error.filename).absolute()}: {error.strerror}"
    cause = str(error).partition("\n")[0]
    return f"{label} failed with {type(error).__name__}: {cause} (see {log})"


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m uvos.pipeline.job", description=__doc__)
    for name in ("plan", "output", "log"):
        parser.add_argument(name, type=Path, metavar=name.upper())
    parser.add_argument("threads", type=int, metavar="THREADS")
    parser.add_argument("--gpus", nargs="*", default=[], help="the slots, of which it takes one")
    parser.add_argument("--clips", nargs="*", default=[], help="the ids of a batch's clips")
    parser.add_argument("--ends", nargs="*", default=[], help="the keys of a chain's last stages")
    return parser


if __name__ == "__main__":
    try:
        done = main(_parser().parse_args())
    except KeyboardInterrupt:  # Snakemake has been interrupted too. It says so once, and trusts no output.
        done = True
    sys.stdout.flush()
    os._exit(not done)  # Every file is closed, and tearing PyTorch down takes as long as a few frames.
