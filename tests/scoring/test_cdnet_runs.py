"""The cdnet protocol through the workflow: scores/, the console and the report."""

import numpy as np
import pandas as pd
import pytest

from tests.pipeline.checkout import Checkout, read_masks, sliding_square, write_frames
from tests.report.test_report import cells
from tests.scoring.cdnet_layouts import brute_force, figures, mean, save, write_video


def labelled_square(seed):
    frames, masks = sliding_square(5, seed)
    labels = 255 * masks
    labels[:, 44:50], labels[:, 16:20] = 50, 170
    return frames, labels


def test_a_run_on_a_cdnet_root(tmp_path):
    checkout, root, results = Checkout.copy(tmp_path), tmp_path / "dataset", tmp_path / "results"
    region, labels = np.ones((64, 96), bool), {}
    region[:, :20] = False
    for seed, video in enumerate(["baseline/lane", "thermal/park"]):
        frames, labels[video] = labelled_square(seed)
        write_video(root / video, labels[video], region, (2, 4), frames)

    def expected(video, span):
        masks = read_masks(results / "masks/toy" / video.split("/")[1])
        return brute_force(labels[video][span], masks[span], region)

    console = checkout.run(input=root)
    lane, park = (expected(video, slice(1, 4)) for video in labels)
    want = mean([lane, park])
    summary = pd.read_csv(results / "scores/toy/summary.csv").iloc[0]
    assert figures(summary, want) == pytest.approx(want, abs=1e-3)
    assert "toy on CDnet 2014, 2-sequence subset (protocol cdnet" in console
    page = (results / "report.html").read_text()
    assert [float(row[4]) for row in cells(page, "videos")] == pytest.approx(
        [lane["f_measure"], park["f_measure"]], abs=0.051
    )
    assert [row[0] for row in cells(page, "categories")] == ["baseline", "thermal"]
    assert sorted(map(float, cells(page, "methods")[0][3:])) == pytest.approx(
        sorted(want.values()), abs=0.006
    )
    assert page.count('alt="truth"') == 6

    (root / "baseline/lane/temporalROI.txt").write_text("5 5")
    (root / "thermal").rename(root / "shadow")
    checkout.run(input=root)
    categories = pd.read_csv(results / "scores/toy/categories.csv", index_col="category").f_measure
    again = {"baseline": expected("baseline/lane", slice(4, 5))["f_measure"], "shadow": park["f_measure"]}
    assert categories.to_dict() == pytest.approx(again, abs=1e-3)


def test_a_run_with_own_labels_for_some_frames_of_one_clip(tmp_path):
    checkout, results = Checkout.copy(tmp_path), tmp_path / "results"
    frames, labels = labelled_square(0)
    for name in ("labelled", "other"):
        write_frames(tmp_path / "clips" / name, frames)
    for t in (1, 3):
        save(tmp_path / f"labels/labelled/{t:05}.png", labels[t])
    checkout.run(input="clips", truth="labels", protocol="cdnet")
    want = brute_force(labels[[1, 3]], read_masks(results / "masks/toy/labelled")[[1, 3]])
    summary = pd.read_csv(results / "scores/toy/summary.csv").iloc[0]
    assert figures(summary, want) == pytest.approx(want, abs=1e-3)
    page = (results / "report.html").read_text()
    assert [bool(row[4]) for row in cells(page, "videos")] == [True, False]
    assert "toy F-measure" in page
    assert "J&amp;F" not in page
