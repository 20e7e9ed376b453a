"""A run on a part of a clip is scored on that part, and its title says so."""

import pandas as pd
import pytest

from tests.pipeline.checkout import Checkout, sliding_square, write_frames
from tests.scoring.layouts import boxes, save
from tests.scoring.mot_cases import write_sequence
from uvos.errors import UserError
from uvos.scoring.sequence import score_sequence
from uvos.scoring.summary import combine

# The object moves further than its width, so a mask fits only its own frame's label.
LABELS = [boxes((1, 10 * frame, 10 * frame + 8)) for frame in range(6)]
BOXES = [(frame + 1, 1, 10 * frame + 1, 11, 8, 10, 1) for frame in range(6)]
MEASURES = {
    "own": "j_mean",
    "davis2016": "j_mean",
    "davis2017": "j_mean",
    "cdnet": "f_measure",
    "mot": "hota",
}


def score_part(folder, protocol, frames, is_part=True):
    positions = {f"{frame:05}": frame for frame in frames}
    masks = save(folder / "masks", [LABELS[frame] for frame in frames], list(positions))
    truth = (
        write_sequence(folder / "truth", BOXES, 6, LABELS[0].shape)
        if protocol == "mot"
        else save(folder / "truth", LABELS)
    )
    return combine([score_sequence(masks, truth, protocol, "clip", True, positions, is_part)], "Clips")


@pytest.mark.parametrize("protocol", MEASURES)
@pytest.mark.parametrize("frames", [(1, 2, 3), (1, 3, 4)])
def test_a_part_is_scored_against_its_own_frames(tmp_path, protocol, frames):
    scores = score_part(tmp_path, protocol, frames)
    assert scores.summary[MEASURES[protocol]][0] == pytest.approx(100)
    assert scores.frames.frame.tolist() == [f"{frame:05}" for frame in frames]
    left_out = 1 if protocol == "davis2016" else 3
    assert scores.summary.dataset[0] == f"Clips, without {left_out} of the labelled frames"


@pytest.mark.parametrize("protocol", MEASURES)
def test_a_whole_clip_needs_a_mask_for_every_label(tmp_path, protocol):
    with pytest.raises(UserError, match=r"00004\.png: no such mask|no mask for frame 5"):
        score_part(tmp_path, protocol, range(4), is_part=False)


def test_only_a_whole_clip_has_a_temporal_stability(tmp_path):
    whole = score_part(tmp_path / "whole", "davis2016", range(6)).summary
    assert whole.dataset[0] == "Clips" and whole.t_mean.notna()[0]
    assert score_part(tmp_path / "part", "davis2016", (1, 3)).summary.t_mean.isna()[0]


def test_a_part_without_labels_is_an_error(tmp_path):
    with pytest.raises(UserError, match="no labelled frame is among those run"):
        score_part(tmp_path, "davis2016", [0])


@pytest.mark.parametrize(("part", "scored"), [("{end: 0.1}", [0, 1, 2]), ("{stride: 2}", [0, 2, 4])])
def test_a_run_on_a_part_scores_itself(tmp_path, part, scored):
    frames, masks = sliding_square()
    write_frames(tmp_path / "clip", frames)
    write_frames(tmp_path / "labels", masks)
    console = Checkout.copy(tmp_path).run(input="clip", truth="labels", frames=part)
    assert "toy on Own labels, without 3 of the labelled frames" in console
    assert pd.read_csv(tmp_path / "results/scores/toy/frames.csv").frame.tolist() == scored
