"""The shipped weights, through every stage, on generated clips with exact masks."""

import numpy as np
import pytest

from tests.clips import WEIGHTS, Memory, cues, labels_of, run_stages
from uvos.demo.scene import Actor, Camera, Scene, line
from uvos.errors import UserError
from uvos.io.frames import resize_labels
from uvos.scoring.matching import score_objects
from uvos.stage import Job
from uvos.tmnet import objects
from uvos.tmnet.stages import MulticutSettings, NetworkSettings, TmnetSettings, stages

SIZE = (240, 426)
RED, BLUE = (190, 30, 30), (40, 70, 190)


def tmnet(**settings):
    return stages(cues(), TmnetSettings(**settings), WEIGHTS)


def scored(masks, found):
    return score_objects(zip(masks, found, strict=True))


@pytest.fixture(scope="module")
def touching():
    """Two cars that overlap from the first frame to the last, behind which a third is parked."""
    actors = [
        Actor("car", 0.25, (0.82, 0.52), RED),
        Actor("car", 0.36, line((0.52, 0.66), (0.47, 0.66), 6), RED, label=1),
        Actor("car", 0.4, line((0.26, 0.77), (0.33, 0.77), 6), BLUE, label=2),
    ]
    frames, masks = Scene(actors, 6, SIZE, Camera(pan=(0.004, 0))).clip()
    done = {}
    return frames, masks, labels_of(tmnet(), frames, done), done


def cues_of(done):
    return {name: done[name] for name in ("frames", "flow", "features", "edges")}


def test_touching_objects_keep_separate_ids_and_the_parked_one_gets_none(touching):
    _, masks, found, _ = touching
    assert all(((mask[:-1] == 1) & (mask[1:] == 2)).any() for mask in masks)
    matching = scored(masks, found)
    assert matching.j.min() > 0.65
    assert matching.spurious == matching.switches.sum() == 0


def test_confidence_is_given_for_exactly_the_ids_in_each_frame(touching):
    _, _, found, done = touching
    for frame, labels in enumerate(found):
        ids, confidence = done["tracks"].get("confidence", frame).T
        assert sorted(ids) == np.unique(labels)[1:].tolist()
        assert ((confidence > 0.5) & (confidence <= 1)).all()


def test_the_result_does_not_depend_on_the_ranges(touching):
    frames, _, found, done = touching
    split = labels_of(tmnet(), frames, cues_of(done), chunk=2)
    np.testing.assert_array_equal(split, found)


def test_the_pixel_grid_finds_the_same_objects(touching):
    frames, masks, _, done = touching
    settings, out = MulticutSettings(graph="pixels"), Memory()
    objects.run(Job(range(1), len(frames), done, out), settings)  # One frame takes a second.
    assert scored(masks[:1], [resize_labels(out.get("detections", 0), SIZE)]).j.min() > 0.6


@pytest.mark.parametrize("ablation", [{}, {"attention": False}, {"refinement": False}])
def test_the_papers_form_and_each_ablation_have_shipped_weights_that_find_the_cars(touching, ablation):
    frames, masks, _, done = touching
    stage = tmnet(network=NetworkSettings(heads=False, **ablation))
    found = labels_of(stage, frames, cues_of(done))
    assert scored(np.sign(masks), np.sign(found)).j.mean() > 0.7


def test_an_ablation_with_heads_says_what_to_set(touching):
    frames, *_, done = touching
    with pytest.raises(UserError, match=r"tmnet\.network\.heads=false"):
        labels_of(tmnet(network=NetworkSettings(attention=False)), frames, cues_of(done))


def test_an_object_that_leaves_for_ten_frames_gets_its_id_back():
    path = [*line((0.3, 0.72), (0.36, 0.72), 4), *[None] * 10, *line((0.7, 0.72), (0.64, 0.72), 4)]
    frames, masks = Scene([Actor("car", 0.35, path, label=1)], len(path), SIZE).clip()
    found = labels_of(tmnet(), frames)
    assert scored(masks, found).j[0, [0, 1, -2, -1]].min() > 0.7
    assert not np.any(found[5:13])


def test_no_id_crosses_a_cut():
    car = Actor("car", 0.35, line((0.3, 0.72), (0.34, 0.72), 3), label=1)
    first, second = (Scene([car], 3, SIZE, seed=seed).clip()[0] for seed in (0, 1))
    found = labels_of(tmnet(), first + [np.rot90(frame, 2).copy() for frame in second])
    before, after = (set(np.unique(shot)) - {0} for shot in (found[:3], found[3:]))
    assert before and after and not before & after


PARKED = [Actor("car", 0.35, (0.4, 0.72)), Actor("ball", 0.12, (0.8, 0.8))]
STILL = {
    "still": lambda: Scene(PARKED, 3, SIZE).clip()[0],
    "pan": lambda: Scene(PARKED, 5, SIZE, Camera(pan=(0.01, 0.003))).clip()[0],
    "zoom": lambda: Scene(PARKED, 5, SIZE, Camera(zoom=1.015)).clip()[0],
    "one frame": lambda: Scene(PARKED, 1, SIZE).clip()[0],
    "40 x 40 pan": lambda: Scene(PARKED, 2, (40, 40), Camera(pan=(0.03, 0))).clip()[0],
    "black": lambda: [np.zeros((67, 101, 3), np.uint8)] * 2,
}


@pytest.mark.parametrize("name", STILL)
def test_where_nothing_moves_the_masks_are_empty(name):
    frames = STILL[name]()
    out = run_stages(tmnet(), frames)
    for frame, rgb in enumerate(frames):
        np.testing.assert_array_equal(
            out.get("labels", frame), np.zeros(rgb.shape[:2], np.uint16), strict=True
        )
        assert out.get("confidence", frame).shape == (0, 2)
