"""What happens around the jobs, in the process that schedules them."""

import atexit
import logging
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from uvos.errors import UserError
from uvos.io.atomic import write_text
from uvos.io.datasets import open_dataset
from uvos.io.locks import locked
from uvos.outputs.draft import is_present, undo_unfinished
from uvos.outputs.manifest import is_published
from uvos.pipeline import disk, summary
from uvos.pipeline.holdings import Holdings
from uvos.pipeline.plan import Plan, failure_file
from uvos.pipeline.planning import make_plan
from uvos.pipeline.progress import progress_bar
from uvos.pipeline.schedule import Request, Schedule
from uvos.pipeline.training import plan_training
from uvos.settings import Settings, parse

_PLAN = "UVOS_PLAN"
SUBMITTED = _PLAN in os.environ
"""Whether this Snakemake runs a job on a cluster's node, for another that has made the plan."""
_APART = {"train", "download"}
"""The targets that look at no clip."""
_SHARED_RECEIPTS = ("cache/batch", "cache/chain")
"""They stand for other files, and only within one run."""
_ROOM_BYTES = 2**18
_LOCKS = ExitStack()
"""Never closed: the system frees them when this process ends."""


def read_settings(config: Mapping[str, Any]) -> Settings:
    """A job on a cluster takes those of the run that submitted it."""
    with exiting_in_one_line():
        return parse(_submitted_plan().settings if SUBMITTED else config)


def open_run(settings: Settings, request: Request) -> Schedule:
    """Exits with one line if the settings, the input or the results folder will not do.

    A job on a cluster reads the plan of the run that submitted it, and looks at no clip.
    """
    if SUBMITTED:
        return Schedule(_submitted_plan(), settings, request)
    with exiting_in_one_line():
        targets = request.targets
        if "tables" in targets:
            settings = _with_table_variants(settings, keep_others="all" in targets)
        if request.executes:
            for work in sorted({each if each in _APART else "run" for each in targets}):
                _lock(settings.results, work)
            if targets != {"prune"}:
                _check_room(settings.results)
        plan = _plan_clips(settings, request) if targets - _APART else Plan(settings=settings.model_dump())
        if "train" in targets:
            training = plan_training(settings)
            plan.trainings, plan.flownet2 = training.trainings, training.flownet2
            plan.models += training.models
        if request.executes and targets != {"prune"}:
            atexit.register(_show_summary, plan)
            if "UVOS_SILENT" in os.environ:
                atexit.register(_tell_if_unfinished, plan)
        return Schedule(plan, settings, request)


def _plan_clips(settings: Settings, request: Request) -> Plan:
    summary.check_ownership(settings.results)
    if request.executes:
        undo_unfinished(settings.results)
        for folder in _SHARED_RECEIPTS:
            shutil.rmtree(settings.results / folder, ignore_errors=True)
    holdings = Holdings(settings.results)
    plan = make_plan(settings, holdings)
    plan.forced = request.lists_all or bool(request.forced)
    if request.targets - _APART == {"prune"}:
        plan.renames = []
    _forget_missing_results(plan, holdings)
    return plan


def begin(plan: Plan) -> None:
    logging.raiseExceptions = False  # A full disk is reported by the job that meets it, not by each log.
    with exiting_in_one_line():
        if plan.videos:
            Holdings(plan.results).settle(plan)
        write_text(plan.results / plan.file, plan.text)
    os.environ[_PLAN] = str(plan.results / plan.file)
    for clip in (*plan.videos, None):
        (plan.results / failure_file(clip)).unlink(missing_ok=True)
    mismatches = dict.fromkeys(line for variant in plan.variants.values() for line in variant.mismatches)
    for line in [*mismatches, *summary.about_names(plan)]:
        print(f"uvos: note: {line}", file=sys.stderr)
    # How much of a long clip is active is told once that is known.
    waiting = [job for job in plan.final_jobs() if job.rule == "publish" and not plan.is_done(job)]
    lengths = {job.clip: plan.videos[job.clip].length for job in waiting}
    whole = {job.clip for job in waiting if not plan.stretches_job(job.key, plan.videos[job.clip])}
    active = [lengths[clip] for clip in whole]
    disk.warn_if_short(plan, sum(active), sum(lengths.values()), max(active, default=0))
    if plan.videos:
        shown = ExitStack()
        shown.enter_context(progress_bar(plan))
        atexit.register(shown.close)


def _show_summary(plan: Plan) -> None:
    """At exit, so that it is the console's last lines whether or not there was work to do."""
    results = plan.results
    if (results / plan.summary).exists():
        print(f"\n{(results / plan.summary).read_text('utf-8')}Results are in {results}", file=sys.stderr)
        print(f"To look through them, open {results / summary.REPORT}", file=sys.stderr)
    for name, training in plan.trainings.items():
        if (results / training.output).exists():
            print(f"weights.{name}: {results / training.output}", file=sys.stderr)


def _tell_if_unfinished(plan: Plan) -> None:
    """A silent Snakemake does not show its own errors either."""
    if plan.videos and not (plan.results / plan.summary).exists():
        print("uvos: the run did not finish; --verbose shows Snakemake's messages", file=sys.stderr)


@contextmanager
def exiting_in_one_line() -> Iterator[None]:
    try:
        yield
    except (UserError, OSError) as error:
        sys.exit(_one_line(error))


@cache
def _submitted_plan() -> Plan:
    return Plan.load(Path(os.environ[_PLAN]))


def close_after_failure(plan: Plan, results: Path) -> None:
    """Snakemake skips the summary's rule once any job has failed, which is when it matters most."""
    atexit.unregister(_tell_if_unfinished)
    try:
        undo_unfinished(results)
        text = summary.summarise(plan, results)
    except (UserError, OSError) as error:
        text = f"{_one_line(error)}\n"
    atexit.register(print, f"\n{text}", end="", file=sys.stderr)


def _one_line(error: UserError | OSError) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"uvos: {error.filename}: {error.strerror}"
    return f"uvos: {error}"


def _lock(results: Path, work: str) -> None:
    """Training and downloading share no results with other work, so each has a lock of its own."""
    try:
        if _LOCKS.enter_context(locked(results / f"cache/{work}.lock", wait=False)):
            # Snakemake's own locks outlast a run that is killed. They serve where the system has none.
            for stale in results.glob(".snakemake/locks/*"):
                stale.unlink(missing_ok=True)
    except BlockingIOError:
        raise UserError(
            f"{results}: another run is going on in this folder; wait for it, or choose other results"
        ) from None


def _check_room(results: Path) -> None:
    """For Snakemake's own files, or it would end in a traceback. Only writing tells of a quota."""
    try:
        with tempfile.TemporaryFile(dir=results) as file:
            file.write(os.urandom(_ROOM_BYTES))
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise UserError(f"{results}: {error.strerror}") from error


def _forget_missing_results(plan: Plan, holdings: Holdings) -> None:
    """Receipts stand for results that Snakemake does not know of. If one is gone, its receipt goes."""
    results = holdings.results
    for job in plan.final_jobs():
        video, receipt = plan.videos[job.clip], results / job.output
        if receipt.exists() and not (
            holdings.has(video, job) and (job.rule == "score" or is_published(results, job.key, video.name))
        ):
            receipt.unlink()
    ledger = holdings.ledger
    files = [plan.summary, *ledger.files]
    if ledger.describes != holdings.fingerprint() or not all(is_present(results / file) for file in files):
        (results / plan.summary).unlink(missing_ok=True)


def _with_table_variants(settings: Settings, keep_others: bool) -> Settings:
    """The rows of the papers' tables that are measured on the input."""
    from uvos.scoring import tables

    dataset = isinstance(settings.input, Path) and open_dataset(
        settings.input, settings.split, settings.sequences, settings.protocol
    )
    variants = tables.variants(dataset.protocol if dataset else None)
    methods = {"methods": [*settings.chosen(), *variants]} if keep_others else {}
    return parse(settings.model_dump(), {"variants": variants}, methods)
