"""What happens around the jobs, in the process that schedules them."""

import atexit
import os
import sys
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from uvos.errors import UserError
from uvos.io.atomic import write_text
from uvos.io.datasets import open_dataset
from uvos.outputs.manifest import is_published
from uvos.pipeline import summary
from uvos.pipeline.plan import Plan, failure_file
from uvos.pipeline.planning import make_plan
from uvos.pipeline.training import plan_training
from uvos.settings import Settings, parse

_PLAN = "UVOS_PLAN"


def open_run(config: Mapping[str, Any], targets: Collection[str], remote: bool) -> tuple[Settings, Plan]:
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
        if "train" in targets:
            plan = plan_training(settings)
        elif "download" in targets:
            plan = Plan(settings=settings.model_dump())
        else:
            summary.check_ownership(settings.results)
            plan = make_plan(settings)
            _forget_missing_results(plan, settings.results)
    except (UserError, OSError) as error:
        sys.exit(_one_line(error))
    return settings, plan


def begin(plan: Plan, results: Path) -> None:
    try:
        write_text(results / plan.file, plan.text)
    except OSError as error:
        sys.exit(_one_line(error))
    os.environ[_PLAN] = str(results / plan.file)
    for clip in (*plan.videos, None):
        (results / failure_file(clip)).unlink(missing_ok=True)
    for line in dict.fromkeys(line for variant in plan.variants.values() for line in variant.mismatches):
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
        text = summary.summarise(plan, results)
    except (UserError, OSError) as error:
        text = f"{_one_line(error)}\n"
    atexit.register(print, f"\n{text}", end="", file=sys.stderr)


def _one_line(error: UserError | OSError) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"uvos: {error.filename}: {error.strerror}"
    return f"uvos: {error}"


def _forget_missing_results(plan: Plan, results: Path) -> None:
    """Receipts stand for files that Snakemake does not know of. If one is gone, its receipt goes."""
    for video in plan.videos.values():
        for name in plan.variants:
            receipt = results / plan.publish_task(name, video).output
            if receipt.exists() and not is_published(results, name, video.name):
                receipt.unlink()
    if not all((results / file).exists() for file in summary.files(plan)):
        (results / plan.summary).unlink(missing_ok=True)


def _table_variants(settings: Settings) -> dict[str, Any]:
    """The rows of the papers' tables that are measured on the input."""
    from uvos.scoring import tables

    dataset = settings.input and open_dataset(
        settings.input, settings.split, settings.sequences, settings.protocol
    )
    return tables.variants(dataset.protocol if dataset else None)
