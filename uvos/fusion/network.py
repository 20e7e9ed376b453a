"""The motion network: which pixels belong to objects, which of those move, and which go together."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from uvos.cues.background import PLANES
from uvos.cues.batched.camera import motion_channels, residual
from uvos.cues.camera import MOTION_CHANNELS
from uvos.cues.patches import FEATURE_CHANNELS, FEATURE_STEP
from uvos.io.frames import resize
from uvos.nn import devices
from uvos.nn.attention import attention
from uvos.nn.layers import convolution
from uvos.nn.quantisation import levels

EMBEDDING_CHANNELS = 6
_MAPS = 3
_FLOWS = 4
_MOTION_STEP = 1 / 60
LEAST_VARIATION = 24
"""As the scan stores it: about two grey levels, which any camera's noise reaches."""


class Inputs(NamedTuple):
    """One frame as bytes, channels last, for a patch grid of h x w."""

    features: np.ndarray
    """(h, w, 768) int8"""
    motion: np.ndarray
    """(4h, 4w, 16) int8: ``motion_channels`` of the nearest and farthest flow back, then the same onward."""
    image: np.ndarray
    """(8h, 8w, 3) uint8"""
    change: np.ndarray
    """(8h, 8w, 5) uint8: the scan's ``PLANES``, all 0 where it has no background."""


class Outputs(NamedTuple):
    moving: Tensor
    """(B, 8h, 8w) logits: part of an object that moves."""
    objectness: Tensor
    """(B, 8h, 8w) logits: part of any object."""
    contact: Tensor
    """(B, 8h, 8w) logits: two objects meet here."""
    embedding: Tensor
    """(B, 6, 2h, 2w): the pixels of an object lie within a distance of 1 from their mean."""


def motion_input(flows: Sequence[tuple[list[Tensor], list[Tensor]]], patches: tuple[int, ...]) -> Tensor:
    """``Inputs.motion`` for a batch, from each frame's (1, 2, H, W) flows to those before and after it."""
    chosen = torch.cat([side[end] for sides in flows for side in sides for end in (0, -1)])
    channels = motion_channels(residual(chosen, (4 * patches[0], 4 * patches[1])))
    by_frame = channels.unflatten(0, (-1, _FLOWS)).flatten(1, 2).permute(0, 2, 3, 1)
    return levels(by_frame, _MOTION_STEP).to(torch.int8).contiguous()


def picture_inputs(
    image: np.ndarray, change: np.ndarray, patches: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """``Inputs.image`` and ``Inputs.change``."""
    finest = 8 * patches[0], 8 * patches[1]
    return resize(image, finest), np.dstack([resize(plane, finest) for plane in change])


def prepare(
    image: np.ndarray,
    features: np.ndarray,
    change: np.ndarray,
    before: list[np.ndarray],
    after: list[np.ndarray],
) -> Inputs:
    """For one frame, on the CPU."""
    back, onward = ([torch.tensor(flow).permute(2, 0, 1)[None] for flow in side] for side in (before, after))
    with torch.autocast("cpu", enabled=False):  # The camera cannot be fitted in bfloat16.
        [motion] = motion_input([(back, onward)], features.shape).numpy()
    return Inputs(features, motion, *picture_inputs(image, change, features.shape))


def surprise[Plane: (np.ndarray, Tensor)](lightness: Plane, colour: Plane, variation: Plane) -> Plane:
    """From the first three of the scan's ``PLANES``: the change, against what is normal there."""
    return (2 * abs(lightness - 128)).clip(min=colour) / (variation + LEAST_VARIATION)


def _doubled(values: Tensor) -> Tensor:
    return F.interpolate(values, scale_factor=2.0, mode="nearest")


def _places(like: Tensor, rows: int, columns: int) -> Tensor:
    """(rows, columns, 2): x and y from the middle, in cells."""
    y, x = (torch.arange(side, device=like.device) - (side - 1) / 2 for side in (rows, columns))
    return torch.stack(torch.meshgrid(x, y, indexing="xy"), -1)


class Sharing(nn.Module):
    """Nearby patches that look alike pool their evidence, so a still limb inherits its body's motion."""

    def __init__(self, width: int, radius: float) -> None:
        super().__init__()
        self.radius = radius
        self.norm, self.mix_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.query, self.key = nn.Linear(width, 60), nn.Linear(width, 60)
        self.key.load_state_dict(self.query.state_dict())
        self.value, self.merge = nn.Linear(width, 64), nn.Linear(64, width)
        self.local = nn.Conv2d(width, width, 3, padding=1, groups=width)
        self.mix = nn.Sequential(nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width))

    def forward(self, tokens: Tensor) -> Tensor:
        """(B, h, w, C) to the same."""
        batch, rows, columns, _ = tokens.shape
        normed = self.norm(tokens).flatten(1, 2)
        query, key, value = self.query(normed), self.key(normed), self.value(normed)
        # Four more channels add -distance^2 / (2 radius^2) to the product, after attention's division by 8.
        place = (_places(tokens, rows, columns).flatten(0, 1) * 8**0.5 / self.radius).expand(batch, -1, -1)
        query = torch.cat([query, torch.cat([place, torch.ones_like(place)], -1).to(query.dtype)], -1)
        key = torch.cat([key, torch.cat([place, -place.square() / 2], -1).to(key.dtype)], -1)
        shared = attention(query[:, None], key[:, None], value[:, None])[:, 0]
        tokens = tokens + self.merge(shared).unflatten(1, (rows, columns))
        tokens = tokens + self.local(tokens.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        return tokens + self.mix(self.mix_norm(tokens))


class ChangeEncoder(nn.Sequential):
    """From the scan's change map to what it adds to the finest layer. It starts by adding nothing."""

    def __init__(self, width: int) -> None:
        super().__init__(
            convolution(len(PLANES) + 3, 24, size=4, stride=2), nn.Conv2d(24, width, 3, padding=1)
        )
        for parameter in self[-1].parameters():
            nn.init.zeros_(parameter)
        self.register_load_state_dict_pre_hook(self._allow_absence)

    def _allow_absence(self, _: nn.Module, stored: dict[str, Tensor], prefix: str, *__: object) -> None:
        """Weights of format 1 were trained without the scan, and go on ignoring it."""
        if not any(name.startswith(prefix) for name in stored):
            stored.update(self.state_dict(prefix=prefix))

    def forward(self, change: Tensor) -> Tensor:
        """(B, 5, 8h, 8w) to (B, width, 4h, 4w)."""
        lightness, colour, variation, background, support = change.permute(0, 2, 3, 1).unbind(-1)
        unusual, lightness = surprise(lightness, colour, variation), lightness - 128
        planes = [lightness / 32, colour / 48, variation / 48, background / 64 - 2, support / 128]
        planes += [lightness.abs() / 32, unusual.clamp(max=4), torch.ones_like(support)]
        return super().forward((torch.stack(planes, -1) * (support > 0)[..., None]).permute(0, 3, 1, 2))


class MotionNetwork(nn.Module):
    def __init__(self, width: int = 128) -> None:
        super().__init__()
        self.picture = convolution(3, 16, size=4, stride=2)
        self.fine = convolution(16 + _FLOWS * MOTION_CHANNELS, 32)
        self.change = ChangeEncoder(32)
        self.middle = convolution(32, 48, stride=2)
        self.coarse = nn.Sequential(
            convolution(48, 64, stride=2), convolution(64, 64), nn.Conv2d(64, width, 1)
        )
        self.appearance = nn.Sequential(nn.Dropout2d(0.1), nn.Conv2d(FEATURE_CHANNELS, width, 1))
        self.sharing = nn.Sequential(
            *(Sharing(width, radius) for radius in (5, 16, 5, 10)), nn.LayerNorm(width)
        )
        self.to_middle = nn.ConvTranspose2d(width, 48, 2, 2)
        self.middle_out = convolution(48, 64)
        self.to_fine = nn.Conv2d(64, 32, 1)
        self.fine_out = nn.Sequential(convolution(32, 32), convolution(32, 32))
        self.rough_head = nn.Conv2d(64, _MAPS + EMBEDDING_CHANNELS, 1)
        self.detail_head = nn.Sequential(nn.Conv2d(32, _MAPS * 4, 1), nn.PixelShuffle(2))

    def forward(self, frames: list[Inputs]) -> Outputs:
        return self.on_tensors(*(devices.tensor(np.stack(parts)) for parts in zip(*frames, strict=True)))

    def on_tensors(self, *inputs: Tensor) -> Outputs:
        """From the fields of ``Inputs``, batched."""
        features, motion, image, change = (
            part.permute(0, 3, 1, 2).to(devices.precision()) for part in inputs
        )
        fine = self.fine(torch.cat([self.picture(image / 64 - 2), motion * _MOTION_STEP], 1)) + self.change(
            change
        )
        middle = self.middle(fine)
        tokens = self.appearance(features * FEATURE_STEP) + self.coarse(middle)
        tokens = self.sharing(tokens.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
        middle = self.middle_out(self.to_middle(tokens) + middle)
        fine = self.fine_out(_doubled(self.to_fine(middle)) + fine)

        rough, embedding = self.rough_head(middle).float().split([_MAPS, EMBEDDING_CHANNELS], 1)
        logits = 2 * (F.interpolate(rough, scale_factor=4.0, mode="bilinear") + self.detail_head(fine))
        # Position is part of the embedding, so that look-alikes which stand apart differ from the start.
        place = _places(embedding, *embedding.shape[2:]).permute(2, 0, 1) / 24
        return Outputs(
            logits[:, 0],
            logits[:, 1],
            logits[:, 2],
            embedding + F.pad(place, (0, 0, 0, 0, 0, EMBEDDING_CHANNELS - 2)),
        )
