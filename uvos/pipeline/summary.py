"""About a whole results folder (its tables, the scores, the report) and a run (run.yaml, its last lines)."""

import json
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path

import yaml

from uvos import __version__
from uvos.errors import UserError
from uvos.io.atomic import write_text
from uvos.io.fingerprints import sha256
from uvos.outputs.draft import drafting, remove_if_empty
from uvos.pipeline.answer_tables import EVENTS, TRACKS, write_answers
from uvos.pipeline.gathering import SCORE_FILES, gather, scored_on
from uvos.pipeline.holdings import Holdings
from uvos.pipeline.ledger import LEDGER
from uvos.pipeline.outcomes import failures, outcomes
from uvos.pipeline.plan import Plan
from uvos.pipeline.plan import Video as PlannedVideo
from uvos.pipeline.videos_table import VIDEOS, read_videos, write_videos
from uvos.report.run import Video

TABLES = "tables.md"
_RUN, REPORT = "run.yaml", "report.html"
_SIGNATURE = "# Written by uvos"
_LIBRARIES = ("torch", "numpy", "av")
_LISTED = 20


def check_ownership(results: Path) -> None:
    """Where no run has left its ledger or signed run.yaml, a file of these names is someone else's."""
    signed = results / _RUN
    if (results / LEDGER).exists() or (
        signed.is_file() and signed.read_bytes().startswith(_SIGNATURE.encode())
    ):
        return
    scores = [path for file in SCORE_FILES for path in results.glob(f"scores/*/{file}")]
    for path in [*(results / file for file in (_RUN, VIDEOS, EVENTS, TRACKS, REPORT, TABLES)), *scores]:
        if path.exists():
            raise UserError(f"{path}: not written by uvos; move it away or choose another results folder")


def write_summary(plan: Plan, output: Path) -> None:
    write_text(output, summarise(plan, Path.cwd()))


def summarise(plan: Plan, results: Path) -> str:
    """Describes whatever has been done, so it also serves after a failure. Returns the closing lines."""
    for earlier in (results / plan.summary).parent.glob("*.txt"):
        earlier.unlink()
    holdings = Holdings(results)
    ledger, labelled = holdings.ledger, any(video.truth for video in plan.videos.values())
    ledger.failures, ledger.methods, ledger.note = failures(plan, holdings), list(plan.variants), plan.note
    ledger.scored_on = scored_on(plan.title, plan.protocol) if labelled else None
    videos, scores = _describe(holdings, plan.videos.values(), _describe_run(plan))
    return _closing_lines(plan, videos, scores, results)


def refresh(results: Path) -> None:
    """After a correction. The record of the last run stays as it is."""
    _describe(Holdings(results))


def _describe(
    holdings: Holdings, clips: Iterable[PlannedVideo] = (), run: str | None = None
) -> tuple[list[Video], list[str]]:
    """Writes the summary's files. Returns each video, and the figures of the last run's scores."""
    from uvos.report.page import render_report

    results, ledger, asked = holdings.results, holdings.ledger, holdings.ledger.scored_on
    methods = list(dict.fromkeys([*ledger.methods, *(each for _, each, _ in holdings)]))
    sets = [each for method in methods for each in gather(method, holdings.of_method(method), asked)]
    shown = asked or next((each.on for each in sets), "")
    videos, costs = outcomes(holdings, shown, clips)

    with drafting(results, "the summary") as draft:
        figures = {each.folder: each.write(draft.folder) for each in sets}
        folders = {each.method: draft.folder / each.folder for each in sets if each.on == shown}
        others = [each for each in sets if each.on != shown]
        write_answers(draft.folder, holdings, methods)
        page = render_report(
            results, methods, videos, costs, folders, others, ledger.note, answers=draft.folder
        )
        write_text(draft.folder / REPORT, page)
        if run:
            write_text(draft.folder / _RUN, run)
        write_videos(draft.folder / VIDEOS, methods, videos, read_videos(results), ledger.renames)
        others_work = [TABLES] if run else [TABLES, _RUN]
        untouched = [file for file in others_work if file in ledger.files and (results / file).exists()]
        for file in (file for each in sets for file in each.unchanged(results, ledger.files)):
            (draft.folder / file).unlink()
            untouched.append(file)
        ledger.files = draft.replace(ledger.files, untouched, insist=True)
        ledger.describes, ledger.renames = holdings.fingerprint(), []
        ledger.save(draft)
    for method in methods:
        remove_if_empty(results / "scores" / method)
    return videos, [
        figures[each.folder] for each in sets if each.on == asked and each.method in ledger.methods
    ]


def about_names(plan: Plan) -> list[str]:
    """A line for each result that is not where the user would look for it."""
    paths = {video.name: video.path for video in plan.videos.values()}
    moved = [
        f"{paths[name]} is not known to be the footage that it was, so the earlier results of {name} are now "
        f"named {to}, as in masks/<method>/{to}"
        for name, to, aside in plan.renames
        if aside
    ]
    renamed = [
        f"in these results, {video.path} is named {video.name}"
        for video in plan.videos.values()
        if video.name != video.listed_as
    ]
    return _shortened(moved) + _shortened(renamed)


def _closing_lines(plan: Plan, videos: Sequence[Video], scores: list[str], results: Path) -> str:
    """They are about this run's videos and methods alone."""
    lengths = {video.name: video.length for video in plan.videos.values()}
    own = [video for video in videos if video.clip.name in lengths]
    done = [video for video in own if not video.error]
    found = [_found(video, list(plan.variants), lengths[video.clip.name]) for video in done]
    if len(done) > _LISTED:
        empty, doubtful = sum(video.is_empty for video in done), [each for each in done if each.is_doubtful]
        doubts = f", {len(doubtful)} doubtful" if doubtful else ""
        found = [f"{len(done)} videos done, {empty} with no moving object{doubts}; videos.csv lists them"]
        found += _shortened([_found(each, list(plan.variants), each.length) for each in doubtful])
    notes = [f"{each.clip.name}: {note}" for each in done if each.footage for note in each.footage.notes]
    failed = [f"FAILED {video.clip.name}: {video.error}" for video in own if video.error]
    if failed:
        failed = [
            f"{len(failed)} of {len(own)} videos failed; what was done is in {results}",
            *_shortened(failed),
        ]
    blocks = ["\n".join(found), "\n".join(_shortened(notes)), *scores, plan.note, "\n".join(failed)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _found(video: Video, methods: list[str], length: int) -> str:
    verdicts = ", ".join(
        f"{video.verdict(method)} ({method})" for method in methods if method in video.objects
    )
    earlier = (
        f", counting {video.length - length:,} frames from earlier runs" if video.length > length else ""
    )
    return f"{video.clip.name}: {verdicts}{earlier}"


def _shortened(lines: list[str]) -> list[str]:
    return lines[:_LISTED] + ["videos.csv lists the rest"] * (len(lines) > _LISTED)


def _describe_run(plan: Plan) -> str:
    stages = plan.stages.values()
    weights = sorted({file for stage in stages for file in stage.weights.values()})
    record = {
        "versions": {"uvos": __version__} | {library: version(library) for library in _LIBRARIES},
        "methods": {name: variant.method for name, variant in plan.variants.items()},
        "settings": json.loads(plan.text)["settings"],
        "weights": {str(file): sha256(file) for file in weights},
        "models": {model.name: model.revision for model in plan.models},
        "caches": [f"{stage.name}/{stage.key}" for stage in stages],
        "notes": [line for variant in plan.variants.values() for line in variant.mismatches],
    }
    return f"{_SIGNATURE}\n{yaml.safe_dump(record, sort_keys=False, allow_unicode=True)}"
