"""Movers of 20 pixels in 1080p, on ground that hides them from the network's view of the whole frame."""

import cv2
import numpy as np
import pytest

import uvos
from tests.clips import WEIGHTS, cues, run_stages
from tests.fusion.scenarios import gravel, with_beetles
from uvos.fusion.specks import travels
from uvos.fusion.stages import FusionSettings, tracker


def test_small_animals_on_gravel_are_found_and_a_clock_is_not():
    ground, paths = gravel(), [[(500 + 2 * t, 400), (1300 - 7 * t, 700 + 4 * t)] for t in range(14)]
    frames = [with_beetles(ground, places) for places in paths]
    for t, frame in enumerate(frames):
        cv2.putText(frame, f"12:00:{t // 3:02d}", (40, 60), cv2.FONT_HERSHEY_SIMPLEX, 1, (255,) * 3, 2)
    found = uvos.segment(frames, quality="fast")
    ids = np.array(
        [
            [mask[y - 6 : y + 7, x - 10 : x + 11].max() for x, y in places]
            for mask, places in zip(found, paths, strict=True)
        ]
    )
    assert sorted(sorted(set(own) - {0}) for own in ids.T) == [[1], [2]]
    # In so short a clip, the slow one is partly in the background, and shows as its two ends.
    assert ids[2:].all()
    assert found.max() == 2


def test_close_ups_do_not_depend_on_the_ranges():
    ground = gravel()
    frames = [cv2.resize(with_beetles(ground, [(500 + 5 * t, 400)]), (854, 480)) for t in range(18)]
    settings = FusionSettings(motion={"reach": 1, "pooling": 0})
    _, motion, _ = tracker(cues(patches=100), settings, WEIGHTS)
    done = {}
    whole = run_stages(motion, frames, done)
    del done["motion"]
    parted = run_stages(motion, frames, done, chunk=5)
    for frame in range(len(frames)):
        assert whole.get("logits", frame)[0].max() > 0
        assert np.array_equal(whole.get("logits", frame), parted.get("logits", frame))


@pytest.mark.parametrize(
    ("xs", "lasting", "expected"),
    [
        ([0, 3, 6, 9, 12, 15], False, True),
        ([0, 0.3, 0.6, 0.9, 1.2, 1.5], True, True),
        ([0, 1, 2, 3, 4, 5], False, False),
        ([0, 2, 4, 4, 2, 0], True, False),
        ([0, 0, 0, 0, 3, 3], True, False),
    ],
    ids=["darts", "creeps", "a gust", "sways", "a digit changes"],
)
def test_only_a_path_that_leads_somewhere_travels(xs, lasting, expected):
    assert travels(np.c_[xs, np.zeros(len(xs))], lasting) == expected
