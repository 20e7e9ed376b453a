"""SAM 2.1's frozen image encoder."""

from functools import cache
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import Sam2Model

from uvos import devices
from uvos.cues.features import normalise


class Encoding(NamedTuple):
    """Crops of side S as SAM's encoder sees them."""

    fine: Tensor
    """(B, 32, S/4, S/4)"""
    middle: Tensor
    """(B, 64, S/8, S/8)"""
    coarse: Tensor
    """(B, 256, S/16, S/16)"""


class Encoder(nn.Module):
    """SAM's frozen image encoder on squares whose side 32 divides. Multiples of 224 fill its windows."""

    def __init__(self, sam: Sam2Model) -> None:
        super().__init__()
        self.trunk, self.laterals = sam.vision_encoder.backbone, sam.vision_encoder.neck.convs
        self.positions = cache(self.trunk._get_pos_embed)
        self.no_memory = sam.no_memory_embedding
        # SAM widens the fine levels to 256 channels and narrows them again; one linear step does both.
        self.fine = self._fused(self.laterals[3], sam.mask_decoder.conv_s0)
        self.middle = self._fused(self.laterals[2], sam.mask_decoder.conv_s1)
        self.requires_grad_(False).to(devices.device(), devices.precision())

    @staticmethod
    @torch.no_grad()
    def _fused(first: nn.Conv2d, second: nn.Conv2d) -> nn.Linear:
        fused = nn.Linear(first.in_channels, second.out_channels)
        fused.weight.copy_(second.weight.flatten(1) @ first.weight.flatten(1))
        fused.bias.copy_(F.linear(first.bias, second.weight.flatten(1), second.bias))  # type: ignore[arg-type]
        return fused

    def forward(self, crops: np.ndarray) -> Encoding:
        """(B, S, S, 3) uint8 RGB."""
        tokens = self.trunk.patch_embed(normalise(devices.tensor(crops)))
        tokens = tokens + self.positions(tokens.shape[1:3])
        levels = []
        for index, block in enumerate(self.trunk.blocks):
            tokens = block(tokens)
            if index in self.trunk.stage_ends:
                levels.append(tokens)
        top, coarse = (self.laterals[step](levels[3 - step].permute(0, 3, 1, 2)) for step in (0, 1))
        return Encoding(
            self.fine(levels[0]).permute(0, 3, 1, 2),
            self.middle(levels[1]).permute(0, 3, 1, 2),
            coarse + F.interpolate(top, scale_factor=2.0) + self.no_memory.view(1, -1, 1, 1),
        )
