"""``sensitivity`` chooses among tracks that are already there."""

import numpy as np
import pytest

from tests.clips import WEIGHTS, cues, run_stages
from uvos.fusion.evidence import LOGIT_STEP
from uvos.fusion.stages import FusionSettings, stages
from uvos.io.memory import Memory
from uvos.tracking.calibration import Evidence, probability


def fusion(sensitivity):
    return stages(cues(), FusionSettings(sensitivity=sensitivity), WEIGHTS, "balanced")


@pytest.mark.parametrize(("sensitivity", "kept"), [(0.05, [1]), (0.5, [1, 2]), (0.8, [1, 2, 3])])
def test_tracks_are_kept_or_listed_as_doubtful(sensitivity, kept):
    """Tracks 1 and 2 are outlined; 3 is known only to the motion network."""
    cells = np.zeros((8, 24), np.uint16)
    cells[2:6, 1:5], cells[2:6, 9:13], cells[2:6, 19:23] = 1, 2, 3
    pixels, rows = np.kron(cells, np.ones((2, 2), np.uint16)), np.float32([[1, 0.99], [2, 0.6], [3, 0.3]])
    logits = np.stack([np.where(pixels, 3, -3) / LOGIT_STEP] * 3).astype(np.int8)
    fields = {
        "motion": {"logits": logits},
        "detections": {"detections": cells},
        "link": {
            "members": np.float32([[id, id, 0.08, 0, 0, 1, 0, 0, 1] for id in (1, 2, 3)]).ravel(),
            "confidence": rows,
            "kinds": np.float32([[1, 1], [2, 2], [3, 3]]),
        },
        "outlines": {"labels": pixels * (pixels < 3)},
    }
    done = {stage: Memory({(name, 0): value for name, value in own.items()}) for stage, own in fields.items()}
    out = run_stages(fusion(sensitivity), [None], done)
    assert np.array_equal(out.get("labels", 0), pixels * np.isin(pixels, kept))
    assert np.array_equal(out.get("confidence", 0), rows[: len(kept)])
    assert out.get("kinds", 0).tolist() == [[id, id] for id in kept]
    assert np.array_equal(out.get("doubtful", 0), rows[len(kept) :])


def test_no_stage_before_the_last_depends_on_sensitivity():
    low, high = fusion(0.2), fusion(0.8)
    assert low != high and low.needs == high.needs and not low.gpu


def test_a_strong_lasting_track_is_likely_and_a_faint_flicker_is_not():
    lasting = Evidence(
        strength=6,
        duration=np.log(30),
        size=np.log(0.01),
        upstaged=0,
        opportunity=np.log(12),
        rarity=0,
    )
    flicker = lasting._replace(strength=0.5, duration=0, size=np.log(0.001))
    likely, unlikely = probability(np.array([lasting, flicker]), WEIGHTS["verdict"])
    assert likely > 0.9 and unlikely < 0.1
