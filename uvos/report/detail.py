"""The close look at one video: its chart, and each method's overlay, strip and worst frames."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from uvos.errors import UserError
from uvos.io.datasets import Protocol
from uvos.io.decode import read_frames
from uvos.io.footage import Footage
from uvos.io.frames import resize_labels
from uvos.io.masks import open_masks, read_mask
from uvos.io.text import cell
from uvos.outputs.manifest import reopen
from uvos.outputs.overlay import draw_objects
from uvos.report.chart import Chart, chart
from uvos.report.run import Video
from uvos.report.scores import read_rows
from uvos.report.strip import inline, thumbnail_shape
from uvos.scoring.mot_truth import MotTruth
from uvos.scoring.truth import read_truth

_WORST_FRAMES = 3


@dataclass(frozen=True)
class Comparison:
    frame: str
    j: float
    truth: str
    found: str


@dataclass(frozen=True)
class Panel:
    overlay: str | None
    strip: dict[str, Any] | None
    worst: list[Comparison]


@dataclass(frozen=True)
class Detail:
    video: Video
    chart: Chart | None
    panels: dict[str, Panel]


def look_closely(
    results: Path,
    video: Video,
    methods: Sequence[str],
    j_by_name: Mapping[str, Mapping[str, float]],
    protocol: Protocol,
) -> Detail:
    """``j_by_name`` holds J by method and frame name, where there is ground truth."""
    footage, name = video.footage, video.clip.name
    assert footage is not None
    frames = {cell(frame): index for index, frame in enumerate(footage.names)}
    j = {
        method: {frames[frame]: value for frame, value in values.items() if frame in frames}
        for method, values in j_by_name.items()
    }
    j = {method: j[method] for method in methods if j.get(method)}
    plot: Chart | None
    if j:
        plot = chart("J over time", j, footage.times, top=100)
    else:
        tables = {method: results / "objects" / method / f"{name}.csv" for method in methods}
        areas = {method: area for method in methods if (area := _coverage(tables[method], footage, frames))}
        plot = (
            chart("Share of the frame that moving objects cover, %", areas, footage.times) if areas else None
        )
    panels = {}
    for method in methods:
        panels[method] = Panel(
            overlay_link(results, method, name),
            _strip(video.strips.get(method)),
            _worst(results / "masks" / method / name, video, j.get(method, {}), protocol),
        )
    return Detail(video, plot, panels)


def overlay_link(results: Path, method: str, sequence: str) -> str | None:
    overlay = f"overlays/{method}/{sequence}.mp4"
    return quote(overlay) if (results / overlay).exists() else None


def _strip(file: Path | None) -> dict[str, Any] | None:
    try:
        return json.loads(file.read_bytes()) if file else None
    except OSError, ValueError:  # It lies in the cache.
        return None


def _coverage(table: Path, footage: Footage, frames: Mapping[str, int]) -> dict[int, float]:
    shares = dict.fromkeys(range(len(footage)), 0.0)
    try:
        for row in read_rows(table):
            shares[frames[row["frame"]]] += 100 * int(row["area"]) / (footage.size[0] * footage.size[1])
    except (
        OSError,
        KeyError,
        TypeError,
        ValueError,
        ZeroDivisionError,
    ):  # The table is the user's to edit or delete.
        return {}
    return shares


def _worst(masks: Path, video: Video, j: Mapping[int, float], protocol: Protocol) -> list[Comparison]:
    """The lowest J in each third of the clip, since the lowest three are mostly neighbours."""
    footage = video.footage
    if not j or video.truth is None or footage is None:
        return []
    shape, comparisons = thumbnail_shape(footage.size), []
    try:
        truth = MotTruth(video.truth) if protocol == "mot" else read_truth(video.truth, protocol)
        found = open_masks(masks)
        readable = reopen(video.clip.path, footage)
        for part in np.array_split(list(j), min(len(j), _WORST_FRAMES)):
            frame = min(part.tolist(), key=j.__getitem__)
            name = footage.names[frame]
            [rgb] = read_frames(video.clip.path, readable, range(frame, frame + 1), shape)
            if isinstance(truth, MotTruth):
                true = truth.draw(footage.positions[frame] + 1, footage.size)
            else:
                true = truth.read(name)
            pair = true, read_mask(found / f"{name}.png")
            drawn = (draw_objects(rgb, resize_labels(ids.astype(np.int32), shape)) for ids in pair)
            comparisons.append(Comparison(name, j[frame], *map(inline, drawn)))
    except UserError:  # A file has gone since it was scored. The rest of the report still stands.
        return []
    return comparisons
