"""SAM 2.1's frozen image encoder, a Hiera (Ryali et al. 2023).

Its blocks are spelt out so that their linear layers can run in int8.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import Sam2Model
from transformers.models.sam2.modeling_sam2 import Sam2MultiScaleBlock

from uvos.cues.features import normalise
from uvos.nn import devices
from uvos.nn.attention import attention
from uvos.nn.frozen import Linear, after_norm, standardised


class Encoding(NamedTuple):
    """Crops of side S as SAM's encoder sees them."""

    fine: Tensor
    """(B, 32, S/4, S/4)"""
    middle: Tensor
    """(B, 64, S/8, S/8)"""
    coarse: Tensor
    """(B, 256, S/16, S/16)"""


def _halved(tokens: Tensor) -> Tensor:
    """The greatest of each 2 x 2 cells of (B, H, W, C)."""
    rows = torch.maximum(tokens[:, ::2], tokens[:, 1::2])
    return torch.maximum(rows[:, :, ::2], rows[:, :, 1::2])


class Block:
    """Attention within windows, or over the whole picture. The first block of a stage halves the grid."""

    def __init__(self, block: Sam2MultiScaleBlock) -> None:
        def normed(layer: nn.Linear, norm: nn.LayerNorm) -> Linear:
            return after_norm(layer.weight, layer.bias, norm.weight, norm.bias)

        self.window, self.heads = block.window_size, block.attn.num_attention_heads
        self.skip = normed(block.proj, block.layer_norm1) if block.query_stride else None
        self.split = normed(block.attn.qkv, block.layer_norm1)
        self.blank = block.attn.qkv.bias.detach().to(devices.device(), devices.precision())
        self.merge = Linear(block.attn.proj.weight, block.attn.proj.bias)
        self.widen = normed(block.mlp.proj_in, block.layer_norm2)
        self.narrow = Linear(block.mlp.proj_out.weight, block.mlp.proj_out.bias)

    def __call__(self, tokens: Tensor) -> Tensor:
        """(B, S, S, C) to the same, or to (B, S/2, S/2, 2C)."""
        normed = standardised(tokens)
        if self.skip:
            tokens = _halved(self.skip(normed))
        side = tokens.shape[1]
        tokens = tokens + self.merge(self._attend(self.split(normed))[:, :side, :side])
        return tokens + self.narrow(F.gelu(self.widen(standardised(tokens))))

    def _attend(self, parts: Tensor) -> Tensor:
        """From (B, S, S, 3C) queries, keys and values. Blank tokens fill up the last windows."""
        window = self.window or parts.shape[1]
        if missing := -parts.shape[1] % window:
            parts = F.pad(parts - self.blank, (0, 0, 0, missing, 0, missing)) + self.blank
        batch, count = len(parts), parts.shape[1] // window

        def by_window(part: Tensor) -> Tensor:
            side = part.shape[1] // count
            cells = part.view(batch, count, side, count, side, self.heads, -1).permute(0, 1, 3, 5, 2, 4, 6)
            return cells.reshape(batch * count**2, self.heads, side**2, -1)

        query, key, value = parts.chunk(3, -1)
        query = _halved(query) if self.skip else query
        attended = attention(by_window(query), by_window(key), by_window(value))
        side = query.shape[1] // count
        cells = attended.view(batch, count, count, self.heads, side, side, -1).permute(0, 1, 4, 2, 5, 3, 6)
        return cells.reshape(query.shape)


class Encoder(nn.Module):
    """On squares whose side 32 divides. Multiples of 224 fill its windows."""

    def __init__(self, sam: Sam2Model) -> None:
        super().__init__()
        trunk, self.laterals = sam.vision_encoder.backbone, sam.vision_encoder.neck.convs
        self.embed, self.stage_ends = trunk.patch_embed, trunk.stage_ends
        self.blocks = [Block(block) for block in trunk.requires_grad_(False).blocks]
        self.positions = cache(
            lambda shape: trunk._get_pos_embed(shape).to(devices.device(), devices.precision()).contiguous()
        )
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
        tokens = self.embed(normalise(devices.tensor(crops)))
        tokens = tokens + self.positions(tokens.shape[1:3])
        levels = []
        for index, block in enumerate(self.blocks):
            tokens = block(tokens)
            if index in self.stage_ends:
                levels.append(tokens)
        top, coarse = (self.laterals[step](levels[3 - step].permute(0, 3, 1, 2)) for step in (0, 1))
        return Encoding(
            self.fine(levels[0]).permute(0, 3, 1, 2),
            self.middle(levels[1]).permute(0, 3, 1, 2),
            coarse + F.interpolate(top, scale_factor=2.0) + self.no_memory.view(1, -1, 1, 1),
        )
