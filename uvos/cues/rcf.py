"""Richer Convolutional Features (Liu et al. 2017), an edge detector.

Every layer of a VGG-style network votes on where the edges are. Layers carry the official checkpoint's names.

``VGG16`` has not been run with that checkpoint. With the same random weights, its six outputs are within 5e-7
of those of its authors' code. It has 14,803,781 parameters. ``COMPACT`` has 196,865, and trains from scratch
on BSDS500 in four minutes on one core.
"""

from dataclasses import dataclass
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

MEAN_BGR = (104.00698793, 116.66876762, 122.67891434)
SIDE_CHANNELS = 21
STRIDE = 8
# Per stage: the stride of its output, and where its first cell's centre lies, in cells of that stride.
# The fourth pool has a window of 2 and a stride of 1, which moves stage 5 by half a cell.
_STRIDES = (1, 2, 4, STRIDE, STRIDE)
_CENTRES = (0.5, 0.5, 0.5, 0.5, 1.0)


@dataclass(frozen=True, kw_only=True)
class Form:
    widths: tuple[tuple[int, ...], ...]
    """The channels of each 3 x 3 convolution, in five stages."""
    input_scale: float
    border: Literal["constant", "replicate"]
    """What lies beyond a side output as it is enlarged. Zeros, as released, draw a faint frame."""


VGG16 = Form(
    widths=((64,) * 2, (128,) * 2, (256,) * 3, (512,) * 3, (512,) * 3), input_scale=1, border="constant"
)
COMPACT = Form(widths=((16,), (32, 32), (48, 48), (64, 64), (64, 64)), input_scale=1 / 64, border="replicate")


class RCF(nn.Module):
    def __init__(self, form: Form) -> None:
        super().__init__()
        self.form = form
        channels = 3
        for stage, widths in enumerate(form.widths, 1):
            dilation = 2 if stage == 5 else 1
            for layer, width in enumerate(widths, 1):
                convolution = nn.Conv2d(channels, width, 3, padding=dilation, dilation=dilation)
                nn.init.kaiming_normal_(convolution.weight, nonlinearity="relu")
                self.add_module(f"conv{stage}_{layer}", convolution)
                self.add_module(f"conv{stage}_{layer}_down", nn.Conv2d(width, SIDE_CHANNELS, 1))
                channels = width
            self.add_module(f"score_dsn{stage}", nn.Conv2d(SIDE_CHANNELS, 1, 1))
        self.score_fuse = nn.Conv2d(len(form.widths), 1, 1)
        nn.init.constant_(self.score_fuse.weight, 1 / len(form.widths))

    def forward(self, images: Tensor) -> Tensor:
        """(B, H, W, 3) RGB in 0..255 to (B, 6, H, W) logits: the five side outputs, then their fusion."""
        mean = images.new_tensor(MEAN_BGR, dtype=torch.float32)
        features = ((images.flip(-1) - mean) * self.form.input_scale).permute(0, 3, 1, 2)
        sides = []
        for stage in range(1, 6):
            if stage > 1:
                features = F.max_pool2d(features, 2, stride=1 if stage == 5 else 2, ceil_mode=True)
            features, side = self._stage(features, stage)
            sides.append(self._enlarge(side.float(), stage, images.shape[1], images.shape[2]))
        stacked = torch.cat(sides, 1)
        fused = (stacked * self.score_fuse.weight).sum(1, keepdim=True) + self.get_parameter(
            "score_fuse.bias"
        )
        return torch.cat([stacked, fused], 1)

    def _stage(self, features: Tensor, stage: int) -> tuple[Tensor, Tensor]:
        """A stage's last features and its side output, (B, 1, h, w).

        Nothing bends between the ``_down`` layers and the score, so their weights are multiplied together
        first and the 21 channels are never made.
        """
        score = self.get_parameter(f"score_dsn{stage}.weight").flatten()
        side = self.get_parameter(f"score_dsn{stage}.bias").float()
        for layer in range(1, len(self.form.widths[stage - 1]) + 1):
            name = f"conv{stage}_{layer}"
            features = self.get_submodule(name)(features).relu_()
            weight = score @ self.get_parameter(f"{name}_down.weight").flatten(1)
            bias = score @ self.get_parameter(f"{name}_down.bias")
            side = side + F.conv2d(features, weight.view(1, -1, 1, 1), bias.view(1))
        return features, side

    def _enlarge(self, side: Tensor, stage: int, height: int, width: int) -> Tensor:
        stride = _STRIDES[stage - 1]
        if stride == 1:
            return side
        padded = F.pad(side, (1, 1, 1, 1), self.form.border)
        start = round(stride * (1.5 - _CENTRES[stage - 1]))
        enlarged = F.interpolate(padded, scale_factor=stride, mode="bilinear")
        return enlarged[..., start : start + height, start : start + width]
