"""Assembling the report. Every video has a timeline and paths; only a few have their pictures embedded."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from uvos.io.datasets import Protocol
from uvos.io.masks import MOST_PALETTE_OBJECTS, colours
from uvos.io.text import cell
from uvos.report.answers import Answers
from uvos.report.records import Records, printable
from uvos.report.run import Cost, ScoreLink, Video
from uvos.report.scores import MethodScores
from uvos.report.worst import WorstFrame, worst_frames
from uvos.scoring.published import comparable

MOST_EMBEDDED_VIDEOS = 20
MOST_EMBEDDED_METHODS = 4
_PAGE_POINTS = 100_000  # for all the paths on the page
_FEWEST_POINTS = 60  # for the paths of one method in one video
_WEB = Path(__file__).with_name("web")
_MEASURES = {
    "jf_mean": "J&F",
    "j_mean": "J mean",
    "j_recall": "J recall",
    "j_decay": "J decay",
    "f_mean": "F mean",
    "f_recall": "F recall",
    "f_decay": "F decay",
    "t_mean": "T",
    "merged_j": "J, objects merged",
    "precision": "Precision",
    "recall": "Recall",
    "f_measure": "F-measure",
    "specificity": "Specificity",
    "fpr": "FPR",
    "fnr": "FNR",
    "pwc": "PWC",
    "false_alarm_rate": "Idle frames with an object",
    "hota": "HOTA",
    "deta": "DetA",
    "assa": "AssA",
    "idf1": "IDF1",
    "mota": "MOTA",
}


def render_report(
    results: Path,
    methods: Sequence[str],
    videos: Sequence[Video],
    costs: Sequence[Cost],
    folders: Mapping[str, Path],
    other_scores: Sequence[ScoreLink] = (),
    note: str = "",
    answers: Path | None = None,
) -> str:
    """``folders`` has, by method, the scores to set side by side. ``answers`` holds events.csv and
    tracks.csv.
    """
    scores = {method: MethodScores(folder) for method, folder in folders.items()}
    summary = next((each.summary for each in scores.values()), {})
    protocol = cast(Protocol, summary.get("protocol", "own"))
    j, pictured = _j_by_frame(videos, scores), methods[:MOST_EMBEDDED_METHODS]
    first = {method: _videos_to_embed(method, videos, scores.get(method)) for method in methods}

    def worst(method: str, video: Video) -> list[WorstFrame]:
        masks = results / "masks" / method / video.clip.name if method in pictured else None
        return worst_frames(video, j.get(video.clip.name, {}).get(method, {}), masks, protocol)

    runs = sum(bool(count) for video in videos for count in video.objects.values())
    records = Records(
        results,
        Answers(answers),
        j,
        embedded={(video.clip.name, method) for method in pictured for video in first[method]},
        points=max(_FEWEST_POINTS, _PAGE_POINTS // max(1, runs)),
    )
    page = (
        _environment()
        .get_template("report.html")
        .render(
            note=note,
            methods=methods,
            videos=videos,
            records=records,
            results=str(results.absolute()),
            palette=_palette(),
            scores=scores,
            other_scores=other_scores,
            summary=summary,
            measures={key: label for key, label in _MEASURES.items() if summary.get(key)},
            published=comparable(summary["dataset"], protocol) if summary else [],
            totals={method: _totals(method, videos) for method in methods},
            lowest=first,
            worst=worst,
            stages=_stages(costs),
        )
    )
    return printable(page)


def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(_WEB),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["printable"] = printable
    environment.globals["source"] = lambda name: (_WEB / name).read_text("utf-8")
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment


def _videos_to_embed(method: str, videos: Sequence[Video], scores: MethodScores | None) -> list[Video]:
    """The lowest scores; without ground truth, the videos in which something moves."""

    def priority(video: Video) -> tuple[float, bool]:
        score = scores.headline(video.clip.name) if scores else None
        return np.inf if score is None else score, not video.objects[method]

    finished = [video for video in videos if video.footage and method in video.objects]
    return sorted(finished, key=priority)[:MOST_EMBEDDED_VIDEOS]


def _j_by_frame(
    videos: Sequence[Video], scores: Mapping[str, MethodScores]
) -> dict[str, dict[str, dict[int, float]]]:
    """By video, method and frame, for those that were scored."""
    footage = {video.clip.name: video.footage for video in videos if video.footage}
    j: dict[str, dict[str, dict[int, float]]] = defaultdict(dict)
    for method, own in scores.items():
        for name, by_name in own.j_by_frame(footage).items():
            if by_name:
                frames = enumerate(map(cell, footage[name].names))
                j[name][method] = {index: by_name[frame] for index, frame in frames if frame in by_name}
    return j


def _palette() -> list[str]:
    """Each id's hue in the masks and the overlay, made bright enough for a thin line."""
    dark = colours(np.arange(1, MOST_PALETTE_OBJECTS + 1))
    return [f"#{bytes(rgb).hex()}" for rgb in (64 + 176 * np.sqrt(dark / 255)).astype(np.uint8)]


def _totals(method: str, videos: Sequence[Video]) -> dict[str, int]:
    counts = [video.objects[method] for video in videos if method in video.objects]
    return {"videos": len(counts), "objects": sum(counts)}


def _stages(costs: Sequence[Cost]) -> list[dict[str, Any]]:
    jobs = defaultdict(list)
    for cost in costs:
        jobs[cost.stage].append(cost)
    total = sum(cost.seconds for cost in costs) or 1
    return [
        {
            "name": name,
            "jobs": len(own),
            "seconds": (seconds := sum(cost.seconds for cost in own)),
            "share": 100 * seconds / total,
            "peak_mb": max(cost.peak_mb for cost in own),
        }
        for name, own in jobs.items()
    ]
