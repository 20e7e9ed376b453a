"""A clip that is measured and drawn span by span, against the same clip published in one piece."""

import av
import numpy as np
import pytest
from pandas.testing import assert_frame_equal

from tests.io.samples import read_all
from tests.outputs.scenes import Scene, squares, texture
from tests.outputs.test_corrections import outputs
from uvos import load

IDLE = range(70, 170)
LABELS = squares(
    220,
    (1, range(40), (4, 4), (1, 0)),
    (2, range(20, 60), (80, 30), (-1, 0)),
    (2, range(60, 180), (40, 30), (0, 0)),
    (3, range(175, 220), (4, 50), (1.5, 0)),
)
CUTS = [30, 66, 112, 113, 190]
"""In motion, at rest, among idle frames, and around a span in which no group of pictures begins."""


@pytest.fixture
def scenes(tmp_path):
    """The camera pans for the first 50 frames."""
    ground = texture((72, 150))
    views = np.stack([ground[:, min(frame, 50) :][:, :96] for frame in range(len(LABELS))])
    pictures = np.where(LABELS[..., None] > 0, np.uint8([250, 220, 40]), views)
    whole = Scene(tmp_path, LABELS, pictures)
    return whole, Scene(tmp_path / "spans", LABELS, pictures, whole.source)


def assert_alike(whole, spans):
    assert outputs(spans.results) == outputs(whole.results)
    ours, expected = load(spans.results), load(whole.results)
    assert_frame_equal(ours.events, expected.events)
    # The camera's fit starts from the step before, which a span's first frame lacks.
    assert_frame_equal(ours.tracks, expected.tracks, rtol=0.005)
    (footage, pictures), (expected, drawn) = (
        read_all(scene.results / "overlays/m/cam.mp4") for scene in (spans, whole)
    )
    assert footage.times == expected.times
    assert np.abs(np.int16(pictures) - drawn).mean((1, 2, 3)).max() < 6


def test_spans_give_the_same_results_with_corrections_and_filters(scenes):
    whole, spans = scenes
    for settings in ({}, {"filters": {"min_duration": 1.7}, "exports": ["mot"]}):
        whole.run(idle=IDLE, **settings), spans.run(idle=IDLE, cuts=CUTS, **settings)
        assert_alike(whole, spans)
        if not settings:  # Among the idle frames.
            whole.edit("split 1 --at 4"), spans.edit("split 1 --at 4")
    assert [np.unique(mask).tolist() for mask in spans.masks()[[10, 99, 100]]] == [[0], [0, 1], [0, 4]]
    whole.edit("undo"), spans.edit("undo")
    assert_alike(whole, spans)


def test_a_joined_overlay_has_whole_groups_so_that_a_correction_can_replace_one(scenes):
    _, spans = scenes
    spans.run(idle=IDLE, cuts=CUTS)
    with av.open(spans.results / "overlays/m/cam.mp4") as overlay:
        keys = [index for index, packet in enumerate(overlay.demux()) if packet.size and packet.is_keyframe]
        assert keys == [0, 50, 100] and overlay.duration / 1e6 == pytest.approx(220 / 25)


def test_spans_are_added_to_an_earlier_part(scenes):
    for scene, cuts in zip(scenes, ([], [60]), strict=True):
        scene.run(frames={"end": 2})
        scene.run(frames={"start": 2}, cuts=cuts)
    assert_alike(*scenes)
