"""The jobs that belong to no clip: downloads, the papers' tables, and pruning."""

import sys
from contextlib import suppress
from pathlib import Path

from uvos.io.atomic import write_text
from uvos.outputs.draft import drafting
from uvos.pipeline.ledger import Ledger
from uvos.pipeline.plan import Plan, model_file
from uvos.pipeline.summary import TABLES

_KEY = "[0-9a-f]" * 12
_PRUNABLE = (
    f"cache/*/*/*_{_KEY}/{_KEY}-*-*.h5",
    f"cache/frames/{_KEY}/*_{_KEY}/{_KEY}.json",
    f"cache/stretches/{_KEY}/*_{_KEY}/{_KEY}.json",
    f"cache/plans/{_KEY}.json",
    f"cache/**/.{_KEY}*.partial",
)


def download_model(plan: Plan, output: Path) -> None:
    models = {model_file(model): model for model in plan.models}
    write_text(output, f"{models[output.as_posix()].fetch()}\n")


def download_datasets(plan: Plan, output: Path) -> None:
    from uvos.io.download import fetch_dataset

    for name in plan.settings["download"]:
        print(f"{name} is in {fetch_dataset(name, Path('datasets', name).absolute())}", file=sys.stderr)


def write_tables(plan: Plan, output: Path) -> None:
    from uvos.scoring import tables

    ledger = Ledger.read(Path.cwd())
    with drafting(Path.cwd(), TABLES) as draft:
        tables.write_tables(Path("scores"), draft.folder / TABLES)
        ledger.files = draft.replace(ledger.files, ledger.files.keys() - {TABLES}, insist=True)
        ledger.save(draft)
    print(f"The tables are in {Path(TABLES).absolute()}", file=sys.stderr)


def prune(plan: Plan, output: Path) -> None:
    """Delete the cache files that this plan would not read."""
    videos = plan.videos.values()
    wanted = {plan.file, *map(plan.footage_file, videos)}
    for video in videos:
        checkpoints = (plan.stretches_job(variant, video) for variant in plan.variants)
        wanted.update(job.output for job in (*plan.cached_jobs(video), *checkpoints) if job)
    unused = [path for pattern in _PRUNABLE for path in Path().glob(pattern) if path.as_posix() not in wanted]
    freed = sum(path.stat().st_size for path in unused)
    for path in unused:
        path.unlink()
        with suppress(OSError):
            path.parent.rmdir()
            path.parent.parent.rmdir()
    print(f"Pruned {len(unused)} files, {freed / 1e6:.1f} MB", file=sys.stderr)
