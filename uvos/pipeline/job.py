"""The process behind every rule: ``python -m uvos.pipeline.job PLAN OUTPUT LOG THREADS [GPU ...]``.

It makes the plan's file OUTPUT, in the results folder. A failure is one line on the console, and the
traceback goes to the log.
"""

import gc
import logging
import os
import resource
import sys
import threading
import time
from contextlib import ExitStack, suppress
from functools import cache, partialmethod
from pathlib import Path
from pkgutil import resolve_name
from typing import NoReturn

from tqdm import tqdm

from uvos.errors import UserError
from uvos.io.atomic import write_text
from uvos.models import SAM2_TINY
from uvos.pipeline import gpus
from uvos.pipeline.plan import Plan, Task, failure_file

_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")
_CLIP_JOBS = {"publish": "uvos.pipeline.publishing:publish", "score": "uvos.pipeline.publishing:score"}
_OTHER_JOBS = {
    "models": "uvos.pipeline.chores:download_model",
    "download": "uvos.pipeline.chores:download_datasets",
    "tables": "uvos.pipeline.chores:write_tables",
    "prune": "uvos.pipeline.chores:prune",
    "summary": "uvos.pipeline.summary:write_summary",
    "examples": "uvos.pipeline.training:build_examples",
    "trained": "uvos.pipeline.training:train",
}
"""By the folder that holds the job's output, or by its name if it has none. Other folders are stages'."""
_STAGE_JOB = "uvos.pipeline.computing:compute"
_LATE_IMPORTS = {
    "publish": ["uvos.outputs.publish", "uvos.report.strip"],
    "score": ["uvos.scoring.sequence"],
    "models": ["huggingface_hub:hf_hub_download"],
    SAM2_TINY.name: ["uvos.fusion.sharpening"],
}
"""Slow modules that a rule, or a stage with this model, imports only once it runs."""

_log = logging.getLogger("uvos")
_plan = cache(Plan.load)


def main(plan_file: str, output: str, log: str, threads: str, *seats: str) -> int:
    logging.basicConfig(filename=log, filemode="w", format="%(asctime)s %(message)s", errors="replace")
    logging.raiseExceptions = False  # A full disk is reported once, below.
    _log.setLevel(logging.INFO)
    start, plan, rule = time.perf_counter(), _plan(Path(plan_file)), _rule(output)
    task = None if rule in _OTHER_JOBS else Task.making(output)
    label = f"{rule} of {plan.videos[task.clip].name}" if task else rule
    limit_threads(int(threads))
    os.environ["UVOS_DEVICE"] = plan.settings["device"]
    tqdm.set_lock(threading.RLock())  # Its own is a named semaphore, which `leave` would leak.
    if task:  # Other jobs name their own bars.
        tqdm.__init__ = partialmethod(tqdm.__init__, desc=label)  # type: ignore[method-assign, assignment]
    _log.info("%s, with threads: %s", label, threads)
    try:
        with ExitStack() as held:
            if seats:
                os.environ["CUDA_VISIBLE_DEVICES"] = held.enter_context(gpus.seated(seats))
                os.environ["UVOS_DEVICE"] = plan.settings["device"].partition(":")[0]
            preload(plan_file, output)
            if task:
                _run(plan, task, int(threads))
            else:
                resolve_name(_OTHER_JOBS[rule])(plan, Path(output))
        _write_benchmark(Path(log), time.perf_counter() - start)
    except Exception as error:
        line = _explain(error, label, Path(log).absolute())
        print(f"uvos: {line}", file=sys.stderr)
        _log.exception(line)
        with suppress(OSError):  # The disk may be full.
            write_text(Path(failure_file(task.clip if task else None)), line)
        return 1
    _log.info("done")
    return 0


def limit_threads(threads: int) -> None:
    """The libraries read the environment as they are imported. A forked job has them already."""
    os.environ.update(dict.fromkeys(_THREAD_LIMITS, str(threads)))
    if "torch" in sys.modules:
        sys.modules["torch"].set_num_threads(threads)
    if "cv2" in sys.modules:
        sys.modules["cv2"].setNumThreads(threads)


def preload(plan_file: str, output: str) -> None:
    """Import what the job will. PyTorch makes a million objects that live to the end, so none is sifted."""
    rule = _rule(output)
    if rule in _OTHER_JOBS or rule in _CLIP_JOBS:
        names = _LATE_IMPORTS.get(rule, [])
    else:
        step = _plan(Path(plan_file)).steps[Task.making(output).key]
        names = [_STAGE_JOB, step.run]
        for model in step.models:
            names += _LATE_IMPORTS["models"] + _LATE_IMPORTS.get(model.name, [])
    gc.disable()
    try:
        for name in names:
            resolve_name(name)
    finally:
        gc.freeze()
        gc.enable()


def leave(status: int) -> NoReturn:
    """Every file is closed, and tearing PyTorch down takes as long as a few frames."""
    sys.stdout.flush()
    os._exit(status)


def _rule(output: str) -> str:
    return output.removeprefix("cache/").partition("/")[0]


def _run(plan: Plan, task: Task, threads: int) -> None:
    if task.rule in _CLIP_JOBS:
        for line in plan.variants[task.key].mismatches:
            _log.warning(line)
    resolve_name(_CLIP_JOBS.get(task.rule, _STAGE_JOB))(plan, task, Path.cwd(), threads)


def _write_benchmark(log: Path, seconds: float) -> None:
    """In Snakemake's columns. Its own benchmark of a forked job would measure only the relay."""
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        2**20 if sys.platform == "darwin" else 2**10
    )
    write_text(
        Path("benchmarks", *log.parts[1:]).with_suffix(".tsv"),
        f"s\tmax_rss\tcpu_time\n{seconds:.3f}\t{megabytes:.0f}\t{time.process_time():.3f}\n",
    )


def _explain(error: Exception, label: str, log: Path) -> str:
    if isinstance(error, UserError):
        return str(error)
    if isinstance(error, OSError) and error.filename:
        return f"{Path(error.filename).absolute()}: {error.strerror}"
    cause = str(error).partition("\n")[0]
    return f"{label} failed with {type(error).__name__}: {cause} (see {log})"


if __name__ == "__main__":
    leave(main(*sys.argv[1:]))
