"""What happens around the jobs, in the process that schedules them."""

import atexit
import logging
import os
import shutil
import sys
import tempfile
from collections.abc import Collection, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from uvos.errors import UserError
from uvos.io.atomic import write_text
from uvos.io.datasets import open_dataset
from uvos.io.locks import locked
from uvos.outputs.draft import is_present, undo_unfinished
from uvos.outputs.manifest import is_published
from uvos.pipeline import summary
from uvos.pipeline.holdings import Holdings
from uvos.pipeline.plan import Plan, failure_file
from uvos.pipeline.planning import make_plan
from uvos.pipeline.training import plan_training
from uvos.settings import Settings, parse

_PLAN = "UVOS_PLAN"
_ROOM_BYTES = 2**18
_LOCKS = ExitStack()
"""Never closed: the system frees them when this process ends."""


def open_run(
    config: Mapping[str, Any], targets: Collection[str], remote: bool, dry: bool = False
) -> tuple[Settings, Plan]:
    """Exits with one line if the settings, the input or the results folder will not do.

    A job on a cluster (``remote``) reads the plan of the run that submitted it, and looks at no clip.
    """
    if remote:
        plan = Plan.load(Path(os.environ[_PLAN]))
        return parse(plan.settings), plan
    try:
        if len(targets) > 1:
            raise UserError(f"{', '.join(sorted(targets))}: give one target at a time")
        settings = parse(config)
        if "tables" in targets:
            settings = parse(config, {"variants": _table_variants(settings)})
        if not dry:
            _lock(settings.results, next(iter({"train", "download"} & set(targets)), "run"))
            if "prune" not in targets:
                _check_room(settings.results)
        if "train" in targets:
            plan = plan_training(settings)
        elif "download" in targets:
            plan = Plan(settings=settings.model_dump())
        else:
            summary.check_ownership(settings.results)
            if not dry:
                undo_unfinished(settings.results)
            holdings = Holdings(settings.results)
            plan = make_plan(settings, holdings)
            if "prune" in targets:
                plan.renames = []
            _forget_missing_results(plan, holdings)
    except (UserError, OSError) as error:
        sys.exit(_one_line(error))
    return settings, plan


def begin(plan: Plan, results: Path) -> None:
    logging.raiseExceptions = False  # A full disk is reported by the job that meets it, not by each log.
    try:
        if plan.videos:
            Holdings(results).settle(plan)
        write_text(results / plan.file, plan.text)
    except (UserError, OSError) as error:
        sys.exit(_one_line(error))
    os.environ[_PLAN] = str(results / plan.file)
    for clip in (*plan.videos, None):
        (results / failure_file(clip)).unlink(missing_ok=True)
    mismatches = dict.fromkeys(line for variant in plan.variants.values() for line in variant.mismatches)
    for line in [*mismatches, *summary.about_names(plan)]:
        print(f"uvos: note: {line}", file=sys.stderr)


def close_with_summary(plan: Plan, results: Path) -> None:
    """Have the summary be the console's last lines, whether or not there was work to do."""

    def show() -> None:
        if (results / plan.summary).exists():
            print(f"\n{(results / plan.summary).read_text('utf-8')}Results are in {results}", file=sys.stderr)
        for name, lesson in plan.lessons.items():
            if (results / lesson.output).exists():
                print(f"weights.{name}: {results / lesson.output}", file=sys.stderr)

    atexit.register(show)


def close_after_failure(plan: Plan, results: Path) -> None:
    """Snakemake skips the summary's rule once any job has failed, which is when it matters most."""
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
            shutil.rmtree(results / ".snakemake/locks", ignore_errors=True)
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
    for task in plan.final_tasks():
        name, receipt = plan.videos[task.clip].name, results / task.output
        if receipt.exists() and not (
            holdings.has(name, task) and (task.rule == "score" or is_published(results, task.key, name))
        ):
            receipt.unlink()
    ledger = holdings.ledger
    files = [plan.summary, *ledger.files]
    if ledger.describes != holdings.fingerprint() or not all(is_present(results / file) for file in files):
        (results / plan.summary).unlink(missing_ok=True)


def _table_variants(settings: Settings) -> dict[str, Any]:
    """The rows of the papers' tables that are measured on the input."""
    from uvos.scoring import tables

    dataset = settings.input and open_dataset(
        settings.input, settings.split, settings.sequences, settings.protocol
    )
    return tables.variants(dataset.protocol if dataset else None)
