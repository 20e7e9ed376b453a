"""The tracker on drawn objects with exact ids. Its detector takes whatever touches for one blob."""

from collections import defaultdict

import cv2
import numpy as np
import pytest

from uvos.cues.fields import pack_flow
from uvos.cues.regions import components
from uvos.io.frames import write_frame, write_time
from uvos.io.memory import Memory
from uvos.scoring.matching import score_objects
from uvos.stage import Job
from uvos.tracking.appearance import CHANNELS
from uvos.tracking.detections import Detections, write_detections
from uvos.tracking.link import link, link_shot, write_links
from uvos.tracking.painting import owners
from uvos.tracking.settings import ObjectSettings
from uvos.tracking.tracklets import Shot
from uvos.tracking.tracks import ROWS

SHAPE = (90, 160)


def drawn(paths, axes=(4, 4)):
    """Each path has, for each frame, x and y or None. Later objects are in front."""
    truth = np.zeros((len(paths[0]), *SHAPE), np.uint8)
    for id, path in enumerate(paths, 1):
        for labels, point in zip(truth, path, strict=True):
            if point is not None:
                cv2.ellipse(labels, np.rint(point).astype(int).tolist(), axes, 0, 0, 360, id, -1)
    return truth


def straight(start, end, length):
    return list(np.linspace(start, end, length))


def certain(evidence):
    return np.ones(len(evidence))


def tracked(truth, chunk=1000, count=None, resting=(), cuts=(), affinity=-1, flow=(0, 0), stretches=()):
    """All objects look the same, and have the same ``flow``."""
    length, inputs = len(truth), {name: Memory() for name in ("frames", "flow", "features")}
    for frame, labels in enumerate(truth):
        write_frame(inputs["frames"], frame, np.dstack([(labels > 0) * np.uint8(200)] * 3))
        write_time(inputs["frames"], frame, frame / 25)
        inputs["flow"].put("backward", frame, pack_flow((labels > 0)[..., None] * -np.float32(flow)))
        inputs["flow"].put(
            "continues", frame, [frame not in (0, *cuts, *(each.start for each in stretches)), True]
        )
        inputs["features"].put("features", frame, np.ones((9, 16, 768), np.int8))

    def detect(frame):
        blobs = components(truth[frame] > 0)
        return Detections(blobs, np.full(blobs.max(), -1 if frame in resting else 5), lambda *_: affinity)

    detected, linked = Memory(), Memory()
    for start in reversed(range(0, length, chunk)):  # No range waits for an earlier one.
        write_detections(Job(range(length)[start : start + chunk], length, inputs, detected), detect)
    job = Job(range(length), length, {}, linked, stretches=stretches)
    objects = link(job, detected, certain, ObjectSettings(count=count))
    write_links(job, objects, [0] * len(objects), {})
    return np.array(
        [owners(detected, linked, frame) for each in stretches or [range(length)] for frame in each]
    )


def assert_one_id_each(truth, found, least=0.85):
    matching = score_objects(zip(truth, found, strict=True))
    assert matching.switches.sum() == matching.spurious == 0
    assert matching.j.mean(1).min() > least


CROWD = [
    straight((10 + 14 * (row % 2), y), (150 - 14 * (row % 2), y), 70)[::step]
    for row, middle in enumerate((18, 45, 72))
    for step, y in ((1, middle - 3), (-1, middle + 3))
]


def test_a_crossing_crowd():
    truth = drawn(CROWD, (4, 8))
    assert min(components(labels > 0).max() for labels in truth) == 3
    assert_one_id_each(truth, tracked(truth))


def test_a_queue_that_closes_up_and_moves_off():
    def car(place):
        stop = (110 - 16 * place, 45)
        arrives, leaves = (
            straight((80 - 22 * place, 45), stop, 25),
            straight(stop, (150 - 22 * place, 45), 25),
        )
        return arrives + [stop] * 20 + leaves

    truth = drawn([car(place) for place in range(4)], (8, 4))
    assert components(truth[35] > 0).max() == 1
    assert_one_id_each(truth, tracked(truth))


def dish(seed):
    """Twenty animals change places, so that their paths cross."""
    random = np.random.default_rng(seed)
    places = np.array([(x, y) for x in range(16, 160, 32) for y in range(12, 90, 22)])
    starts, ends = (random.permutation(places) + random.uniform(-5, 5, places.shape) for _ in range(2))
    return drawn([straight(*pair, 70) for pair in zip(starts, ends, strict=True)], (3, 3))


def ids_while_alone(truth, found):
    """For each animal, the ids that it has in the frames in which it touches no other."""
    ids = defaultdict(set)
    for true, own in zip(truth, found, strict=True):
        blobs = components(true > 0)
        for blob in range(1, blobs.max() + 1):
            animal, *others = np.unique(true[blobs == blob]).tolist()
            if not others:
                ids[animal].update(own[blobs == blob].tolist())
    return list(ids.values())


def test_nine_in_ten_look_alikes_in_a_dish_keep_their_ids():
    """A heap of three or four can hide who is who."""
    kept = 0
    for truth in map(dish, range(5)):
        found = tracked(truth)
        assert min(components(labels > 0).max() for labels in truth) <= 15
        assert len(np.unique(found)) - 1 == 20
        kept += sum(len(ids) == 1 for ids in ids_while_alone(truth, found))
    assert kept >= 90


@pytest.mark.parametrize("chunk", [2, 7])
def test_the_ids_do_not_depend_on_the_ranges(chunk):
    assert np.array_equal(tracked(dish(0), chunk), tracked(dish(0)))


def test_an_object_that_rests_across_three_ranges():
    path = straight((20, 45), (60, 45), 15) + [(60, 45)] * 70 + straight((60, 45), (60, 80), 15)
    truth = drawn([path])
    assert np.array_equal(tracked(truth, chunk=20, resting=range(15, 85)), truth)


def test_what_never_moves_is_no_object():
    assert not tracked(drawn([[(60, 45)] * 9]), resting=range(9)).any()


def test_two_that_cross_behind_a_screen_go_on_and_do_not_turn_back():
    paths = [straight((20, 40), (140, 48), 50), straight((140, 44), (20, 40), 50)]
    truth = drawn(paths)
    truth[..., 65:95] = 0
    assert_one_id_each(truth, tracked(truth), 0.95)


def test_an_object_that_hides_keeps_its_id():
    path = straight((10, 45), (150, 45), 60)
    truth = drawn([path[:20] + [None] * 20 + path[40:]])
    assert np.array_equal(tracked(truth), truth)


def test_a_double_that_enters_elsewhere_is_another_object():
    across = straight((5, 45), (155, 45), 50)
    truth = drawn([across + [None] * 55, [None] * 55 + across])
    assert_one_id_each(truth, tracked(truth), 0.99)


def test_no_id_crosses_a_cut():
    path = straight((10, 45), (50, 45), 20)
    truth = drawn([path[:10] + [None] * 10, [None] * 10 + path[10:]])
    assert_one_id_each(truth, tracked(truth, cuts=[10]), 0.99)


def test_the_parts_on_either_side_of_a_pole_are_one_object():
    truth = drawn([straight((40, 45), (120, 45), 40)], (20, 8))
    truth[..., 78:82] = 0
    assert np.array_equal(tracked(truth, affinity=1), truth)


def test_a_long_object_that_creeps_past_a_pole_keeps_its_id_though_its_ends_look_unrelated():
    truth = drawn([straight((35, 45), (125, 45), 90)], (24, 10))
    truth[..., 76:84] = 0
    assert np.array_equal(tracked(truth, flow=(1, 0)), truth)


def test_an_object_that_enters_in_scraps_has_one_id():
    truth = drawn([[None, *straight((-6, 45), (80, 45), 44)]], (8, 24))
    for frame, rows in enumerate([(30, 40, 52)] * 4 + [(52,)], 1):
        for row in rows:
            truth[frame, row : row + 2] = 0
    assert np.unique(tracked(truth)[7:]).size == 2


def test_a_large_double_that_follows_in_the_same_lane_is_another_object():
    across = straight((-20, 45), (180, 45), 25)
    truth = drawn([across + [None] * 30, [None] * 30 + across], (35, 25))
    assert_one_id_each(truth, tracked(truth), 0.99)


def test_a_count_joins_what_would_be_a_stranger():
    jumper = straight((10, 20), (30, 20), 20) + [None] * 3 + straight((150, 70), (130, 70), 20)
    truth = drawn([jumper, straight((20, 80), (90, 50), 43)])
    assert len(np.unique(tracked(truth))) - 1 == 3
    assert_one_id_each(truth, tracked(truth, count=2), 0.99)
    assert len(np.unique(tracked(truth, count=1))) - 1 == 1


def test_ten_thousand_short_tracks_are_linked():
    """Twenty objects circle, and each is lost in one frame of six."""
    objects, frames = np.meshgrid(np.arange(20), np.arange(3000))
    objects, frames = objects[frames % 6 < 5], frames[frames % 6 < 5]
    rows = np.zeros(len(frames), ROWS)
    rows["frame"], rows["label"], rows["area"], rows["logit"] = frames, objects + 1, 1e-3, 5
    rows["centre"] = (
        0.2 * np.c_[objects % 5, objects // 5] + 0.05 * np.c_[np.cos(frames / 20), np.sin(frames / 20)]
    )
    rows["low"], rows["high"] = rows["centre"] - 0.016, rows["centre"] + 0.016
    nothing = np.zeros((0, 3))
    shot = Shot(
        range(3000), 120, rows, frames // 6 * 20 + objects, np.ones((10_000, CHANNELS)), nothing, nothing
    )
    linked = link_shot(shot, certain)
    assert sorted(np.unique(each.track.rows["label"]).tolist() for each in linked) == [
        [n + 1] for n in range(20)
    ]


@pytest.mark.parametrize("stays", [True, False])
def test_only_an_object_that_stays_keeps_its_id_across_idle_frames(stays):
    pause = [(80, 45) if stays else None] * 600
    path = straight((20, 45), (80, 45), 20) + pause + straight((80, 45), (140, 45), 20)
    stretches = [range(30), range(610, 640)]
    found = tracked(drawn([path]), resting=range(20, 620), stretches=stretches)
    assert found[0].max() == 1 and found[-1].max() == (1 if stays else 2)
    assert found[20:40].any((1, 2)).tolist() == [stays] * 20
