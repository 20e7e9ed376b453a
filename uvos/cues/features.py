"""The ``features`` stage: frozen DINOv2 patch features, shared by every method.

The transformer is spelt out here, on the hub's weights, because every clip pays for this stage:
importing ``transformers`` takes as long as a dozen frames, and its attention is the slow kind on a CPU.
"""

import math
from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor

from uvos.cues.patches import FEATURE_STEP
from uvos.cues.settings import FeatureSettings
from uvos.io.frames import read_frame, resize
from uvos.models import DINOV2_SMALL
from uvos.nn import devices
from uvos.nn.attention import attention
from uvos.nn.frozen import Linear, after_norm, standardised
from uvos.nn.quantisation import quantised
from uvos.stage import Job

PATCH = 14
HEADS = 6
BLOCKS = (9, 12)


def normalise(images: Tensor) -> Tensor:
    """(B, H, W, 3) uint8 RGB to the (B, 3, H, W) that ImageNet-style networks expect."""
    mean, deviation = images.new_tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], dtype=torch.float32)
    return ((images / 255 - mean) / deviation).permute(0, 3, 1, 2)


def patch_grid(shape: tuple[int, ...], patches: int) -> tuple[int, int]:
    """About ``patches`` cells in the proportions of a picture of this shape."""
    rows = max(2, round(math.sqrt(patches * shape[0] / shape[1])))
    return rows, max(2, round(patches / rows))


def _pair(weights: Mapping[str, Tensor], name: str) -> tuple[Tensor, Tensor]:
    return weights[f"{name}.weight"], weights[f"{name}.bias"]


class Block:
    """A transformer block as four linear layers, into which its norms' gains and layer scales are folded."""

    def __init__(self, weights: Mapping[str, Tensor], name: str) -> None:
        def pair(part: str) -> tuple[Tensor, Tensor]:
            return _pair(weights, f"{name}.{part}")

        def scaled(part: str, by: str) -> Linear:
            (weight, bias), scale = pair(part), weights[f"{name}.{by}.lambda1"]
            return Linear(weight * scale[:, None], bias * scale)

        parts = [pair(f"attention.attention.{part}") for part in ("query", "key", "value")]
        weight, bias = map(torch.cat, zip(*parts, strict=True))
        self.split = after_norm(weight, bias, *pair("norm1"))
        self.merge = scaled("attention.output.dense", "layer_scale1")
        self.widen = after_norm(*pair("mlp.fc1"), *pair("norm2"))
        self.narrow = scaled("mlp.fc2", "layer_scale2")

    def __call__(self, tokens: Tensor) -> Tensor:
        """(B, N, 384) to the same."""
        query, key, value = (
            self.split(standardised(tokens)).unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        )
        tokens = tokens + self.merge(attention(query, key, value).transpose(1, 2).flatten(2))
        return tokens + self.narrow(F.gelu(self.widen(standardised(tokens))))


class Backbone:
    def __init__(self, settings: FeatureSettings) -> None:
        self.patches = settings.patches
        stored = load_file(DINOV2_SMALL.fetch() / "model.safetensors")
        self.layers = [Block(stored, f"encoder.layer.{index}") for index in range(max(BLOCKS))]
        self.weights = {
            name: value.to(devices.device(), devices.precision())
            for name, value in stored.items()
            if not name.startswith("encoder.")
        }
        self._positions = cache(self._resized_positions)

    def __call__(self, images: Sequence[np.ndarray]) -> np.ndarray:
        """RGB pictures of one size to (B, h, w, 768) int8, in units of ``FEATURE_STEP``."""
        rows, columns = patch_grid(images[0].shape, self.patches)
        pixels = devices.tensor(
            np.stack([resize(image, (rows * PATCH, columns * PATCH)) for image in images])
        )
        features = [F.rms_norm(block.float(), block.shape[-1:]) for block in self.blocks(normalise(pixels))]
        return quantised(devices.array(torch.cat(features, -1)), FEATURE_STEP)

    def blocks(self, pixels: Tensor) -> list[Tensor]:
        """(B, 3, H, W) to the normalised output of each of ``BLOCKS``, (B, H / 14, W / 14, 384)."""
        projection = _pair(self.weights, "embeddings.patch_embeddings.projection")
        patches = F.conv2d(pixels.to(devices.precision()), *projection, stride=PATCH)
        batch, width, rows, columns = patches.shape
        summary = self.weights["embeddings.cls_token"].expand(batch, -1, -1)
        tokens = torch.cat([summary, patches.flatten(2).mT], 1) + self._positions(rows, columns)
        outputs = []
        for number, block in enumerate(self.layers, 1):
            tokens = block(tokens)
            if number in BLOCKS:
                normed = F.layer_norm(tokens[:, 1:], (width,), *_pair(self.weights, "layernorm"), eps=1e-6)
                outputs.append(normed.unflatten(1, (rows, columns)))
        return outputs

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
