import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import uvos
from tests.scoring.cdnet_layouts import LEVELS, SHAPE, brute_force, figures, mean, random_video, save
from tests.scoring.layouts import boxes
from tests.scoring.layouts import save as save_ids
from uvos.errors import UserError
from uvos.io.datasets import open_dataset

VIDEOS = {"baseline": ["lane", "yard", "hall"], "thermal": ["park"]}


@pytest.fixture
def expected(tmp_path):
    """Writes dataset/, another tool's results/ and the same masks as ours/. Returns measures by video."""
    rng, measures = np.random.default_rng(0), {}
    for category, names in VIDEOS.items():
        for index, name in enumerate(names):
            labels, region, masks = random_video(tmp_path / "dataset" / category / name, rng, 5 + index)
            measures[name] = brute_force(labels[1:-1], masks[1:-1], region)
            save_ids(tmp_path / "ours" / name, masks * 3, [f"in{t + 1:06}" for t in range(len(masks))])
            for number, mask in enumerate(masks[1:-1], 2):
                shaded = np.where(mask, 255, rng.choice([0, 127], SHAPE)).astype(np.uint8)
                save(tmp_path / "results" / category / name / f"bin{number:06}.png", shaded)
    return measures


def overall(expected):
    return mean([mean([expected[name] for name in names]) for names in VIDEOS.values()])


@pytest.mark.parametrize(("masks", "root"), [("ours", "dataset"), ("results", "dataset"), ("results", "")])
def test_pixels_are_pooled_by_video_and_videos_averaged_by_category(tmp_path, expected, masks, root):
    scores, want = uvos.score(tmp_path / masks, tmp_path / root), overall(expected)
    assert figures(scores.summary.iloc[0], want) == pytest.approx(want)
    assert scores.summary.dataset[0] == "CDnet 2014, 4-sequence subset"
    for name, measures in expected.items():
        assert figures(scores.sequences.set_index("sequence").loc[name], want) == pytest.approx(measures)
    by_category = scores.categories.set_index("category")
    assert figures(by_category.loc["thermal"], want) == pytest.approx(expected["park"])
    assert scores.frames.query("sequence == 'lane'").frame.tolist() == ["in000002", "in000003", "in000004"]


def test_the_command_prints_and_writes_each_category(tmp_path, expected):
    table, want = tmp_path / "scores.csv", overall(expected)
    command = ["score", tmp_path / "results", tmp_path / "dataset", "--csv", table, "--cores", "2"]
    lines = subprocess.check_output([sys.executable, "-m", "uvos", *command], text=True).splitlines()
    assert [line.split()[0] for line in lines[2:]] == ["baseline", "thermal", "mean"]
    printed = dict(zip(lines[1].split(), map(float, lines[-1].split()[1:]), strict=True))
    assert printed == pytest.approx(want, abs=0.0051)
    rows = pd.read_csv(table, keep_default_na=False)
    assert rows.query("sequence == 'mean'").category.tolist() == ["baseline", "thermal", ""]
    assert figures(rows.iloc[-1], want) == pytest.approx(want, abs=0.00051)


@pytest.mark.parametrize("part", ["thermal", "thermal/park"])
def test_a_category_or_a_video_is_a_root_too(tmp_path, expected, part, monkeypatch):
    monkeypatch.chdir(tmp_path / "dataset" / part)
    for masks in (tmp_path / "results", tmp_path / "results" / part, tmp_path / "ours"):
        row = uvos.score(masks, ".").sequences.iloc[0]
        assert (row.category, row.f_measure) == ("thermal", pytest.approx(expected["park"]["f_measure"]))


def test_namesakes_in_two_categories_stay_apart(tmp_path, expected):
    for side in ("dataset", "results"):
        (tmp_path / side / "thermal/park").rename(tmp_path / side / "thermal/lane")
    f = uvos.score(tmp_path / "results", tmp_path / "dataset").sequences.set_index("sequence").f_measure
    assert f["thermal_lane"] == pytest.approx(expected["park"]["f_measure"])
    assert f["baseline_lane"] == pytest.approx(expected["lane"]["f_measure"])


def test_withheld_labels_need_no_mask_and_a_region_may_overhang(tmp_path, expected):
    video = tmp_path / "dataset/thermal/park"
    save(video / "groundtruth/gt000005.png", np.full(SHAPE, 85, np.uint8))
    (video / "temporalROI.txt").write_text("2 5\r\n")
    save(video / "ROI.bmp", np.pad(np.asarray(Image.open(video / "ROI.bmp")), (0, 7)))
    row = uvos.score(tmp_path / "results", tmp_path / "dataset", sequences="park").summary.iloc[0]
    assert figures(row, expected["park"]) == pytest.approx(expected["park"])


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("results/thermal/park/bin000002.png", None, r"bin000002\.png: no such mask"),
        ("results/thermal/park/bin000003.png", np.ones((9, 9), bool), r"bin000003\.png: is 9x9, but"),
        ("dataset/thermal/park/groundtruth/gt000003.png", None, r"gt000003\.png: missing"),
        ("dataset/thermal/park/ROI.bmp", None, r"ROI\.bmp: missing"),
        ("dataset/thermal/park/ROI.bmp", np.ones((9, 9), bool), r"ROI\.bmp: smaller than"),
        ("dataset/thermal/park/ROI.bmp", np.zeros(SHAPE, bool), "no pixel to score"),
        ("dataset/thermal/park/temporalROI.txt", None, r"temporalROI\.txt: missing"),
        ("dataset/thermal/park/temporalROI.txt", "2", "expected two frame numbers"),
        ("dataset/thermal/park/temporalROI.txt", "4 2", "no frames from 4 to 2"),
        ("dataset/thermal/park/temporalROI.txt", "2 99999999999", r"gt000006\.png: missing"),
    ],
)
def test_damage_is_named(tmp_path, expected, file, content, message):
    path = tmp_path / file
    path.unlink()
    if content is not None:
        path.write_text(content) if isinstance(content, str) else save(path, content)
    with pytest.raises(UserError, match=message):
        uvos.score(tmp_path / "results", tmp_path / "dataset")


def test_other_footage_beside_a_cdnet_video_is_not_dropped(tmp_path, expected):
    root = tmp_path / "dataset"
    assert len(open_dataset(root).sequences) == 4
    (root / "garden.mp4").touch()
    assert open_dataset(root) is None
    assert len(open_dataset(root, protocol="cdnet").sequences) == 4


def test_a_category_stays_text_in_a_spreadsheet(tmp_path, expected):
    (tmp_path / "dataset/thermal").rename(tmp_path / "dataset/=1+1")
    scores = uvos.score(tmp_path / "ours", tmp_path / "dataset")
    scores.write(tmp_path)
    assert scores.summary.dataset[0] == "Own labels"
    for table in ("categories.csv", "sequences.csv"):
        assert "'=1+1" in pd.read_csv(tmp_path / table).category.tolist()


def as_palette(greys):
    image = Image.fromarray(LEVELS.searchsorted(greys).astype(np.uint8))
    image.putpalette(LEVELS.repeat(3).tobytes())
    return image


@pytest.mark.parametrize(
    "picture", [Image.fromarray, as_palette, lambda greys: Image.fromarray(greys).convert("RGB")]
)
def test_own_labels_on_some_frames_of_some_clips(tmp_path, picture):
    rng, rows = np.random.default_rng(1), []
    for name, labelled in {"a": [0, 3], "b": [1, 2, 3], "unlabelled": []}.items():
        labels, masks = rng.choice(LEVELS, (4, *SHAPE)), rng.integers(0, 3, (4, *SHAPE))
        save_ids(tmp_path / "masks" / name, masks)
        (tmp_path / "labels" / name).mkdir(parents=True)
        for t in labelled:
            picture(labels[t]).save(tmp_path / "labels" / name / f"{t:05}.png")
        rows += [brute_force(labels[labelled], masks[labelled])] if labelled else []
    scores = uvos.score(tmp_path / "masks", tmp_path / "labels", "cdnet")
    assert figures(scores.summary.iloc[0], rows[0]) == pytest.approx(mean(rows))
    assert scores.categories is None


def test_every_id_of_own_labels_moves(tmp_path):
    save_ids(tmp_path / "labels/a", [boxes((1, 0, 10), (50, 10, 20), (170, 20, 30), (255, 30, 40))])
    save_ids(tmp_path / "masks/a", [boxes((7, 0, 15), (2, 30, 40))])
    row = uvos.score(tmp_path / "masks", tmp_path / "labels", "cdnet").summary.iloc[0]
    assert (row.recall, row.precision) == (50, 100)


def test_empty_masks_and_empty_labels(tmp_path):
    nothing, mover, unknown = boxes(), boxes((255, 0, 10)), boxes((170, 0, 10))
    clips = {
        "found": ([mover], [mover > 0]),
        "missed": ([mover], [nothing]),
        "quiet": ([nothing, unknown], [nothing, mover > 0]),
        "alarmed": ([nothing, nothing], [nothing, mover > 0]),
    }
    for name, (labels, masks) in clips.items():
        save_ids(tmp_path / "masks" / name, masks)
        for t, greys in enumerate(labels):
            save(tmp_path / "labels" / name / f"{t:05}.png", greys)
    scores = uvos.score(tmp_path / "masks", tmp_path / "labels", "cdnet")
    row = scores.summary.iloc[0]
    assert (row.recall, row.precision, row.f_measure) == pytest.approx((50, 100 / 3, 100 / 3))
    assert "nothing moves: 4, of which 1 got an object (25.0%)" in str(scores)


def test_zipped_masks(tmp_path, expected):
    shutil.make_archive(tmp_path / "zipped/park", "zip", tmp_path / "ours/park")
    row = uvos.score(tmp_path / "zipped", tmp_path / "dataset", sequences="park").summary.iloc[0]
    assert figures(row, expected["park"]) == pytest.approx(expected["park"])
