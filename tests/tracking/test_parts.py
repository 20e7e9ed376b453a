"""Pieces that move alike, and that the detector takes for parts of one object."""

import numpy as np

from tests.tracking.test_link import assert_one_id_each, drawn, straight, tracked


def test_two_of_a_kind_that_travel_side_by_side_stay_apart():
    truth = drawn([straight((20, y), (60, y), 20) for y in (30, 45)], (8, 4))
    assert_one_id_each(truth, tracked(truth, affinity=2))


def test_a_small_piece_beside_a_large_one_is_a_part_of_it():
    body, hand = (drawn([straight((20, y), (60, y), 20)], axes) for y, axes in ((30, (8, 6)), (45, (3, 3))))
    assert np.unique(tracked(body | hand, affinity=2)).tolist() == [0, 1]
