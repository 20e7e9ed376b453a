"""Temporal motion attention (section III-D, equations 5 to 8).

Finer maps are pooled, since one full table at stride 4 takes 576 MiB. Equation 8's product is transposed,
because the table's rows sum to 1, not its columns. It is added to the features, which keep the detail that
pooling loses.
"""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from uvos.tmnet.stages import FLOWS, Aggregation

COMPRESSED = 32
"""The paper's C / d: the width of the space in which appearance and motion are compared."""

AGGREGATIONS: dict[Aggregation, Callable[[Tensor], Tensor]] = {
    "mean": lambda tables: tables.sum(1) / FLOWS,
    "max": lambda tables: tables.amax(1),
    "min": lambda tables: tables.amin(1),
    "median": lambda tables: tables.median(1).values,
}


class SoftAttention(nn.Module):
    """Equation 5 on (..., N, C), times N: as printed, it shrinks the features until equation 7 is uniform."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.importance = nn.Linear(channels, 1, bias=False)
        nn.init.zeros_(self.importance.weight)

    def forward(self, features: Tensor) -> Tensor:
        return features * (self.importance(features).softmax(-2) * features.shape[-2])


class TemporalMotionAttention(nn.Module):
    """The TMA block. Its tables have at most about ``positions`` rows: finer maps are pooled first."""

    def __init__(self, *, appearance: int, motion: int, positions: int, aggregation: Aggregation) -> None:
        super().__init__()
        self.positions = positions
        self.aggregate = AGGREGATIONS[aggregation]
        self.weigh_appearance = SoftAttention(appearance)
        self.weigh_motion = SoftAttention(motion)
        self.q = nn.Linear(appearance, COMPRESSED)
        self.p = nn.Parameter(torch.randn(FLOWS, motion, COMPRESSED) * 0.1 / math.sqrt(motion))
        self.sharpness = nn.Parameter(torch.tensor(10.0))
        self.output = nn.Linear(appearance + motion, appearance)

    def forward(self, appearance: Tensor, motion: Tensor) -> Tensor:
        """(B, Ca, h, w) and (B * FLOWS, Cm, h, w) to the enhanced appearance, (B, Ca, h, w)."""
        size = appearance.shape[-2:]
        factor = math.ceil(math.sqrt(size.numel() / self.positions))
        pooled = [F.avg_pool2d(maps, factor, ceil_mode=True) for maps in (appearance, motion)]
        appearances, motions = (maps.flatten(2).mT for maps in pooled)
        motions = motions.unflatten(0, (-1, FLOWS))
        values = self.output(torch.cat([appearances, motions.mean(1)], -1))
        gathered = self.table(appearances, motions) @ values  # Equation 8.
        return appearance + F.interpolate(
            gathered.mT.unflatten(2, pooled[0].shape[-2:]), size, mode="bilinear"
        )

    def table(self, appearances: Tensor, motions: Tensor) -> Tensor:
        """Equations 6 and 7: (B, N, Ca) and (B, FLOWS, N, Cm) to S, (B, N, N).

        A query holds appearance as well as motion, so that a still limb can find its body.
        """
        keys = F.normalize(self.q(self.weigh_appearance(appearances)), dim=-1)[:, None]
        queries = (keys + self.weigh_motion(motions) @ self.p) * self.sharpness
        return self.aggregate((queries @ keys.mT).softmax(-1))
