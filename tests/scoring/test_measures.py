"""The quick measures against their definitions, written out pixel by pixel."""

from itertools import permutations, product

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from tests.scoring.layouts import blobs, boxes
from uvos.scoring.matching import score_objects
from uvos.scoring.measures import boundary_f, compare, jaccard
from uvos.scoring.object_tables import statistics


def slow_boundary(mask):
    edge = np.zeros_like(mask)
    edge[:, :-1] |= mask[:, :-1] != mask[:, 1:]
    edge[:-1] |= mask[:-1] != mask[1:]
    edge[:-1, :-1] |= mask[:-1, :-1] != mask[1:, 1:]
    return np.argwhere(edge)


def slow_j_and_f(truth, mask):
    j = (truth & mask).sum() / (truth | mask).sum() if (truth | mask).any() else 1
    true, found = slow_boundary(truth), slow_boundary(mask)
    if not len(true) or not len(found):
        return j, float(len(true) == len(found))
    near = cdist(true, found) <= np.ceil(0.008 * np.hypot(*truth.shape))
    precision, recall = near.any(0).mean(), near.any(1).mean()
    return j, 2 * precision * recall / (precision + recall) if near.any() else 0


@pytest.mark.parametrize("shape", [(1, 1), (1, 30), (30, 1), (67, 101), (700, 12), (200, 420)])
@pytest.mark.parametrize("seed", range(3))
def test_every_pair_of_ids_scores_as_defined(shape, seed):
    rng = np.random.default_rng(seed)
    truth, predicted = blobs(rng, shape, 2), blobs(rng, shape, 3).astype(np.uint16) * 300
    table = compare(truth, predicted)
    assert set(table.predicted_ids) == {0, *np.unique(predicted)}
    for (row, true), (column, found) in product(enumerate(table.true_ids), enumerate(table.predicted_ids)):
        pair = (truth == true) & (true > 0), (predicted == found) & (found > 0)
        expected = pytest.approx(slow_j_and_f(*pair))
        assert (table.j[row, column], table.f[row, column]) == expected
        assert (jaccard(*pair), boundary_f(*pair)) == expected


def test_opposite_edges_of_the_frame_are_not_neighbours():
    left, right = np.zeros((2, 480, 854), bool)
    left[:, 0] = right[:, -1] = True
    assert boundary_f(left, right) == 0


@pytest.mark.parametrize("seed", range(8))
def test_matching_is_the_best_of_all_assignments(seed):
    rng = np.random.default_rng(seed)
    frames = [(blobs(rng, (24, 30), 3), blobs(rng, (24, 30), 1 + seed % 4)) for _ in range(3)]
    matching = score_objects(frames)
    proposals = [*np.unique([predicted for _, predicted in frames])[1:]]
    proposals += [99] * (len(matching.objects) - len(proposals))
    pair = {
        (true, found): np.mean([slow_j_and_f(a == true, b == found) for a, b in frames])
        for true, found in product(matching.objects, proposals)
    }
    orders = permutations(proposals, len(matching.objects))
    best = max(
        np.mean([pair[both] for both in zip(matching.objects, order, strict=True)]) for order in orders
    )
    assert np.mean([matching.j, matching.f]) == pytest.approx(best)


def test_switches_and_spurious_ids():
    truth = boxes((1, 0, 10), (2, 20, 30), (3, 50, 60))
    first = [7, 7, 0, 7, 8, 8, 7]  # A gap is no switch; going to 8 and back is two.
    frames = [(truth, boxes((label, 0, 10), (4, 20, 30), (9, 36, 40))) for label in first]
    matching = score_objects(frames)
    assert matching.matched.tolist() == [7, 4, 0]
    assert matching.switches.tolist() == [2, 0, 0]
    assert matching.spurious == 2


@pytest.mark.parametrize("length", [1, 2, 3, 4, 7, 48, 257, 1000])
def test_decay_at_any_length(length):
    values = np.random.default_rng(length).random(length)
    cuts = np.floor(np.linspace(0, length - 1, 5) + 0.5).astype(int)
    expected = values[: cuts[1] + 1].mean() - values[cuts[3] :].mean()
    assert statistics(values.tolist())[2] == pytest.approx(expected)


def test_recall_counts_frames_strictly_above_a_half():
    assert statistics([0.5, 0.51, 0.0, 1.0])[1] == 0.5
