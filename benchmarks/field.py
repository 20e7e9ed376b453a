"""Score uvos beside OpenCV's KNN background subtractor on labelled footage, under the cdnet protocol.

python benchmarks/field.py VIDEOS LABELS [--results DIR] [--sequences A,B] [--quality fast]

LABELS holds <clip>/<frame>.png for any frames of any clips. It prints a Markdown table.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

import uvos
from uvos.errors import UserError
from uvos.io.clips import Clip, find_clips
from uvos.io.datasets import choose, own_truth
from uvos.io.decode import probe, read_frames
from uvos.io.footage import FrameSettings
from uvos.io.masks import mask_path, write_mask
from uvos.io.text import cell

MEDIAN_PIXELS = 5
"""The side of the filter that clears KNN's specks."""
KNN_FOREGROUND = 255
"""Shadows get a lower value."""
HEADINGS = {"f_measure": "F", "false_alarm_rate": "idle frames with an object, %", "seconds": "seconds"}


def labelled_clips(videos: Path, labels: Path, wanted: Sequence[str]) -> list[Clip]:
    found = (clip for clip in find_clips(videos) if not clip.path.resolve().is_relative_to(labels.resolve()))
    clips = {clip.name: clip for clip in found}
    return [clips[name] for name in own_truth(labels, choose(clips, wanted, videos))]


def run_uvos(arguments: argparse.Namespace, names: list[str], results: Path) -> float:
    """Returns the wall time in seconds, start-up included."""
    command = [sys.executable, "-m", "uvos", "run", arguments.videos, "--results", results]
    command += ["--method", arguments.method, "--quality", arguments.quality]
    start = time.perf_counter()
    if subprocess.call([*command, "--set", f"sequences={json.dumps(names)}"], stdout=sys.stderr):
        raise UserError("uvos failed")
    return time.perf_counter() - start


def job_seconds(results: Path, names: list[str]) -> list[float]:
    table = pd.read_csv(results / "videos.csv", converters={"video": str})
    seconds = dict(zip(table.video, table.seconds, strict=True))
    return [seconds.get(cell(name), np.nan) for name in names]


def run_knn(clip: Clip, masks: Path) -> float:
    """Returns the seconds from footage to PNG masks.

    uvos sees the whole clip, so KNN learns from all of it first; it would else mark its first frames whole.
    """
    start = time.perf_counter()
    footage = probe(clip.path, FrameSettings())
    everything = clip.path, footage, range(len(footage)), footage.size
    cv2.setRNGSeed(0)  # It renews its samples at random.
    subtractor = cv2.createBackgroundSubtractorKNN()
    for rgb in read_frames(*everything):
        subtractor.apply(rgb)
    masks.mkdir(parents=True)
    for name, rgb in zip(footage.names, read_frames(*everything), strict=True):
        moving = (subtractor.apply(rgb) == KNN_FOREGROUND).view(np.uint8)
        write_mask(mask_path(masks, name), cv2.medianBlur(moving, MEDIAN_PIXELS), objects=1)
    return time.perf_counter() - start


def figures(masks: Path, labels: Path, names: list[str], seconds: list[float]) -> pd.DataFrame:
    """A row for each of ``names``, then one for all: mean F, pooled idle frames and total seconds."""
    scores = uvos.score(masks, labels, "cdnet", sequences=names)
    clips = scores.sequences.set_index("sequence").loc[names].assign(seconds=seconds)
    total = scores.summary.assign(seconds=sum(seconds)).set_axis([f"**All {len(names)}**"])
    return pd.concat([clips, total])


def markdown(sides: dict[str, pd.DataFrame]) -> str:
    columns = {
        f"{side} {heading}": ["-" if np.isnan(value) else f"{value:.1f}" for value in table[measure]]
        for measure, heading in HEADINGS.items()
        for side, table in sides.items()
    }
    idle = next(iter(sides.values())).idle_frames
    rows = [
        ["Clip", "Idle frames", *columns],
        ["---", *["--:"] * (1 + len(columns))],
        *zip(idle.index, map(str, idle), *columns.values(), strict=True),
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def compare(arguments: argparse.Namespace, scratch: Path) -> None:
    clips = labelled_clips(arguments.videos, arguments.labels, arguments.sequences)
    names, results = [clip.name for clip in clips], arguments.results or scratch / "uvos"
    wall = None if arguments.results else run_uvos(arguments, names, results)
    ours = figures(results / "masks" / arguments.method, arguments.labels, names, job_seconds(results, names))
    seconds = [run_knn(clip, scratch / "knn" / clip.name) for clip in clips]
    print(markdown({"uvos": ours, "KNN": figures(scratch / "knn", arguments.labels, names, seconds)}))
    print("\nuvos's seconds are summed over its jobs." + (f" The run took {wall:.1f} s." if wall else ""))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("videos", type=Path)
    parser.add_argument("labels", type=Path)
    parser.add_argument("--sequences", type=lambda text: text.split(","), default=(), metavar="A,B")
    parser.add_argument("--method", default="fusion", help="default: fusion")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--quality", default="balanced", help="default: balanced")
    source.add_argument(
        "--results", type=Path, metavar="DIR", help="score this run's masks and rerun nothing"
    )
    try:
        with tempfile.TemporaryDirectory(prefix="uvos-bench-") as scratch:
            compare(parser.parse_args(), Path(scratch))
    except UserError as error:
        sys.exit(str(error))
    except OSError as error:
        sys.exit(f"{error.filename}: {error.strerror}")


if __name__ == "__main__":
    main()
