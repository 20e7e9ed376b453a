import numpy as np
import pytest

from tests.clips import Memory
from uvos.errors import UserError
from uvos.stage import Job, Section
from uvos.tmnet import tracks
from uvos.tmnet.tracking import LAST_ID, REMEMBERED, Tracker

RED, GREEN, BLUE = np.eye(3, dtype=np.float32)


@pytest.fixture
def tracker():
    tracker = Tracker({})
    tracker.start_shot((1, 8), 3)
    return tracker


def show(tracker, row, *looks):
    """The ids for one frame of a still camera."""
    looks = np.array(looks, np.float32).reshape(-1, 3)
    return tracker.identify(np.array([[int(cell) for cell in row]]), looks, tracker.state["labels"]).tolist()


def test_look_alikes_follow_their_places_whatever_their_numbers(tracker):
    assert show(tracker, "11102220", RED, RED) == [1, 2]
    assert show(tracker, "02220111", RED, RED) == [2, 1]


def test_a_lost_object_gets_its_id_back_and_a_stranger_does_not(tracker):
    show(tracker, "11000000", RED)
    for _ in range(10):
        assert show(tracker, "00000000") == []
    assert show(tracker, "11000022", GREEN, RED) == [2, 1]


def test_a_look_alike_does_not_take_the_id_of_an_object_in_view(tracker):
    show(tracker, "11000000", RED)
    assert show(tracker, "22000011", RED, RED) == [2, 1]


def test_no_id_crosses_a_cut(tracker):
    show(tracker, "11000000", RED)
    tracker.start_shot((1, 8), 3)
    assert show(tracker, "11000000", RED) == [2]


def test_memory_is_bounded():
    tracker = Tracker({})
    tracker.start_shot((1, 1), 200)
    for look in np.eye(200, dtype=np.float32):
        tracker.identify(np.ones((1, 1), int), look[None], np.zeros((1, 1), int))
    assert tracker.state["ids"].tolist() == list(range(200, 199 - REMEMBERED, -1))


def test_ids_never_wrap_around(tracker):
    tracker.state["issued"] = np.array(LAST_ID - 1)
    assert show(tracker, "11000000", RED) == [LAST_ID]
    with pytest.raises(UserError, match="objects in one clip"):
        show(tracker, "00000011", BLUE)


@pytest.mark.parametrize("ranges", [[range(4)], [range(3, 4), range(1, 3), range(1)]])
def test_a_track_is_kept_or_dropped_as_a_whole(tracker, ranges):
    """The first object starts as a doubtful sliver; the second is convincing only at first."""
    found, out, state = Memory(), Memory(), {}
    frames = [("10000222", 0.5, 0.99), ("11110222", 0.99, 0.6), ("11110222", 0.99, 0.6), ("11110000", 0.9)]
    for frame, (row, *certainty) in enumerate(frames):
        ids = np.array(show(tracker, row, *[RED, BLUE][: len(certainty)]))
        areas = np.array([row.count(str(number)) for number in ids])
        found.put("labels", frame, tracker.state["labels"])
        found.put("confidence", frame, np.stack([ids, certainty], 1))
        found.put("rejoined", frame, np.zeros((0, 2), int))
        found.put("strength", frame, tracker.weigh(areas, np.array(certainty)))
    for part in ranges:
        tracks.run(Job(part, 4, {"multicut": found}, out, state=state), Section())
    for frame, (row, certainty, *_) in enumerate(frames):
        assert out.get("labels", frame).tolist() == [[cell == "1" for cell in row]]
        assert out.get("confidence", frame).tolist() == [[1, certainty]]


@pytest.mark.parametrize(("first", "renamed"), [("00000011", [[2, 1]]), ("11000022", [])])
def test_a_sliver_that_grows_into_a_lost_object_is_that_object_unless_both_were_seen_at_once(
    tracker, first, renamed
):
    show(tracker, "11000000", RED)
    assert show(tracker, first, *[RED, GREEN][-int(max(first)) :])[-1] == 2
    grown = 0.7 * RED + 0.3 * GREEN
    assert show(tracker, "00000111", grown) == [2]
    assert tracker.rejoin(grown[None]).tolist() == renamed
    assert show(tracker, "00000111", grown) == [1 if renamed else 2]


def test_the_part_that_passes_an_occluder_inherits_the_id_once_the_rest_is_gone(tracker):
    show(tracker, "11111100", RED)
    assert show(tracker, "11102220", RED, RED) == [1, 2]
    assert not len(tracker.rejoin(np.stack([RED, RED])))
    assert show(tracker, "00001111", RED) == [2]
    assert tracker.rejoin(RED[None]).tolist() == [[2, 1]]


def test_a_rejoined_track_is_renamed_from_its_first_frame():
    found, out = Memory(), Memory()
    for frame, track in enumerate([1, 2, 2, 1]):
        found.put("labels", frame, [[0, track]])
        found.put("confidence", frame, [[track, 0.9]])
        found.put("strength", frame, [0.9 if track == 1 else 0.5])
        found.put("rejoined", frame, [[2, 1]] * (frame == 3))
    tracks.run(Job(range(4), 4, {"multicut": found}, out), Section())
    assert [out.get("labels", frame).tolist() for frame in range(4)] == [[[0, 1]]] * 4
