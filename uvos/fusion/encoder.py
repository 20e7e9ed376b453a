"""SAM 2.1's frozen image encoder, a Hiera (Ryali et al. 2023).

Its blocks are spelt out, on the hub's weights, so that their linear layers can run in int8.
"""

from collections.abc import Mapping
from functools import cache
from math import ceil
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from uvos.cues.features import normalise
from uvos.nn import devices
from uvos.nn.attention import attention
from uvos.nn.frozen import Linear, after_norm, standardised, weight_and_bias

_WINDOWS = (8, 8, 4, 4, 14, 0, 14, 0, 14, 0, 14, 7)
"""For each block, the side of those in which it attends; 0 is the whole picture."""
_HEAD_CHANNELS = 96
_TRUNK, _NECK = "vision_encoder.backbone", "vision_encoder.neck.convs"


class Encoding(NamedTuple):
    """Crops of H x W pixels as SAM's encoder sees them."""

    fine: Tensor
    """(B, 32, H/4, W/4)"""
    middle: Tensor
    """(B, 64, H/8, W/8)"""
    coarse: Tensor
    """(B, 256, H/16, W/16)"""


def _halved(tokens: Tensor) -> Tensor:
    """The greatest of each 2 x 2 cells of (B, H, W, C)."""
    rows = torch.maximum(tokens[:, ::2], tokens[:, 1::2])
    return torch.maximum(rows[:, :, ::2], rows[:, :, 1::2])


class Block:
    """Attention within windows, or over the whole picture. The first block of a stage halves the grid."""

    def __init__(self, weights: Mapping[str, Tensor], name: str, window: int) -> None:
        def pair(part: str) -> tuple[Tensor, Tensor]:
            return weight_and_bias(weights, f"{name}.{part}")

        def normed(layer: str, norm: str) -> Linear:
            return after_norm(*pair(layer), *pair(norm))

        self.window, self.heads = window, len(pair("attn.proj")[1]) // _HEAD_CHANNELS
        self.skip = normed("proj", "layer_norm1") if f"{name}.proj.weight" in weights else None
        self.split = normed("attn.qkv", "layer_norm1")
        self.blank = pair("attn.qkv")[1].to(devices.device(), devices.precision())
        self.merge = Linear(*pair("attn.proj"))
        self.widen = normed("mlp.proj_in", "layer_norm2")
        self.narrow = Linear(*pair("mlp.proj_out"))

    def __call__(self, tokens: Tensor) -> Tensor:
        """(B, H, W, C) to the same, or to (B, H/2, W/2, 2C)."""
        normed = standardised(tokens)
        if self.skip:
            tokens = _halved(self.skip(normed))
        height, width = tokens.shape[1:3]
        tokens = tokens + self.merge(self._attend(self.split(normed))[:, :height, :width])
        return tokens + self.narrow(F.gelu(self.widen(standardised(tokens))))

    def _attend(self, parts: Tensor) -> Tensor:
        """From (B, H, W, 3C) queries, keys and values. Blank tokens fill up the last windows."""
        batch, *sides, _ = parts.shape
        rows, columns = (ceil(side / (self.window or side)) for side in sides)
        below, beside = (-side % (self.window or side) for side in sides)
        if below or beside:
            parts = F.pad(parts - self.blank, (0, 0, 0, beside, 0, below)) + self.blank

        def by_window(part: Tensor) -> Tensor:
            cells = part.view(batch, rows, part.shape[1] // rows, columns, -1, self.heads, _HEAD_CHANNELS)
            return cells.permute(0, 1, 3, 5, 2, 4, 6).reshape(
                batch * rows * columns, self.heads, -1, _HEAD_CHANNELS
            )

        query, key, value = parts.chunk(3, -1)
        query = _halved(query) if self.skip else query
        attended = attention(by_window(query), by_window(key), by_window(value))
        cells = attended.view(batch, rows, columns, self.heads, query.shape[1] // rows, -1, _HEAD_CHANNELS)
        return cells.permute(0, 1, 4, 2, 5, 3, 6).reshape(query.shape)


class Encoder:
    """On pictures whose sides 32 divides. Multiples of 224 fill its windows."""

    def __init__(self, sam: Mapping[str, Tensor]) -> None:
        def lateral(name: str) -> tuple[Tensor, Tensor]:
            weight, bias = weight_and_bias(sam, name)
            return weight.flatten(1), bias

        def fused(first: str, second: str) -> Linear:
            (widen, shift), (narrow, bias) = lateral(first), lateral(second)
            return Linear(narrow @ widen, bias + narrow @ shift)

        def placed(values: Tensor) -> Tensor:
            return values.to(devices.device(), devices.precision())

        def positions(shape: tuple[int, int]) -> Tensor:
            overall = F.interpolate(background, shape, mode="bicubic")
            tiles = tile.tile(shape[0] // tile.shape[2], shape[1] // tile.shape[3])
            return placed((overall + tiles).permute(0, 2, 3, 1).contiguous())

        background, tile = sam[f"{_TRUNK}.pos_embed"], sam[f"{_TRUNK}.pos_embed_window"]
        self.positions = cache(positions)
        self.kernel, self.bias = map(placed, weight_and_bias(sam, f"{_TRUNK}.patch_embed.projection"))
        self.blocks = [Block(sam, f"{_TRUNK}.blocks.{index}", side) for index, side in enumerate(_WINDOWS)]
        # SAM widens the fine levels to 256 channels and narrows them again; one linear step does both.
        self.fine = fused(f"{_NECK}.3", "mask_decoder.conv_s0")
        self.middle = fused(f"{_NECK}.2", "mask_decoder.conv_s1")
        self.top, self.coarse = ([placed(each) for each in lateral(f"{_NECK}.{step}")] for step in (0, 1))
        self.no_memory = placed(sam["no_memory_embedding"].flatten())

    def __call__(self, crops: np.ndarray) -> Encoding:
        """(B, H, W, 3) uint8 RGB."""
        pixels = normalise(devices.tensor(crops)).to(devices.precision())
        tokens = F.conv2d(pixels, self.kernel, self.bias, stride=4, padding=3).permute(0, 2, 3, 1)
        tokens = tokens + self.positions(tokens.shape[1:3])
        levels = []
        for block in self.blocks:
            if block.skip:
                levels.append(tokens)
            tokens = block(tokens)
        fine, middle, coarse = levels
        top = F.interpolate(F.linear(tokens, *self.top).permute(0, 3, 1, 2), scale_factor=2.0)
        return Encoding(
            self.fine(fine).permute(0, 3, 1, 2),
            self.middle(middle).permute(0, 3, 1, 2),
            (F.linear(coarse, *self.coarse) + self.no_memory).permute(0, 3, 1, 2) + top,
        )
