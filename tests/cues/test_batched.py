"""PyTorch's flow and camera fit, against exact motion and against OpenCV's."""

import cv2
import numpy as np
import pytest
import torch

from tests.cues.test_flow import job_over, pixels, sliding, texture
from uvos.cues import camera, dis, flow
from uvos.cues.batched import camera as batched_camera
from uvos.cues.batched.dis import both_ways
from uvos.cues.batched.flows import Flows, as_tensor
from uvos.cues.batched.grids import resized
from uvos.cues.batched.refinement import refined
from uvos.cues.fields import continues, flows_around, pixel_grid, pull, read_flow
from uvos.io.frames import resize
from uvos.nn import devices

SHAPE = (121, 163)


def as_array(flows):
    return devices.array(flows.permute(0, 2, 3, 1))


def camera_flow(shape=SHAPE):
    grid = pixel_grid(shape)
    return cv2.perspectiveTransform(grid, np.array([[1.02, 0.01, 2], [-0.01, 1.02, -3], [5e-5, 0, 1]])) - grid


def moved(shift):
    """Two grey pictures in which a square moves over a moving scene, and the exact flow."""
    scene, square = (cv2.cvtColor(texture(SHAPE, seed), cv2.COLOR_RGB2GRAY) for seed in (0, 1))
    exact, inside = camera_flow(), np.s_[35:85, 50:100]
    first, second = pull(scene, exact), scene.copy()
    first[inside] = square[inside]
    second[35 + shift[1] : 85 + shift[1], 50 + shift[0] : 100 + shift[0]] = square[inside]
    exact[inside] = shift
    return (first, second), exact


@pytest.mark.parametrize("shift", [(0, 0), (-3, 1), (9, -5)])
def test_the_search_is_as_exact_as_opencvs_and_close_to_it(shift):
    pair, exact = moved(shift)
    (ours, _), theirs = both_ways([pair])[0], dis.dense_inverse_search(*pair)
    errors = [camera.magnitude(each - exact).mean() for each in (ours, theirs)]
    assert errors[0] < min(0.5, 1.2 * errors[1])
    assert np.median(camera.magnitude(ours - theirs)) < 0.03


def test_a_pairs_flow_depends_on_neither_its_batch_nor_its_order():
    (pair, _), (other, _) = moved((4, 2)), moved((-6, 0))
    [alone], (_, among) = both_ways([pair]), both_ways([other, pair[::-1]])
    assert np.abs(alone - among[::-1]).mean() < 1e-3


def test_blank_pictures_do_not_move():
    blank = np.full((64, 64), 90, np.uint8)
    assert np.abs(both_ways([(blank, blank), (0 * blank, 0 * blank)])).max() < 1 / 64


def test_the_refinement_is_opencvs():
    pair, exact = moved((2, 1))
    rough, reference = cv2.GaussianBlur(exact, (0, 0), 5), cv2.VariationalRefinement.create()
    reference.setEpsilon(0.01)
    theirs = reference.calc(*pair, rough.copy())
    [ours] = as_array(refined(*(devices.tensor(each).float()[None, None] for each in pair), as_tensor(rough)))
    assert np.abs(ours - theirs).mean() < 0.05 * np.abs(rough - theirs).mean()


@pytest.mark.parametrize("shape", [(40, 40), (67, 201)])
def test_with_a_gpu_the_stage_measures_a_shift_and_finds_a_cut(monkeypatch, shape):
    monkeypatch.setattr(flow, "has_gpu", lambda: True)
    monkeypatch.delattr(dis, "dense_inverse_search")
    job = job_over(sliding([0, 3], shape) + sliding([0], shape, seed=1))
    assert pixels(read_flow(job, 0, 1)) == pytest.approx((3, 0), abs=0.25)
    assert pixels(read_flow(job, 1, -1)) == pytest.approx((-3, 0), abs=0.25)
    assert [continues(job, frame, 1) for frame in range(3)] == [True, False, False]


@pytest.mark.parametrize("shape", [(60, 81), (44, 78), (121, 163), (176, 312)])
def test_resizing_is_opencvs(shape):
    values = np.random.default_rng(0).random((*SHAPE, 2), np.float32)
    assert np.abs(as_array(resized(as_tensor(values), shape))[0] - resize(values, shape)).max() < 1e-4


@pytest.mark.parametrize("offsets", [[0], [0, 3, 3, 3, 3, 3, 3, 7, 9, 14]])
def test_flows_are_chained_as_in_numpy(offsets):
    job = job_over(sliding(offsets))
    flows = Flows(job, 3)
    for frame in job.frames:
        for ours, theirs in zip(flows.around(frame), flows_around(job, frame, 3), strict=True):
            assert np.abs(as_array(torch.cat(ours)) - theirs).max() < 0.02


@pytest.mark.parametrize("shape", [SHAPE, (44, 78)])
def test_the_residual_keeps_only_what_moves_against_the_camera(shape):
    own = np.zeros((3, *SHAPE, 2), np.float32)
    own[0, 25:95, 40:120], own[1, :, :50] = (4, -1), (-6, 3)
    flows = own + np.multiply.outer(np.float32([1, -1, 0]), camera_flow())
    found = as_array(batched_camera.residual(torch.cat([as_tensor(each) for each in flows]), shape))
    assert np.abs(found - [resize(each, shape) for each in own]).max() < 0.05


def test_the_motion_channels_are_those_of_numpy():
    motions = np.random.default_rng(0).normal(size=(2, 44, 78, 2)).astype(np.float32)
    motions[1] /= 30
    found = as_array(batched_camera.motion_channels(torch.cat([as_tensor(each) for each in motions])))
    assert np.abs(found - [camera.motion_channels(each) for each in motions]).max() < 1e-5
