"""The ``features`` stage: frozen DINOv2 patch features, shared by every method.

The transformer is spelt out here, on the hub's weights, because every clip pays for this stage:
importing ``transformers`` takes as long as a dozen frames, and its attention is the slow kind on a CPU.
"""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor

from uvos import devices
from uvos.cues.patches import FEATURE_STEP
from uvos.cues.settings import FeatureSettings
from uvos.io.frames import read_frame, resize
from uvos.models import DINOV2_SMALL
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


class Backbone:
    def __init__(self, settings: FeatureSettings) -> None:
        self.patches = settings.patches
        stored = load_file(DINOV2_SMALL.fetch() / "model.safetensors")
        self.weights = {
            name: value.to(devices.device(), devices.precision()) for name, value in stored.items()
        }
        self._positions = cache(self._resized_positions)

    def __call__(self, images: Sequence[np.ndarray]) -> np.ndarray:
        """RGB pictures of one size to (B, h, w, 768) int8, in units of ``FEATURE_STEP``."""
        rows, columns = patch_grid(images[0].shape, self.patches)
        pixels = devices.tensor(
            np.stack([resize(image, (rows * PATCH, columns * PATCH)) for image in images])
        )
        return devices.array(self.features(normalise(pixels)))

    def features(self, pixels: Tensor) -> Tensor:
        """The same from normalised (B, 3, 14h, 14w) pixels, left on the device."""
        features = [F.rms_norm(block.float(), block.shape[-1:]) for block in self.blocks(pixels)]
        return (torch.cat(features, -1) / FEATURE_STEP).round().clamp(-127, 127).to(torch.int8)

    def blocks(self, pixels: Tensor) -> list[Tensor]:
        """(B, 3, H, W) to the normalised output of each of ``BLOCKS``, (B, H / 14, W / 14, 384)."""
        patches = F.conv2d(
            pixels.to(devices.precision()),
            *self._pair("embeddings.patch_embeddings.projection"),
            stride=PATCH,
        )
        batch, _, rows, columns = patches.shape
        summary = self.weights["embeddings.cls_token"].expand(batch, -1, -1)
        tokens = torch.cat([summary, patches.flatten(2).mT], 1) + self._positions(rows, columns)
        outputs = []
        for index in range(max(BLOCKS)):
            tokens = self._block(tokens, f"encoder.layer.{index}")
            if index + 1 in BLOCKS:
                outputs.append(self._norm(tokens, "layernorm")[:, 1:].unflatten(1, (rows, columns)))
        return outputs

    def _block(self, tokens: Tensor, name: str) -> Tensor:
        normed = self._norm(tokens, f"{name}.norm1")
        query, key, value = (
            self._linear(normed, f"{name}.attention.attention.{part}")
            .unflatten(2, (HEADS, -1))
            .transpose(1, 2)
            for part in ("query", "key", "value")
        )
        attended = devices.attention(query, key, value).transpose(1, 2).flatten(2)
        update = self._linear(attended, f"{name}.attention.output.dense")
        tokens = tokens.addcmul(update, self.weights[f"{name}.layer_scale1.lambda1"])
        hidden = F.gelu(self._linear(self._norm(tokens, f"{name}.norm2"), f"{name}.mlp.fc1"))
        update = self._linear(hidden, f"{name}.mlp.fc2")
        return tokens.addcmul(update, self.weights[f"{name}.layer_scale2.lambda1"])

    def _resized_positions(self, rows: int, columns: int) -> Tensor:
        stored = self.weights["embeddings.position_embeddings"]
        side = math.isqrt(stored.shape[1] - 1)
        grid = stored[:, 1:].mT.unflatten(2, (side, side)).float()
        resized = F.interpolate(grid, (rows, columns), mode="bicubic").to(stored.dtype)
        return torch.cat([stored[:, :1], resized.flatten(2).mT], 1)

    def _pair(self, name: str) -> tuple[Tensor, Tensor]:
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]

    def _linear(self, tokens: Tensor, name: str) -> Tensor:
        return F.linear(tokens, *self._pair(name))

    def _norm(self, tokens: Tensor, name: str) -> Tensor:
        return F.layer_norm(tokens, tokens.shape[-1:], *self._pair(name), eps=1e-6)


def run(job: Job, settings: FeatureSettings) -> None:
    backbone = Backbone(settings)
    for frame, features in devices.batched(
        lambda frames: backbone([read_frame(job, frame) for frame in frames]), job.progress()
    ):
        job.out.put("features", frame, features)
