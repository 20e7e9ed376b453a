"""Each cue of a link decides between two starts that are alike in all else."""

import numpy as np
import pytest

from uvos.tracking.appearance import CHANNELS
from uvos.tracking.association import associate
from uvos.tracking.calibration import LIKELY, Evidence, probability
from uvos.tracking.tracklets import Shot
from uvos.tracking.tracks import ROWS, Track
from uvos.weights import shipped

SIDE, SPEED = 0.1, 0.01
PLAIN, OTHER = np.ones(CHANNELS), np.ones(CHANNELS) + (np.arange(CHANNELS) % 2)


def track(first, at, velocity=(SPEED, 0), side=SIDE, looks=PLAIN, logit=5, lag=0, length=6):
    rows = np.zeros(length, ROWS)
    rows["frame"], rows["centre"] = first + np.arange(length), at + np.outer(range(length), velocity)
    rows["low"], rows["high"] = rows["centre"] - side / 2, rows["centre"] + side / 2
    rows["area"], rows["velocity"], rows["logit"], rows["lag"] = side**2, velocity, logit, lag
    return Track(rows, looks)


def successor(end, *starts):
    chains = associate([end, *starts], [{}] * (1 + len(starts)), worth=1, longest_gap=500)
    return starts[chains[0][1] - 1] if chains[0][1:] else None


@pytest.mark.parametrize(
    "rival",
    [
        {"at": (0.1, 0.08)},
        {"side": 1.4 * SIDE},
        {"looks": OTHER},
        {"first": 40, "at": (0.4, 0)},
        {"velocity": (0, SPEED), "at": (0.075, 0.025)},
    ],
    ids=["aside", "larger", "other looks", "later", "turned"],
)
def test_a_track_goes_on_with_the_start_that_fits_it_best(rival):
    fitting = {"first": 10, "at": (0.1, 0)}
    right, wrong = track(**fitting), track(**fitting | rival)
    assert successor(track(0, (0, 0)), wrong) is wrong
    assert successor(track(0, (0, 0)), wrong, right) is successor(track(0, (0, 0)), right, wrong) is right


def test_the_next_in_line_is_another_object():
    assert successor(track(0, (0.2, 0)), track(20, (0.1, 0))) is None


def test_what_enters_where_a_smaller_thing_left_is_another_object():
    def at_a_corner(first, side, order):
        """A square that slides into view, or with the ``order`` reversed out of it."""
        rows = track(first, (0, 0), (0, 0), length=60).rows
        rows["high"] = 0.003 * np.arange(1, 61)[::order, None]
        rows["low"] = (rows["high"] - side).clip(0)
        rows["centre"], rows["area"] = (rows["low"] + rows["high"]) / 2, (rows["high"] - rows["low"]).prod(1)
        rows["clipped"] = rows["low"][:, 0] == 0
        return Track(rows, PLAIN)

    small, again, large = at_a_corner(0, 0.04, -1), at_a_corner(62, 0.04, 1), at_a_corner(62, 0.16, 1)
    assert successor(small, again) is again
    assert successor(small, large) is None


def test_a_track_joins_something_at_rest_only_where_it_stopped():
    parked, beside = (track(7, (0.06, y), (0, 0), logit=-1) for y in (0, 0.06))
    assert successor(track(0, (0, 0)), parked) is parked
    assert successor(track(0, (0, 0)), beside) is None


@pytest.mark.parametrize(
    ("shot_length", "speed", "length", "kept"),
    [(40, 0, 20, True), (2000, 0, 20, False), (2000, SPEED, 20, True), (2000, 0, 2000, True)],
    ids=["in a short clip", "a leaf", "a passer-by", "a fidget"],
)
def test_in_long_footage_a_faint_track_must_travel_or_stay(shot_length, speed, length, kept):
    shot = Shot(range(shot_length), shot_length / 25, *[np.empty(0)] * 5)
    evidence = Evidence.of(track(0, (0, 0), (speed, 0), logit=3.5, length=length), shot)
    assert (probability(np.array([evidence]), shipped("verdict")) > LIKELY) == kept


def test_only_a_track_that_stays_put_counts_as_an_onlooker():
    shot = Shot(range(40), 1.56, *[np.empty(0)] * 5)
    swaying, crossing = (
        Evidence.of(track(0, (0, 0), (speed, 0), lag=2, length=30), shot) for speed in (0, SPEED)
    )
    assert (swaying.upstaged, crossing.upstaged) == (2, 0)
    assert crossing[:3] == pytest.approx((5, np.log(30), np.log(SIDE**2)))
