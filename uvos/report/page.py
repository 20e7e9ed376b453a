"""Assembling the report. Its tables list every video, but only a bounded number get pictures."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, cast

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from uvos.io.datasets import Protocol
from uvos.report.detail import Detail, look_closely, overlay_link
from uvos.report.run import Cost, ScoreLink, Video
from uvos.report.scores import MethodScores
from uvos.scoring.published import comparable

MOST_DETAILED_VIDEOS = 20
MOST_DETAILED_METHODS = 4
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
    """``folders`` has, by method, the scores to set side by side. ``answers`` holds the two tables."""
    scores = {method: MethodScores(folder) for method, folder in folders.items()}
    summary = next((each.summary for each in scores.values()), {})
    protocol = cast(Protocol, summary.get("protocol", "own"))
    details = _details(results, methods[:MOST_DETAILED_METHODS], videos, scores, protocol)
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("report.html").render(
        note=note,
        methods=methods,
        videos=videos,
        scores=scores,
        other_scores=other_scores,
        summary=summary,
        measures={key: label for key, label in _MEASURES.items() if summary.get(key)},
        published=comparable(summary["dataset"], protocol) if summary else [],
        totals={method: _totals(method, videos) for method in methods},
        details=details,
        anchors={detail.video.clip.name: f"video-{index}" for index, detail in enumerate(details)},
        overlay=lambda method, video: overlay_link(results, method, video.clip.name),
        stages=_stages(costs),
    )
    return page.encode(errors="replace").decode()


def _details(
    results: Path,
    methods: Sequence[str],
    videos: Sequence[Video],
    scores: Mapping[str, MethodScores],
    protocol: Protocol,
) -> list[Detail]:
    """The lowest scores first; without ground truth, the videos in which something moves."""

    def priority(video: Video) -> tuple[float, bool]:
        figures = (scores[method].headline(video.clip.name) for method in methods if method in scores)
        return min((each for each in figures if each is not None), default=101), not any(
            video.objects.values()
        )

    finished = [video for video in videos if video.footage and video.objects.keys() & set(methods)]
    chosen = sorted(finished, key=priority)[:MOST_DETAILED_VIDEOS]
    names = [video.clip.name for video in chosen]
    j = {method: scores[method].j_by_frame(names) for method in methods if method in scores}
    return [
        look_closely(
            results,
            video,
            [method for method in methods if method in video.objects],
            {method: values[video.clip.name] for method, values in j.items()},
            protocol,
        )
        for video in chosen
    ]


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
