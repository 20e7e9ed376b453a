from functools import partial

import numpy as np
import pytest

from uvos.tmnet.evidence import Evidence, _embedding_affinity, margin
from uvos.tmnet.pieces import boundaries, find_objects
from uvos.tmnet.stages import MulticutSettings
from uvos.tmnet.tracks import paint

SHAPE = (48, 80)
NOTHING = np.zeros(SHAPE, np.uint16)
GRAPHS = pytest.mark.parametrize("settings", [MulticutSettings(), MulticutSettings(graph="pixels")])


def boxes(*spans):
    """Objects between the given pairs of columns."""
    labels = NOTHING.copy()
    for number, (left, right) in enumerate(spans, 1):
        labels[10:39, left:right] = number
    return labels


def evidence_of(labels, identities=None):
    """What a perfect network would say. ``identities`` names the labels that its embedding tells apart."""
    same = np.stack([np.roll(labels, -1, axis) == labels for axis in (1, 0)])
    owners = labels if identities is None else identities
    centres = np.array(
        [np.argwhere(owners == each).mean(0)[::-1] if each in owners else (0, 0) for each in range(3)]
    )
    identity = np.hstack([np.eye(3), centres, np.full((3, 1), 12)]).astype(np.float32)[owners]
    return Evidence(
        np.where(same, 4, -4).astype(np.float32), np.where(labels, 4, -4).astype(np.float32), identity
    )


def assert_same_objects(found, truth):
    assert np.array_equal(found > 0, truth > 0)
    assert len(set(zip(found.flat, truth.flat, strict=True))) == found.max() + 1 == len(np.unique(truth))


def test_boundaries_are_measured_once_for_each_pair():
    regions = np.array([[0, 0, 1], [2, 2, 1]])
    pairs, length, affinity = boundaries(regions, np.arange(12.0).reshape(2, 2, 3))
    assert (pairs.tolist(), length.tolist()) == ([[0, 1], [0, 2], [1, 2]], [1, 2, 1])
    assert affinity.tolist() == [1, 6.5, 4]


@GRAPHS
def test_touching_objects_are_parted_exactly_where_the_affinities_say(settings):
    truth = boxes((7, 35), (35, 69))
    assert_same_objects(find_objects(evidence_of(truth), settings), truth)


@GRAPHS
def test_without_a_weak_affinity_the_same_foreground_is_one_object(settings):
    truth = boxes((7, 69))
    assert_same_objects(find_objects(evidence_of(truth), settings), truth)


@GRAPHS
def test_an_object_does_not_leak_through_a_gap_in_its_boundary(settings):
    truth = boxes((7, 35))
    evidence = evidence_of(truth)
    evidence.affinities[:, :20] = 4
    assert_same_objects(find_objects(evidence, settings), truth)


@GRAPHS
def test_affinities_settle_what_the_foreground_head_leaves_open(settings):
    truth = boxes((7, 35))
    evidence = evidence_of(truth)
    evidence.foreground[5:44, 30:35] = -0.2
    evidence.foreground[5:44, 35:41] = 0.2
    assert_same_objects(find_objects(evidence, settings), truth)


def test_an_outlined_object_that_stands_still_is_background():
    evidence = evidence_of(boxes((7, 35), (45, 69)))
    evidence.foreground[10:39, 45:69] = -0.6
    assert_same_objects(find_objects(evidence, MulticutSettings()), boxes((7, 35)))


def test_pieces_on_either_side_of_an_occluder_are_rejoined_only_if_they_share_an_identity():
    pieces = boxes((7, 35), (41, 69))
    whole = pieces.clip(max=1)
    assert_same_objects(find_objects(evidence_of(pieces, whole), MulticutSettings()), whole)
    assert_same_objects(find_objects(evidence_of(pieces), MulticutSettings()), pieces)


def test_cut_below_decides_a_doubtful_boundary():
    truth = boxes((7, 35), (35, 69))
    evidence = evidence_of(truth, truth.clip(max=1))
    evidence.affinities[0, 10:39, 34] = -6
    counts = [find_objects(evidence, MulticutSettings(cut_below=p)).max() for p in (0.05, 0.95)]
    assert counts == [1, 2]


def test_no_foreground_and_nothing_but_foreground():
    assert not find_objects(evidence_of(NOTHING), MulticutSettings()).any()
    assert (find_objects(evidence_of(NOTHING + 1), MulticutSettings()) == 1).all()


def test_the_foreground_moves_an_outline_within_a_cell_but_cannot_overrule_the_multicut():
    mask = np.array([[True, True, False, False]])

    def width(*logits):
        return paint(mask.astype(np.uint16), margin(mask, np.array([logits], np.float32)), (10, 40)).sum(1)[0]

    assert width(4, 4, -4, -4) == 20
    assert width(4, 4, -1, -4) == 23
    assert width(9, 9, 9, 9) == 25
    assert width(-9, -9, -9, -9) == 15


def segments_of(pieces, objects, settings):
    """In the paper's form. ``objects`` are what its embedding tells apart."""
    embedding, alike = np.eye(3, dtype=np.float32)[objects], partial(_embedding_affinity, np.array([10, -7]))
    foreground = -2 * alike(embedding, embedding[0, 0]).astype(np.float32)
    return find_objects(Evidence(evidence_of(pieces).affinities, foreground, embedding, alike), settings)


@GRAPHS
def test_affinities_alone_part_objects_from_each_other_and_from_the_background(settings):
    truth = boxes((7, 35), (35, 69))
    truth[20:28, 15:25] = 0
    assert_same_objects(segments_of(truth, truth, settings), truth)


def test_affinities_alone_rejoin_pieces_and_find_nothing_where_all_is_alike():
    pieces = boxes((7, 35), (41, 69))
    whole = pieces.clip(max=1)
    assert_same_objects(segments_of(pieces, whole, MulticutSettings()), whole)
    assert not segments_of(NOTHING, NOTHING, MulticutSettings()).any()
