"""FlowNet2 (Ilg et al. 2017, figure 2) in plain PyTorch, for NVIDIA's conversion of the weights.

It has not been run with those weights. With the same random weights at 128 x 192, each sub-network differs
from NVIDIA's by at most 2e-7 of the largest value, and the whole stack by 8e-6. For that comparison NVIDIA's
three CUDA kernels were rewritten in NumPy from their source.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from uvos.cues import checkpoints
from uvos.cues.fields import flow_shape, resize_flow
from uvos.cues.flownets import FlowNetC, FlowNetFusion, FlowNetS, FlowNetSD
from uvos.io.frames import resize
from uvos.nn import devices

COARSEST_STRIDE = 64
FLOW_UNIT = 20
"""C and S speak of flow in units of this many pixels; SD in units of its inverse."""

Pairs = Sequence[tuple[np.ndarray, np.ndarray]]


def warp(image: Tensor, flow: Tensor) -> Tensor:
    """Sample (B, C, H, W) bilinearly where the (B, 2, H, W) flow points, clamping at the border."""
    height, width = flow.shape[2:]
    x = flow[:, 0] + torch.arange(width, device=flow.device)
    y = flow[:, 1] + torch.arange(height, device=flow.device)[:, None]
    grid = torch.stack([(2 * x + 1) / width - 1, (2 * y + 1) / height - 1], -1)
    return F.grid_sample(image, grid, padding_mode="border", align_corners=False)


def _magnitude(vectors: Tensor) -> Tensor:
    return vectors.square().sum(1, keepdim=True).sqrt()


class FlowNet2(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.flownetc = FlowNetC()
        self.flownets_1 = FlowNetS()
        self.flownets_2 = FlowNetS()
        self.flownets_d = FlowNetSD()
        self.flownetfusion = FlowNetFusion()

    def forward(self, pairs: Tensor) -> Tensor:
        """(B, 2, H, W, 3) RGB in 0..255, sides in multiples of 64, to (B, 2, H, W) flow in pixels."""
        pairs = pairs.float()
        pair = ((pairs - pairs.mean((1, 2, 3), keepdim=True)) / 255).movedim(-1, 2).flatten(1, 2)
        first, second = pair.chunk(2, 1)

        coarse = self.flownetc(pair)
        for corrector in (self.flownets_1, self.flownets_2):
            flow = F.interpolate(coarse, scale_factor=4, mode="bilinear")
            warped = warp(second, flow * FLOW_UNIT)
            coarse = corrector(torch.cat([pair, warped, flow, _magnitude(first - warped)], 1))

        flows = [
            F.interpolate(estimate, scale_factor=4, mode="nearest")
            for estimate in (self.flownets_d(pair) / FLOW_UNIT, coarse * FLOW_UNIT)
        ]
        errors = [first - warp(second, flow) for flow in flows]
        return self.flownetfusion(torch.cat([first, *flows, *map(_magnitude, flows + errors)], 1))


def estimate(network: Callable[[Tensor], Tensor], pairs: Pairs) -> list[np.ndarray]:
    """The flow within each pair of RGB frames, all of any one size, on the half-resolution grid."""
    shape = pairs[0][0].shape
    stretched = tuple(math.ceil(side / COARSEST_STRIDE) * COARSEST_STRIDE for side in shape[:2])
    frames = np.array([[resize(frame, stretched) for frame in pair] for pair in pairs])
    with torch.no_grad():  # Not in mixed precision: bfloat16 holds a 50 px flow only to a quarter of a pixel.
        flows = devices.array(network(devices.tensor(frames)).movedim(1, -1))
    return [resize_flow(flow, flow_shape(shape)) for flow in flows]


def estimator(checkpoint: Path) -> Callable[[Pairs], list[np.ndarray]]:
    with torch.device("meta"):  # Shapes only: 620 MB of random weights would just be thrown away.
        network = FlowNet2()
    return partial(estimate, checkpoints.load(network, checkpoint))
