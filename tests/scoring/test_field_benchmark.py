import sys

import numpy as np

from tests.pipeline.checkout import REPOSITORY, run, write_frames
from tests.scoring.layouts import save


def test_an_earlier_run_is_scored_beside_knn(tmp_path):
    """A bright square crosses in the last ten frames. The run has half of it, and one stray speck."""
    truth = np.zeros((40, 32, 96), np.uint8)
    for step in range(10):
        truth[30 + step, 8:24, 8 * step : 8 * step + 16] = 255
    for name in ("2027", "unlabelled"):
        write_frames(tmp_path / "clips" / name, 40 + truth // 2)
    write_frames(tmp_path / "labels/2027", truth)
    masks = truth // 255
    masks[:, 16:] = 0
    masks[3, 0, 0] = 1
    save(tmp_path / "results/masks/fusion/2027", masks)
    (tmp_path / "results/videos.csv").write_text("video,seconds\nunlabelled,9.0\n2027,4.5\n")

    command = [sys.executable, REPOSITORY / "benchmarks/field.py", "clips", "labels", "--results", "results"]
    printed = run(command, tmp_path, environment={"PYTHONPATH": str(REPOSITORY)})
    heading, _, *rows = (line.strip("| ").split(" | ") for line in printed.splitlines() if "|" in line)
    clip, _ = (dict(zip(heading, row, strict=True)) for row in rows)
    assert [clip[name] for name in ("Clip", "Idle frames", "uvos F", "uvos seconds")] == [
        "2027",
        "30",
        "66.6",
        "4.5",
    ]
    assert clip["uvos idle frames with an object, %"] == "3.3"
    assert float(clip["KNN F"]) > 90
    assert clip["KNN idle frames with an object, %"] == "0.0"
