import itertools

import cv2
import numpy as np
import pytest
import torch

from tests.cues.seeded import layout_digest, seeded_pictures, seeded_weights
from uvos.cues import dis
from uvos.cues.flownet2 import FlowNet2, estimate, warp
from uvos.cues.flownets import correlate

# Both come from the model code of NVIDIA/flownet2-pytorch: its names and shapes, and its flow at
# [:, 3::29, 5::59] given the seeded weights and pictures, with its three CUDA kernels redone in NumPy.
OFFICIAL_LAYOUT = "bc9124e1613dae0c"
OFFICIAL_FLOW = [
    [[-2.484, -10.760, -5.415], [-6.056, -1.912, -10.682], [-3.125, -2.841, -0.919]],
    [[-1.121, -0.742, 1.932], [3.406, -0.836, 8.115], [-0.177, -1.603, -0.644]],
]


def hollow_network():
    with torch.device("meta"):
        return FlowNet2()


def test_has_the_official_parameters():
    network = hollow_network()
    assert sum(parameter.numel() for parameter in network.parameters()) == 162_518_834
    assert layout_digest(network) == OFFICIAL_LAYOUT


def test_gives_the_flow_of_the_official_code():
    network = hollow_network()
    network.load_state_dict(seeded_weights(network), assign=True)
    with torch.no_grad():
        flow = network(torch.from_numpy(seeded_pictures(1, 2, 64, 128)))
    np.testing.assert_allclose(flow[0, :, 3::29, 5::59], OFFICIAL_FLOW, atol=0.003)


def test_makes_no_tensor_on_another_device():
    flow = hollow_network()(torch.empty(2, 2, 64, 128, 3, dtype=torch.uint8, device="meta"))
    assert (flow.shape, flow.device.type) == ((2, 2, 64, 128), "meta")


def test_correlation_equals_brute_force():
    first, second = np.random.default_rng(0).normal(size=(2, 2, 3, 5, 23))
    expected = np.zeros((2, 21, 21, 5, 23))
    for row, column, y, x in np.ndindex(expected.shape[1:]):
        there_y, there_x = y + 2 * (row - 10), x + 2 * (column - 10)
        if 0 <= there_y < 5 and 0 <= there_x < 23:
            expected[:, row, column, y, x] = (first[..., y, x] * second[..., there_y, there_x]).sum(1) / 3
    found = correlate(torch.from_numpy(first), torch.from_numpy(second))
    np.testing.assert_allclose(found, expected.reshape(2, 441, 5, 23), atol=1e-12)


def test_warping_equals_brute_force_inside_and_beyond_the_border():
    random = np.random.default_rng(0)
    image, flow = random.normal(size=(2, 3, 6, 9)), random.normal(0, 3, (2, 2, 6, 9))
    expected = np.zeros_like(image)
    for batch, y, x in np.ndindex(2, 6, 9):
        (left, top), (right_share, lower_share) = np.divmod(flow[batch, :, y, x] + (x, y), 1)
        for down, across in itertools.product((0, 1), repeat=2):
            share = (lower_share if down else 1 - lower_share) * (right_share if across else 1 - right_share)
            row, column = int(np.clip(top + down, 0, 5)), int(np.clip(left + across, 0, 8))
            expected[batch, :, y, x] += share * image[batch, :, row, column]
    np.testing.assert_allclose(warp(torch.from_numpy(image), torch.from_numpy(flow)), expected, atol=1e-12)


@pytest.mark.parametrize("shape", [(67, 101), (40, 40), (64, 130)])
def test_a_shift_keeps_its_length_at_any_frame_size(shape):
    def network(pairs):
        """A flow model that works without trained weights, and is as strict about sizes as FlowNet2."""
        assert pairs.shape[2] % 64 == pairs.shape[3] % 64 == 0
        flows = [dis.dense_inverse_search(*pair[..., 0].contiguous().numpy()) for pair in pairs.cpu()]
        return torch.from_numpy(np.stack(flows)).movedim(-1, 1)

    first = cv2.GaussianBlur(seeded_pictures(*shape), (0, 0), 1.5)
    second = np.roll(first, (-2, 3), (0, 1))
    forward, backward = estimate(network, [(first, second), (second, first)])
    assert forward.shape == ((shape[0] + 1) // 2, (shape[1] + 1) // 2, 2)
    np.testing.assert_allclose(2 * np.median(forward, (0, 1)), (3, -2), atol=0.15)
    np.testing.assert_allclose(2 * np.median(backward, (0, 1)), (-3, 2), atol=0.15)
