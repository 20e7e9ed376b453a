"""The whole method on generated clips with exact masks."""

from functools import cache

import numpy as np
import pytest

from tests.clips import WEIGHTS, cues, labels_of
from tests.fusion.scenarios import SCENARIOS, SIZE, STILL
from uvos.demo.scene import Actor, Scene, line
from uvos.fusion.stages import FusionSettings, stages
from uvos.scoring.matching import score_objects
from uvos.tracking.kinds import KINDS
from uvos.tracking.settings import ObjectSettings


def fusion(quality="fast"):
    return stages(cues(patches=400), FusionSettings(), WEIGHTS, quality)


@cache
def tracked(name):
    frames, truth = SCENARIOS[name].clip()
    done = {}
    return frames, truth, labels_of(fusion(), frames, done), done


def assert_found(truth, labels, least=0.8):
    matching = score_objects(zip(truth, labels, strict=True))
    assert matching.j.mean(1).min() > least
    assert matching.switches.sum() == matching.spurious == 0
    return matching


@pytest.mark.parametrize("name", SCENARIOS)
def test_each_object_keeps_one_id_and_nothing_else_is_marked(name):
    _, truth, labels, _ = tracked(name)
    whole = np.array([[(mask == id).sum() for mask in truth] for id in range(1, np.max(truth) + 1)])
    mostly_in_view = whole > 0.3 * whole.max(1, keepdims=True)
    assert assert_found(truth, labels).j[mostly_in_view].min() > 0.5


def test_without_pauses_an_object_is_marked_only_while_it_moves():
    frames, _, _, done = tracked("waits, drives, pauses and drives on")
    settings = FusionSettings(memory={"pauses": False})
    before = {stage: done[stage] for stage in ("frames", "scan", "flow", "features", "motion")}
    marked = np.any(labels_of(stages(cues(patches=400), settings, WEIGHTS, "fast"), frames, before), (1, 2))
    assert marked[9:14].all() and not marked[:3].any() and not marked[19:21].any()


@pytest.mark.parametrize("name", STILL)
def test_a_still_scene_gives_empty_masks(name):
    assert not np.any(labels_of(fusion(), STILL[name].clip()[0]))


@pytest.mark.parametrize("name", ["waits, drives, pauses and drives on", "leaves for ten frames and returns"])
def test_state_handed_between_ranges_gives_the_same_masks(name):
    frames, _, whole, done = tracked(name)
    split = labels_of(
        fusion(), frames, {stage: done[stage] for stage in ("frames", "flow", "features")}, chunk=7
    )
    assert np.array_equal(whole, split)


def test_no_id_crosses_a_cut():
    first, second = (tracked(name)[0][:5] for name in ("passes a parked look-alike", "enters late"))
    labels = labels_of(fusion(), first + [255 - frame for frame in second])
    before, after = set(np.unique(labels[:5])), set(np.unique(labels[5:]))
    assert len(before) == len(after) == 2
    assert before & after == {0}


def test_no_id_passes_to_another_object_across_a_cut_between_similar_scenes():
    path = line((0.3, 0.72), (0.45, 0.72), 6)
    car = Scene([Actor("car", 0.3, path, label=1)], 6, SIZE, seed=0)
    ball = Scene([Actor("ball", 0.14, path[::-1], label=1)], 6, SIZE, seed=3)
    labels = labels_of(fusion(), car.clip()[0] + ball.clip()[0])
    before, after = set(np.unique(labels[:6])), set(np.unique(labels[6:]))
    assert len(before) == len(after) == 2
    assert before & after == {0}


def test_duplicated_frames_still_show_what_moves():
    frames, truth = (np.repeat(part[:4], 4, 0) for part in tracked("enters late")[:2])
    assert_found(truth, labels_of(fusion(), list(frames)))


@pytest.mark.parametrize(("length", "objects"), [(1, 0), (2, 1), (3, 1)])
def test_very_short_clips(length, objects):
    labels = labels_of(fusion(), tracked("passes a parked look-alike")[0][:length])
    assert [int(frame.max()) for frame in labels] == [objects] * length


@pytest.mark.parametrize("shape", [(40, 40), (67, 101), (300, 9)])
def test_black_frames_of_any_size_give_empty_masks(shape):
    labels = labels_of(fusion(), [np.zeros((*shape, 3), np.uint8)] * 2)
    assert np.array_equal(labels, np.zeros((2, *shape)))


@pytest.mark.parametrize("quality", ["balanced", "best"])
def test_sam_sharpens_the_outlines(quality):
    frames, truth = (part[9:12] for part in tracked("enters late")[:2])
    done = {}
    rough = assert_found(truth, labels_of(fusion(), frames, done))
    del done["outlines"], done["verdict"]
    assert assert_found(truth, labels_of(fusion(quality), frames, done), 0.9).j.mean() > rough.j.mean()


def test_a_count_limits_the_ids_and_a_car_is_a_vehicle():
    frames, _, whole, done = tracked("two cars cross")
    assert [KINDS[int(kind)] for _, kind in done["verdict"].get("kinds", 0)] == ["vehicle", "vehicle"]
    stage = stages(cues(patches=400), FusionSettings(), WEIGHTS, "fast", ObjectSettings(count=1))
    before = {name: done[name] for name in ("frames", "features", "motion", "detections")}
    assert (np.max(whole), np.max(labels_of(stage, frames, before))) == (2, 1)
