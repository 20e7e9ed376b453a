"""The mot protocol through the workflow: scores/, the console and the report."""

import pandas as pd
import pytest

from tests.pipeline.checkout import Checkout, read_masks, sliding_square, write_frames
from tests.report.test_report import cells
from tests.scoring.mot_cases import write_boxes, write_sequence
from tests.scoring.trackeval_figures import tracker_rows
from uvos.scoring.summary import score

FRAMES, SQUARES = sliding_square(5)
ROWS = list(tracker_rows(SQUARES))


def test_a_run_on_a_mot_root(tmp_path):
    checkout, root, results = Checkout.copy(tmp_path), tmp_path / "MOT15/train", tmp_path / "results"
    for name in ("TUD-Campus", "Venice-2"):
        frames = write_frames(write_sequence(root / name, ROWS, 5, (64, 96)) / "img1", FRAMES)
        for number, file in enumerate(sorted(frames.iterdir()), 1):
            file.rename(frames / f"{number:06}.png")
    console = checkout.run(input=root)
    assert "toy on MOT15 train, 2-sequence subset (protocol mot" in console
    alone = score(results / "masks/toy", root).summary
    pd.testing.assert_frame_equal(pd.read_csv(results / "scores/toy/summary.csv"), alone, atol=0.001)

    # As truth, the masks' own boxes get full marks; and beside two objects that are never found, a third.
    unseen = [(t, label, label, 60, 4, 4, 1, -1, -1, -1) for t in range(1, 6) for label in (80, 90)]
    for name, missed in (("TUD-Campus", []), ("Venice-2", unseen)):
        found = list(tracker_rows(read_masks(results / "masks/toy" / name)))
        assert len(found) == 5
        write_boxes(root / name / "gt/gt.txt", found + missed)
    checkout.run(input=root)
    assert pd.read_csv(results / "scores/toy/sequences.csv").mota.tolist() == [100, 33.333]
    page = (results / "report.html").read_text()
    assert "toy HOTA" in page
    assert [row[4] for row in cells(page, "videos")] == ["100.0", "57.7"]
    assert cells(page, "methods")[0][3:] == ["70.7", "50.0", "100.0", "66.7", "50.0"]
    assert page.count('alt="truth"') == 6

    (results / ".manifests/toy/Venice-2.json").write_text("")  # As after a power cut.
    checkout.run(input=root, sequences="TUD-Campus")
    assert pd.read_csv(results / "scores/toy/sequences.csv").mota[0] == 100


@pytest.mark.parametrize("file", ["street.txt", "street/gt/gt.txt"])
def test_a_run_with_own_boxes_counts_frames_by_their_place(tmp_path, file):
    checkout, results = Checkout.copy(tmp_path), tmp_path / "results"
    street = write_frames(tmp_path / "clips/street", FRAMES)
    for number, frame in enumerate(sorted(street.iterdir())):
        frame.rename(street / f"IMG_{500 + 10 * number}.png")
    write_frames(tmp_path / "clips/other", FRAMES)
    write_boxes(tmp_path / "labels" / file, [row for row in ROWS if row[0] == 2])
    assert "toy on Own labels (protocol mot; sequences: 1)" in checkout.run(input="clips", truth="labels")
    frames = pd.read_csv(results / "scores/toy/frames.csv")
    assert len(frames) == 5
    assert frames.frame[frames.tp > 0].tolist() == ["IMG_510"]
