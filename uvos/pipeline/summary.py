"""About a run as a whole: run.yaml, videos.csv, the scores, the report and the closing lines."""

import csv
import json
from importlib.metadata import version
from pathlib import Path

import yaml

from uvos import __version__
from uvos.errors import UserError
from uvos.io.atomic import atomic, write_text
from uvos.io.text import cell
from uvos.outputs.manifest import publishing
from uvos.pipeline.content import sha256
from uvos.pipeline.plan import Plan, Video, failure_file
from uvos.report import run as report

_SIGNATURE = "# Written by uvos"
_FILES = ("run.yaml", "videos.csv", "report.html")
_SCORES = ("summary.csv", "sequences.csv", "frames.csv")
_LIBRARIES = ("torch", "numpy", "av")
_LISTED = 20
_UNFINISHED = "the run was interrupted, or a job was killed, perhaps for want of memory or time"


def files(plan: Plan) -> list[str]:
    labelled = any(video.truth for video in plan.videos.values())
    return [*_FILES, *(f"scores/{name}/{file}" for name in plan.variants for file in _SCORES if labelled)]


def check_ownership(results: Path) -> None:
    """run.yaml is written first and signed, so without it, any file of these names is someone else's."""
    signed = results / "run.yaml"
    if signed.is_file() and signed.read_bytes().startswith(_SIGNATURE.encode()):
        return
    scores = [path for file in _SCORES for path in results.glob(f"scores/*/{file}")]
    for path in [*(results / file for file in _FILES), results / "tables.md", *scores]:
        if path.exists():
            raise UserError(f"{path}: not written by uvos; move it away or choose another results folder")


def write_summary(plan: Plan, output: Path) -> None:
    write_text(output, summarise(plan, Path.cwd()))


def summarise(plan: Plan, results: Path) -> str:
    """Describes whatever has been done, so it also serves after a failure. Returns the closing lines."""
    from uvos.report.page import write_report

    for earlier in (results / plan.summary).parent.glob("*.txt"):
        earlier.unlink()
    _write_run(plan, results / "run.yaml")
    costs = {key: _costs(plan, video, results) for key, video in plan.videos.items()}
    outcomes = [_outcome(plan, video, results) for video in plan.videos.values()]
    _write_videos(plan, outcomes, list(costs.values()), results / "videos.csv")
    scores = [line for name in plan.variants for line in _write_scores(plan, name, results)]
    every_cost = [cost for each in costs.values() for cost in each]
    write_report(results, list(plan.variants), outcomes, every_cost, note=plan.note)

    lines = [_found(outcome) for outcome in outcomes if not outcome.error]
    if len(lines) > _LISTED:
        empty = sum(not any(outcome.objects.values()) for outcome in outcomes if not outcome.error)
        lines = [f"{len(lines)} videos done, {empty} with no moving object; videos.csv lists them"]
    failures = [f"FAILED {outcome.clip.name}: {outcome.error}" for outcome in outcomes if outcome.error]
    if failed := len(failures):
        failures[_LISTED:] = ["videos.csv lists the rest"] if failed > _LISTED else []
        failures.insert(0, f"{failed} of {len(outcomes)} videos failed; what was done is in {results}")
    return "\n\n".join(filter(None, ["\n".join(lines), *scores, plan.note, "\n".join(failures)])) + "\n"


def _found(outcome: report.Video) -> str:
    words = {0: "no moving object", 1: "1 object"}
    counts = [f"{words.get(count, f'{count} objects')} ({name})" for name, count in outcome.objects.items()]
    return f"{outcome.clip.name}: {', '.join(counts)}"


def _outcome(plan: Plan, video: Video, results: Path) -> report.Video:
    from uvos.pipeline.computing import read_footage

    tasks = {name: plan.publish_task(name, video) for name in plan.variants}
    done = {name: task for name, task in tasks.items() if (results / task.output).exists()}
    scored = not video.truth or all(
        (results / plan.score_task(name, video).output).exists() for name in tasks
    )
    error = video.error
    if not error and not (done == tasks and scored):  # A job may have failed and then passed on a retry.
        error = _last_words(results, video.id) or _last_words(results, None) or _UNFINISHED
    return report.Video(
        clip=video.clip,
        footage=None if video.error else read_footage(plan, video, results),
        objects={
            name: json.loads((results / task.output).read_bytes())["objects"] for name, task in done.items()
        },
        strips={name: results / task.strip for name, task in done.items()},
        truth=video.truth,
        error=error.encode(errors="replace").decode(),
    )


def _last_words(results: Path, clip: str | None) -> str:
    file = results / failure_file(clip)
    return file.read_text("utf-8", "replace") if file.exists() else ""


def _costs(plan: Plan, video: Video, results: Path) -> list[report.Cost]:
    """From the jobs' benchmarks, which are those of whichever run made each file."""
    costs = []
    for task in [*plan.stage_tasks(video), *(plan.publish_task(name, video) for name in plan.variants)]:
        if (results / task.benchmark).exists():
            for row in csv.DictReader((results / task.benchmark).read_text().splitlines(), delimiter="\t"):
                # Snakemake measured the jobs of version 0.1.0, and missed the memory of short ones.
                memory = 0.0 if row["max_rss"] in ("NA", "-") else float(row["max_rss"])
                costs.append(report.Cost(task.rule, float(row["s"]), memory))
    return costs


def _write_videos(
    plan: Plan, outcomes: list[report.Video], costs: list[list[report.Cost]], path: Path
) -> None:
    names = list(plan.variants)
    others = names if len(names) > 1 else []
    with atomic(path) as partial, partial.open("w", newline="", encoding="utf-8", errors="replace") as file:
        rows = csv.writer(file, lineterminator="\n")
        counts = [f"objects_{name}" for name in others]
        rows.writerow(["video", "status", "frames", "objects", *counts, "seconds", "error", "path"])
        for outcome, spent in zip(outcomes, costs, strict=True):
            rows.writerow(
                [
                    cell(outcome.clip.name),
                    "failed" if outcome.error else "done",
                    len(outcome.footage) if outcome.footage else None,
                    *(outcome.objects.get(name) for name in [names[0], *others]),
                    round(sum(cost.seconds for cost in spent), 1),
                    cell(outcome.error),
                    outcome.clip.path,
                ]
            )


def _write_scores(plan: Plan, name: str, results: Path) -> list[str]:
    files = [results / plan.score_task(name, video).output for video in plan.videos.values() if video.truth]
    done = [file for file in files if file.exists()]
    # No sequence has a hidden name. An empty draft withdraws earlier scores, which were of other masks.
    with publishing(results, name, ".scores") as draft:
        if not done:
            return []
        from uvos.scoring.sequence import SequenceScore
        from uvos.scoring.summary import combine

        title = plan.title if done == files else f"{plan.title}, only {len(done)} of {len(files)} sequences"
        scores = combine(map(SequenceScore.load, done), title)
        scores.write(draft / "scores" / name)
    return [f"{name} on {scores}"]


def _write_run(plan: Plan, path: Path) -> None:
    steps = plan.steps.values()
    weights = sorted({file for step in steps for file in step.weights.values()})
    record = {
        "versions": {"uvos": __version__} | {library: version(library) for library in _LIBRARIES},
        "methods": {name: variant.method for name, variant in plan.variants.items()},
        "settings": json.loads(plan.text)["settings"],
        "weights": {str(file): sha256(file) for file in weights},
        "models": {model.name: model.revision for model in plan.models},
        "caches": [f"{step.name}/{step.key}" for step in steps],
        "notes": [line for variant in plan.variants.values() for line in variant.mismatches],
    }
    write_text(path, f"{_SIGNATURE}\n{yaml.safe_dump(record, sort_keys=False, allow_unicode=True)}")
