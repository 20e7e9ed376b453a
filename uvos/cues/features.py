"""The ``features`` stage: frozen DINOv2 patch features, shared by every method.

The transformer is spelt out here, on the hub's weights, because every clip pays for this stage:
importing ``transformers`` takes as long as a dozen frames, and its attention is the slow kind on a CPU.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor

from uvos.cues.batched.grids import constant
from uvos.cues.patches import FEATURE_STEP
from uvos.cues.settings import FeatureSettings
from uvos.io.frames import read_frame, resize
from uvos.models import DINOV2_SMALL
from uvos.nn import devices
from uvos.nn.attention import attention
from uvos.nn.frozen import Linear, after_norm, standardised, weight_and_bias
from uvos.stage import Job

PATCH = 14
HEADS = 6
BLOCKS = (9, 12)

type Context = Callable[[Block, Tensor], Tensor]
"""From a block's (2, B, heads, N, 64) keys and values for some tokens, those that they attend to."""


class Encoded(NamedTuple):
    """One picture."""

    features: Tensor
    """(h, w, 768)"""
    keys_and_values: dict[Block, Tensor]


def normalise(images: Tensor) -> Tensor:
    """(B, H, W, 3) uint8 RGB to the (B, 3, H, W) that ImageNet-style networks expect."""
    mean, deviation = (
        constant(each, images.device) for each in ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
    )
    return (images.permute(0, 3, 1, 2) / 255 - mean) / deviation


def patch_grid(shape: tuple[int, ...], patches: int) -> tuple[int, int]:
    """About ``patches`` cells in the proportions of a picture of this shape."""
    rows = max(2, round(math.sqrt(patches * shape[0] / shape[1])))
    return rows, max(2, round(patches / rows))


class Block:
    """A transformer block as four linear layers, into which its norms' gains and layer scales are folded."""

    def __init__(self, weights: Mapping[str, Tensor], name: str) -> None:
        def pair(part: str) -> tuple[Tensor, Tensor]:
            return weight_and_bias(weights, f"{name}.{part}")

        def scaled(part: str, by: str) -> Linear:
            (weight, bias), scale = pair(part), weights[f"{name}.{by}.lambda1"]
            return Linear(weight * scale[:, None], bias * scale)

        parts = [pair(f"attention.attention.{part}") for part in ("query", "key", "value")]
        weight, bias = map(torch.cat, zip(*parts, strict=True))
        self.split = after_norm(weight, bias, *pair("norm1"))
        self.merge = scaled("attention.output.dense", "layer_scale1")
        self.widen = after_norm(*pair("mlp.fc1"), *pair("norm2"))
        self.narrow = scaled("mlp.fc2", "layer_scale2")

    def __call__(self, tokens: Tensor, context: Context) -> Tensor:
        """(B, N, 384) to the same."""
        parts = self.split(standardised(tokens)).unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        tokens = tokens + self.merge(
            attention(parts[0], *context(self, parts[1:])).transpose(1, 2).flatten(2)
        )
        return tokens + self.narrow(F.gelu(self.widen(standardised(tokens))))


@devices.loaded_once
def _dinov2() -> tuple[list[Block], dict[str, Tensor]]:
    """Its blocks, and its other weights."""
    stored = load_file(DINOV2_SMALL.fetch() / "model.safetensors")
    return [Block(stored, f"encoder.layer.{index}") for index in range(max(BLOCKS))], {
        name: value.to(devices.device(), devices.precision())
        for name, value in stored.items()
        if not name.startswith("encoder.")
    }


class Backbone:
    def __init__(self, settings: FeatureSettings) -> None:
        self.patches, (self.layers, self.weights) = settings.patches, _dinov2()
        self._positions = cache(self._resized_positions)

    def __call__(self, images: Sequence[np.ndarray]) -> np.ndarray:
        """RGB pictures of one size to (B, h, w, 768) int8, in units of ``FEATURE_STEP``."""
        return devices.quantised_array(self._whole(images, lambda _, own: own), FEATURE_STEP)

    def encode(self, images: Sequence[np.ndarray]) -> list[Encoded]:
        """Each picture's features, with the keys and values that ``refresh`` needs."""
        kept: dict[Block, Tensor] = {}

        def keep(block: Block, own: Tensor) -> Tensor:
            kept[block] = own.to(torch.bfloat16, copy=True)
            return own

        return [
            Encoded(features, {block: both[:, index, None] for block, both in kept.items()})
            for index, features in enumerate(self._whole(images, keep))
        ]

    def refresh(self, image: np.ndarray, patches: Tensor, similar: Encoded) -> Tensor:
        """(N, 768) for the (N,) indices of a few ``patches``. A similar picture supplies the rest."""
        places = patches + 1

        def among_the_rest(block: Block, own: Tensor) -> Tensor:
            return similar.keys_and_values[block].to(own.dtype, copy=True).index_copy_(3, places, own)

        pixels = self._pixels([image])
        tokens = (
            self._embedded(pixels.flatten(1, 2)[:, patches]) + self._positions(*pixels.shape[1:3])[:, places]
        )
        return self._features(tokens, among_the_rest)[0]

    def _whole(self, images: Sequence[np.ndarray], context: Context) -> Tensor:
        pixels = self._pixels(images)
        summary = self.weights["embeddings.cls_token"].expand(len(images), -1, -1)
        tokens = torch.cat([summary, self._embedded(pixels.flatten(1, 2))], 1) + self._positions(
            *pixels.shape[1:3]
        )
        return self._features(tokens, context)[:, 1:].unflatten(1, pixels.shape[1:3])

    def _pixels(self, images: Sequence[np.ndarray]) -> Tensor:
        """(B, h, w, 14, 14, 3)"""
        rows, columns = patch_grid(images[0].shape, self.patches)
        pixels = devices.tensor(
            np.stack([resize(image, (rows * PATCH, columns * PATCH)) for image in images])
        )
        return pixels.view(-1, rows, PATCH, columns, PATCH, 3).transpose(2, 3)

    def _embedded(self, patches: Tensor) -> Tensor:
        """(B, N, 14, 14, 3) to (B, N, 384)."""
        weight, bias = weight_and_bias(self.weights, "embeddings.patch_embeddings.projection")
        values = normalise(patches.flatten(0, 1)).reshape(*patches.shape[:2], -1)
        return F.linear(values.to(weight.dtype), weight.flatten(1), bias)

    def _features(self, tokens: Tensor, context: Context) -> Tensor:
        """(B, N, 384) to (B, N, 768): the outputs of ``BLOCKS``, each with a root mean square of 1."""
        outputs, width = [], tokens.shape[-1:]
        for number, block in enumerate(self.layers, 1):
            tokens = block(tokens, context)
            if number in BLOCKS:
                normed = F.layer_norm(tokens, width, *weight_and_bias(self.weights, "layernorm"), eps=1e-6)
                outputs.append(F.rms_norm(normed.float(), width))
        return torch.cat(outputs, -1)

    def _resized_positions(self, rows: int, columns: int) -> Tensor:
        stored = self.weights["embeddings.position_embeddings"]
        side = math.isqrt(stored.shape[1] - 1)
        grid = stored[:, 1:].mT.unflatten(2, (side, side)).float()
        resized = F.interpolate(grid, (rows, columns), mode="bicubic").to(stored.dtype)
        return torch.cat([stored[:, :1], resized.flatten(2).mT], 1)


def run(job: Job, settings: FeatureSettings) -> None:
    backbone = Backbone(settings)
    for frame, features in devices.batched(
        lambda frames: backbone([read_frame(job, frame) for frame in frames]), job.progress()
    ):
        job.out.put("features", frame, features)
