"""The mot protocol: its figures against TrackEval's, its layouts, and files as people save them."""

import shutil

import numpy as np
import pandas as pd
import pytest

from tests.scoring.layouts import save
from tests.scoring.mot_cases import BENCHMARKS, DRAWN, SIZE, paint, write_boxes, write_cases, write_sequence
from tests.scoring.trackeval_figures import FIGURES
from uvos.errors import UserError
from uvos.io.datasets import open_dataset
from uvos.scoring.mot_truth import MotTruth
from uvos.scoring.summary import score
from uvos.scoring.tracking import score_tracks

ROWS, MASKS = DRAWN["swap"]
SWAP_IDF1 = pytest.approx(100 * 4 / 6)


@pytest.fixture
def masks(tmp_path):
    return save(tmp_path / "masks/street", MASKS).parent


@pytest.mark.parametrize("benchmark", BENCHMARKS)
def test_the_figures_are_trackevals(tmp_path, benchmark):
    score(*write_cases(tmp_path, BENCHMARKS[benchmark])).write_csv(tmp_path / "ours.csv")
    expected = pd.read_csv(FIGURES, index_col=["benchmark", "sequence"]).loc[benchmark]
    ours = pd.read_csv(tmp_path / "ours.csv", index_col="sequence")[expected.columns]
    pd.testing.assert_frame_equal(ours, expected, check_like=True, rtol=0, atol=0.001)


def test_the_measures_take_any_similarity_and_any_ids():
    frames = [([-5], [10**9], [[0.52]])] * 3 + [([-5], [0], [[0.52]]), ([], [], np.empty((0, 0)))]
    measures = score_tracks(frames).measures()
    assert (measures["idf1"], measures["mota"]) == (3 / 4, 3 / 4)
    # Ten of the 19 alphas lie below 0.52. Three matches have an association of 3/4, and one of 1/4.
    assert measures["hota"] == pytest.approx(10 / 19 * (10 / 16) ** 0.5)
    assert set(score_tracks([]).measures().values()) == {0}
    with pytest.raises(ValueError, match=r"frame 0: .* \(1, 2\), not \(2, 1\)"):
        score_tracks([([1], [1, 2], np.ones((2, 1)))])


def test_frames_csv_places_the_switches(masks, tmp_path):
    frames = score(masks, write_boxes(tmp_path / "street.txt", ROWS)).frames
    assert frames.set_index("frame").id_switches.to_dict() == {f"{t:05}": 2 * (t == 4) for t in range(6)}


@pytest.mark.parametrize(
    ("file", "given"),
    [
        ("street.txt", "."),
        ("street.txt", "street.txt"),
        ("street/gt/gt.txt", "."),
        ("street/gt/gt.txt", "street"),
        ("street/gt/gt.txt", "street/gt"),
        ("street/gt/gt.txt", "street/gt/gt.txt"),
        ("train/street/gt/gt.txt", "."),
        ("gt/gt.txt", "."),
        ("gt.txt", "."),
    ],
)
def test_the_layout_picks_the_protocol(masks, tmp_path, file, given):
    write_boxes(tmp_path / "labels" / file, ROWS)
    scores = score(masks, tmp_path / "labels" / given)
    assert (scores.summary.protocol[0], scores.sequences.sequence.tolist()) == ("mot", ["street"])
    assert scores.summary.idf1[0] == SWAP_IDF1


def test_both_forms_may_mix_and_masks_come_before_boxes(masks, tmp_path):
    labels = write_boxes(tmp_path / "labels/street.txt", ROWS).parent
    write_boxes(labels / "park.2/gt/gt.txt", ROWS)
    save(masks / "park.2", MASKS)
    assert score(masks, labels).sequences.sequence.tolist() == ["park.2", "street"]
    save(labels / "street", MASKS)
    assert score(masks, labels).summary.protocol[0] == "own"
    assert score(masks, labels, "mot").summary.idf1[0] == SWAP_IDF1


def test_a_benchmarks_sequence_takes_no_other_clips_masks(masks, tmp_path):
    with pytest.raises(UserError, match="masks/TUD-Campus: no masks"):
        score(masks, write_sequence(tmp_path / "TUD-Campus", ROWS, 6))


def test_splits_and_titles(tmp_path):
    for name in ("MOT20-01", "MOT20-02", "MOT20-03", "MOT20-05"):
        save(write_sequence(tmp_path / "train" / name, ROWS, 6) / "img1", MASKS)
    save(write_sequence(tmp_path / "test/MOT20-04", [], 6) / "img1", MASKS)
    shutil.rmtree(tmp_path / "test/MOT20-04/gt")
    assert open_dataset(tmp_path).title == open_dataset(tmp_path / "train").title == "MOT20 train"
    assert open_dataset(tmp_path / "train/MOT20-01").title == "MOT20 train, 1-sequence subset"
    assert [each.truth for each in open_dataset(tmp_path, "test").sequences] == [None]
    with pytest.raises(UserError, match="split test has no public ground truth"):
        score(tmp_path, tmp_path, split="test")
    with pytest.raises(UserError, match="cannot be scored with protocol cdnet"):
        score(tmp_path, tmp_path, "cdnet")
    (tmp_path / "holiday.mp4").touch()
    assert open_dataset(tmp_path) is None
    (tmp_path / "train/MOT20-02/gt/gt.txt").unlink()
    with pytest.raises(UserError, match=r"MOT20-02/gt/gt\.txt: missing"):
        open_dataset(tmp_path, protocol="mot")


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n") + "\r\n \r\n",
        lambda text: text.replace(",", " , ").replace("\n", " \n "),
        lambda text: text.replace(",", "\t"),
        lambda text: text.replace(",", "  "),
        lambda text: text.replace(",", ";") + ";;;;;;;;;\n",
        lambda text: text.replace(",", ".0,").replace("\n", ",\n"),
        lambda text: text.replace(",1,-1,-1,-1", ""),
        lambda text: text.replace(",-1\n", "\n"),
        lambda text: "\n".join(reversed(text.splitlines())),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(masks, tmp_path, resave):
    file = write_boxes(tmp_path / "street.txt", ROWS)
    file.write_bytes(resave(file.read_text()).encode())
    summary = score(masks, file).summary
    assert (summary.idf1[0], summary.deta[0]) == (SWAP_IDF1, 100)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("frame,id,x,y,w,h", "expected numbers"),
        ("2,1,11,11,20", "expected numbers"),
        ("2,1,11,,20,20,1,1,1", "expected numbers"),
        ("2,1,nan,11,20,20,1,1,1", "expected numbers"),
        ("2,1,11,11,20,20", "has 6 columns"),
        ("1,1,51,11,20,20,1,1,1", "id 1 is in frame 1 twice"),
        ("0,1,11,11,20,20,1,1,1", "frame 0, but .* count from 1"),
        ("7,1,11,11,20,20,1,1,1", "frame 7, but seqinfo.ini gives 6"),
        ("2.5,1,11,11,20,20,1,1,1", "frame 2.5 and id 1 must be whole"),
        ("2,1,11,11,20,20,0.93,1,1", "confidence 0.93"),
        ("2,1,11,11,20,20,1,14,1", "MOTChallenge has no class 14"),
    ],
)
def test_a_bad_line_is_named(masks, tmp_path, line, message):
    folder = write_sequence(tmp_path / "street", [["1,1,11,11,20,20,1,1,1"], [], [line]], 6)
    with pytest.raises(UserError, match=rf"gt\.txt: line 3: {message}"):
        score(masks, folder)


def test_labels_that_would_score_nothing_or_the_wrong_size_are_refused(masks, tmp_path):
    with pytest.raises(UserError, match="has no pedestrian"):
        score(masks, write_boxes(tmp_path / "cars.txt", [(1, 1, 11, 11, 20, 20, 1, 3, 1)]))
    folder = write_sequence(tmp_path / "street", ROWS, 6, (240, 320))
    with pytest.raises(UserError, match=r"00000\.png: is 160x120, but .*seqinfo\.ini has 320x240"):
        score(masks, folder)
    (folder / "seqinfo.ini").write_text("seqLength=6")
    with pytest.raises(UserError, match=r"seqinfo\.ini: expected \[Sequence\]"):
        score(masks, folder)


@pytest.mark.parametrize(
    ("numbers", "length", "message"),
    [
        ([0, 1, 3, 4, 5, 6], None, r"no mask for frame 3 of 7, after 00001\.png"),
        ([0, 1, 2, 3, 4], None, "no mask for frame 6 of 6"),
        ([2, 3, 4, 5, 6, 7], None, "no mask for frame 1 of 7"),
        ([1, 2, 3, 4, 5, 6], 7, "no mask for frame 7 of 7"),
        (range(7), 6, "has masks up to frame 7, but"),
    ],
)
def test_masks_that_might_be_out_of_step_are_refused(tmp_path, numbers, length, message):
    masks = save(tmp_path / "masks", MASKS[:1] * len(numbers), [f"{number:05}" for number in numbers])
    truth = write_sequence(tmp_path / "a", ROWS, length) if length else write_boxes(tmp_path / "a.txt", ROWS)
    with pytest.raises(UserError, match=message):
        score(masks, truth)


def test_zipped_masks_of_any_names_do_where_the_length_is_known(tmp_path):
    folder = save(tmp_path / "loose", MASKS, [f"shot_{80 + 5 * t}" for t in range(6)])
    shutil.make_archive(tmp_path / "masks/street", "zip", folder)
    frames = score(tmp_path / "masks", write_sequence(tmp_path / "street", ROWS, 6)).frames
    assert frames.frame[frames.id_switches > 0].tolist() == ["shot_100"]


def test_the_report_draws_the_boxes_that_count(tmp_path):
    rows = [
        (2, 0, 5, 7, 3, 4, 1),
        (2, 9, -3, -3, 30, 30, 1),
        (2, 4, 60, 60, 9, 9, 0),
        (1, 9, 80, 80, 9, 9, 1),
    ]
    drawn = MotTruth(write_boxes(tmp_path / "a.txt", rows)).draw(2, SIZE)
    assert np.array_equal(drawn, paint((2, 1, 1, 26, 26), (1, 5, 7, 3, 4)))
