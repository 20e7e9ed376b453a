import json
import shutil
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from tests.scoring.layouts import blobs, boxes, davis, fbms, save
from uvos.errors import UserError
from uvos.scoring.sequence import SequenceScore, score_sequence
from uvos.scoring.summary import combine, score

ONE, TWO, EMPTY = boxes((1, 0, 10)), boxes((1, 0, 10), (2, 20, 40)), boxes()


@pytest.fixture
def masks(tmp_path):
    return tmp_path / "masks"


@pytest.fixture
def root(tmp_path):
    return tmp_path / "dataset"


def test_davis_2016_merges_objects_and_drops_the_first_and_last_frames(masks, root):
    davis(root, {"clip": [TWO] * 4}, 2016, "Annotations")
    save(masks / "clip", [TWO * 3, ONE], ["00001", "00002"])
    frames = score(masks, root).frames
    assert frames.frame.tolist() == ["00001", "00002"]
    assert frames.j.tolist() == pytest.approx([100, 100 / 3])


def test_t_leaves_out_the_unstable_sequences(masks, root):
    davis(root, {"cows": [ONE] * 4, "dog": [ONE] * 4}, 2016, "Annotations")
    save(masks / "cows", [ONE] * 4)
    save(masks / "dog", [ONE, ONE, boxes((1, 0, 50)), ONE])
    assert score(masks, root).summary.t_mean[0] == pytest.approx(0, abs=1e-3)
    assert np.isnan(score(masks, root, stability=False).summary.t_mean[0])


def test_davis_2017_names_rows_by_true_object_and_averages_over_objects(masks, root):
    davis(root, {"a": [TWO] * 2, "b": [ONE] * 2})
    save(masks / "a", [boxes((3, 0, 10), (1, 20, 30), (2, 50, 60))] * 2)
    save(masks / "b", [EMPTY] * 2)
    scores = score(masks, root)
    rows = scores.sequences[["sequence", "object", "matched", "j_mean"]].to_numpy().tolist()
    assert rows == [["a", 1, 3, 100], ["a", 2, 1, 50], ["b", 1, 0, 0]]
    assert scores.summary.j_mean[0] == 50


def test_void_counts_for_nothing(masks, root):
    davis(root, {"clip": [boxes((1, 0, 10), (255, 10, 30)), boxes((255, 10, 30))]})
    save(masks / "clip", [boxes((1, 0, 25)), boxes((1, 10, 25))])
    summary = score(masks, root).summary
    assert (summary.objects[0], summary.jf_mean[0]) == (1, 100)


@pytest.mark.parametrize(("label", "expected"), [(20, 100), (21, 0)])
def test_only_twenty_proposals_compete(masks, root, label, expected):
    davis(root, {"clip": [ONE]})
    others = [(other, 30 + other, 31 + other) for other in range(1, 26) if other != label]
    save(masks / "clip", [boxes((label, 0, 10), *others)])
    scores = score(masks, root)
    assert scores.summary.j_mean[0] == expected
    assert "Only the 20 lowest ids" in str(scores)
    assert score(masks, root, "own").summary.j_mean[0] == 100


def test_semi_supervised_labels_are_marked_in_the_output(masks, root, tmp_path):
    davis(root, {"clip": [ONE]}, labels="Annotations")
    save(masks / "clip", [ONE])
    scores = score(masks, root, "davis2017-semi")
    scores.write_csv(tmp_path / "scores.csv")
    table = pd.read_csv(tmp_path / "scores.csv")
    assert table.sequence.tolist() == ["clip", "mean"]
    assert all("semi-supervised labels" in text for text in [str(scores), *table.dataset])


@pytest.mark.parametrize("protocol", ["davis2016", "davis2017", "own"])
def test_the_way_that_masks_are_saved_changes_no_score(tmp_path, protocol):
    rng = np.random.default_rng(0)
    clips = {side: [blobs(rng, (40, 60), 1) for _ in range(4)] for side in ("truth", "masks")}
    for side, frames in clips.items():
        save(tmp_path / side, frames)
    expected = score(tmp_path / "masks", tmp_path / "truth", protocol).summary
    for convert in (
        lambda ids: ids,
        lambda ids: ids * 255,
        lambda ids: ids > 0,
        lambda ids: ids * np.uint16(999),
    ):
        for side, frames in clips.items():
            for t, ids in enumerate(frames):
                Image.fromarray(convert(ids)).save(tmp_path / side / f"{t:05}.png")
            assert score(tmp_path / "masks", tmp_path / "truth", protocol).summary.equals(expected)


def test_own_labels_on_some_frames(masks, root):
    save(root / "street", [boxes((128, 0, 10)), boxes((128, 0, 10), (255, 20, 40))], ["00001", "00003"])
    save(root / "still", [EMPTY])
    save(masks / "street", [EMPTY, ONE, EMPTY, boxes((1, 0, 10), (1, 20, 40))])
    save(masks / "still", [ONE])
    scores = score(masks, root)
    assert scores.sequences.object.tolist() == [0, 128, 255]
    summary = scores.summary.iloc[0]
    assert (summary.objects, summary.spurious_ids, summary.merged_j) == (2, 1, 50)
    assert summary.j_mean == pytest.approx(100 * (1 + 1 / 3 + 1 + 0) / 4)


def test_labels_of_one_unnamed_clip_go_with_the_only_clip_that_has_masks(masks, root):
    save(root, [ONE])
    save(masks / "street", [ONE])
    assert score(masks, root).sequences.sequence.tolist() == ["street"]
    shutil.make_archive(masks / "park", "zip", masks / "street")
    with pytest.raises(UserError, match=r"labels of one clip, but .* has park, street; choose with"):
        score(masks, root)
    assert score(masks, root, sequences="park").summary.j_mean[0] == 100


def test_a_misspelt_protocol_is_refused(masks, root):
    davis(root, {"clip": [ONE] * 3}, 2016, "Annotations")
    save(masks / "clip", [ONE] * 3)
    with pytest.raises(UserError, match="no protocol davis-2016; choose from davis2016, "):
        score(masks, root, "davis-2016")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (shutil.rmtree, "masks/b: no masks"),
        (lambda folder: (folder / "00001.png").unlink(), r"masks/b/00001\.png: no such mask"),
        (lambda folder: save(folder, [ONE.T] * 3), r"masks/b/0000\d\.png: is 40x60, but .* is 60x40"),
    ],
)
@pytest.mark.parametrize(("protocol", "workers"), [("davis2016", 1), ("davis2017", 1), ("own", 2)])
def test_a_gap_or_wrong_size_is_an_error(masks, root, damage, message, protocol, workers):
    davis(root, {"a": [ONE] * 3, "b": [ONE] * 3})
    save(masks / "a", [ONE] * 3)
    damage(save(masks / "b", [ONE] * 3))
    with pytest.raises(UserError, match=message):
        score(masks, root, protocol, workers=workers)


def test_an_unlabelled_split_cannot_be_scored(masks, root):
    davis(root, {"clip": [ONE]}, 2019, labels=None, split="test-dev")
    with pytest.raises(UserError, match="no public ground truth"):
        score(save(masks / "clip", [ONE]).parent, root, split="test-dev")


def test_saved_results_of_zipped_masks_combine_to_the_same_tables(masks, root, tmp_path):
    rng, results = np.random.default_rng(0), []
    for name in "ab":
        stems = fbms(root, name, [blobs(rng, (40, 60), 3) for _ in range(3)])
        save(masks / name, [blobs(rng, (40, 60), 4) for _ in stems], stems)
        zipped = tmp_path / "zipped" / name
        shutil.make_archive(zipped, "zip", masks / name)
        scored = score_sequence(zipped, root / "Testset" / name / "GroundTruth", "fbms", name)
        results.append(SequenceScore.from_fields(json.loads(json.dumps(asdict(scored)))))
    direct = score(masks, root)
    combine(results, direct.summary.dataset[0]).write(tmp_path)
    for name in ("summary", "sequences", "frames"):
        written = pd.read_csv(tmp_path / f"{name}.csv")
        pd.testing.assert_frame_equal(written, getattr(direct, name), atol=1e-3, check_dtype=False)


def test_fbms_measures_worked_by_hand(masks, root):
    """Of 2,400 pixels, 100 and 200 are objects. One cluster covers both, so the smaller goes unmatched."""
    stems = fbms(root, "clip", [boxes((1, 0, 10), (2, 20, 40), (4, 50, 60))])
    save(masks / "clip", [np.minimum(TWO, 1)], stems)
    summary = score(masks, root).summary.iloc[0]
    precision, recall = (1 + 1 + 2 / 3) / 3, (1 + 0 + 1) / 3
    assert (summary.precision, summary.recall) == pytest.approx((100 * precision, 100 * recall))
    assert summary.f_measure == pytest.approx(200 * precision * recall / (precision + recall))
    assert (summary.extracted, summary.objects, summary.merged_j, summary.merged_f_measure) == (
        1,
        2,
        100,
        100,
    )


def test_fbms_pools_frames_and_weighs_the_pixels_of_coloured_labels(masks, root):
    weights = np.full(ONE.shape, 255, np.uint8)
    weights[:, 5:10] = 51
    stems = fbms(root, "clip", [ONE * 3] * 2, weights)
    save(masks / "clip", [ONE, boxes((1, 0, 5))], stems)
    summary = score(masks, root).summary.iloc[0]
    background = 2 * (2400 - 100 - 150 * 0.8)
    assert summary.recall == pytest.approx(50 * (1 + 110 / 120))
    assert summary.precision == pytest.approx(50 * (background / (background + 10) + 1))
    assert summary.merged_j == 75


def test_a_cut_off_fbms_definition_is_an_error(masks, root):
    save(masks / "clip", [ONE] * 2, fbms(root, "clip", [ONE] * 2))
    definition = root / "Testset/clip/GroundTruth/clipDef.dat"
    definition.write_text(definition.read_text().rpartition("Frame number")[0])
    with pytest.raises(UserError, match=r"clipDef\.dat: .*1 of 2 frames"):
        score(masks, root)
