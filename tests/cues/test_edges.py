import cv2
import numpy as np
import pytest
import torch

from tests.clips import Memory, cues, run_stages
from tests.cues.seeded import seeded_pictures
from uvos.cues.edges import EdgeDetector
from uvos.cues.fields import pack_flow
from uvos.cues.rcf import COMPACT, RCF
from uvos.cues.settings import EdgeSettings
from uvos.weights import load, shipped


@pytest.fixture(scope="module")
def detector():
    return EdgeDetector(EdgeSettings(), {"rcf": shipped("rcf")})


@pytest.fixture
def detect(detector):
    return lambda image, flow: detector.of_frames([(image, flow)])[0]


def disc(centre, radius=22):
    return cv2.circle(np.zeros((90, 140), np.uint8), centre, radius, 1, -1)


def assert_outlines(edges, shape):
    def rim(width):
        return cv2.morphologyEx(shape, cv2.MORPH_GRADIENT, np.ones((width, width))) > 0

    assert edges[rim(3)].mean() > 180
    assert edges[~rim(13)].max() < 100


@pytest.mark.parametrize("pan", [(0, 0), (40, -15)])
def test_each_map_outlines_only_its_own_shape(detect, pan):
    painted, moving = disc((38, 45)), disc((100, 45))
    image = np.array([(70, 130, 60), (200, 170, 150)], np.uint8)[painted].repeat(2, 0).repeat(2, 1)
    flow = (moving[..., None] * (3, 1) + pan).astype(np.float32)
    image_edges, flow_edges = detect(image, flow)
    assert_outlines(image_edges, painted)
    assert_outlines(flow_edges, moving)


def test_the_stage_outlines_the_backward_flow_or_at_a_shots_start_the_forward_one():
    shapes = {"backward": disc((38, 45)), "forward": disc((100, 45))}
    flow = Memory()
    for frame, continues in enumerate([(False, True), (True, True), (True, False)]):
        flow.put("continues", frame, continues)
        for (field, shape), linked in zip(shapes.items(), continues, strict=True):
            flow.put(field, frame, pack_flow(shape[..., None] * (3, 1) * linked))
    edges = run_stages(cues().edges, np.zeros((3, 180, 280, 3), np.uint8), {"flow": flow}, chunk=1)
    for frame, field in enumerate(["forward", "backward", "backward"]):
        assert_outlines(edges.get("flow", frame), shapes[field])
        assert edges.get("image", frame).max() < 100


@pytest.mark.parametrize("grey", [0, 128, 255])
def test_a_blank_still_frame_has_no_edges_even_at_its_border(detect, grey):
    assert detect(np.full((120, 160, 3), grey, np.uint8), np.zeros((60, 80, 2), np.float32)).max() < 100


@pytest.mark.parametrize("shape", [(1, 1), (4, 30), (9, 9), (34, 51)])
def test_any_size_works(detect, shape):
    edges = detect(seeded_pictures(2 * shape[0], 2 * shape[1]), np.zeros((*shape, 2), np.float32))
    assert (edges.shape, edges.dtype) == ((2, *shape), np.uint8)


def test_batches_in_mixed_precision_on_any_device_match_float32_on_a_cpu(detector):
    pictures = seeded_pictures(3, 48, 64)
    plain = load(RCF(COMPACT), shipped("rcf")).cpu()
    with torch.no_grad():
        expected = [plain(torch.from_numpy(picture[None]))[0, -1].sigmoid().numpy() for picture in pictures]
    np.testing.assert_allclose(detector.of_pictures(pictures), expected, atol=0.03)
