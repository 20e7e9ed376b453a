"""Other methods' masks must get the scores that were published for them."""

import json

import pandas as pd
import pytest

from uvos.io.clips import frame_files
from uvos.io.datasets import open_dataset
from uvos.io.masks import write_mask
from uvos.io.text import read_lines
from uvos.scoring.summary import score
from uvos.scoring.truth import read_truth


@pytest.mark.parametrize(
    ("peer", "dataset", "protocol"),
    [
        ("davis2016/matnet", "DAVIS2016", "davis2016"),
        ("davis2016/andiff", "DAVIS2016", "davis2016"),
        ("davis2017/rvos", "DAVIS2017", "davis2017-semi"),
    ],
)
def test_published_scores(data, peer, dataset, protocol):
    scores = score(data / "peers" / peer, data / dataset, protocol, workers=2)
    expected = pd.read_csv(data / "peers/expected.csv", index_col="masks").loc[peer, "j_mean":"t_mean"]
    for measure, value in expected.dropna().items():
        assert scores.summary[measure][0] == pytest.approx(value, abs=1.0 if measure == "t_mean" else 0.1)

    if protocol == "davis2016":
        published = json.loads((data / f"peers/{peer}_per_frame.json").read_text())
        for name, frames in scores.frames.groupby("sequence"):
            for measure in "JF":
                ours = frames[measure.lower()].to_numpy() / 100
                assert ours == pytest.approx(list(map(float, published[name][measure])), abs=0.001)


def test_ags_gets_its_published_score_on_all_30_sequences_without_their_frames(data, tmp_path):
    for part in ("ImageSets", "Annotations_unsupervised"):
        (tmp_path / part).symlink_to(data / "DAVIS2017-unsupervised" / part)
    summary = score(data / "peers-2017/ags", tmp_path, split="val-all", workers=2).summary.iloc[0]
    assert summary.sequences == 30
    assert summary.jf_mean == pytest.approx(57.5, abs=0.05)


def test_fbms_labels_fit_their_frames_and_score_full_marks_against_themselves(data, tmp_path):
    for sequence in open_dataset(data / "FBMS").sequences:
        truth, frames = read_truth(sequence.truth, "fbms"), frame_files(sequence.frames)
        lines = read_lines(next(sequence.truth.glob("*Def.dat")))
        numbers = [int(lines[at + 1]) for at, line in enumerate(lines) if line == "Frame number:"]
        assert truth.frames == [frames[number].stem for number in numbers]
        (tmp_path / sequence.name).mkdir()
        for frame in truth.frames:
            write_mask(tmp_path / sequence.name / f"{frame}.png", truth.read(frame) * 3, 99)
    summary = score(tmp_path, data / "FBMS").summary.iloc[0]
    assert (summary.jf_mean, summary.merged_j, summary.f_measure) == pytest.approx((100, 100, 100))
    assert summary.extracted == summary.objects == 21
