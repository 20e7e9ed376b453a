"""Instance embeddings and objectness, in place of Fathi et al.'s network.

A small head reads frozen DINOv2 features. A patch is 22 px wide at 480p, too coarse for an outline, so the
head also looks at the picture and decodes six cells to a patch.
"""

from collections.abc import Callable

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from uvos import weights
from uvos.cues.features import normalise
from uvos.cues.instances import EMBEDDING_STEP, LOGIT_STEP, objectness_of
from uvos.cues.patches import FEATURE_CHANNELS, read_features
from uvos.cues.views import VIEW_EVERY
from uvos.io.frames import read_frame, resize
from uvos.nn import devices
from uvos.nn.layers import convolution
from uvos.nn.quantisation import quantised
from uvos.stage import Job, Writer

PIXELS_PER_PATCH = 12
CELLS_PER_PATCH = 6
DIMENSIONS = 16
OBJECTNESS_SCALE = 2.5


class ContextBlock(nn.Module):
    """Adds to each patch what lies around it, and what the frame holds as a whole."""

    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.around = convolution(width, width, dilation=dilation)
        self.whole = nn.Conv2d(width, width, 1)
        self.mix = nn.Conv2d(width, width, 1)

    def forward(self, patches: Tensor) -> Tensor:
        around = self.around(patches)
        return patches + self.mix(around * self.whole(around.mean((2, 3), keepdim=True)).sigmoid())


class EmbeddingHead(nn.Module):
    def __init__(self, width: int = 128, middle: int = 48, fine: int = 32) -> None:
        super().__init__()
        self.project = nn.Conv2d(FEATURE_CHANNELS, width, 1)
        self.position = nn.Conv2d(2, width, 1)
        self.blocks = nn.Sequential(*(ContextBlock(width, dilation) for dilation in (1, 3, 6)))
        self.coarse = nn.Conv2d(width, DIMENSIONS, 1)
        self.see_fine = convolution(3, fine, stride=2)
        self.see_middle = convolution(fine, middle, stride=2)
        self.to_middle = nn.ConvTranspose2d(width, middle, 3, 3)
        self.middle = nn.Sequential(convolution(middle, middle), convolution(middle, middle, dilation=2))
        self.to_fine = nn.ConvTranspose2d(middle, fine, 2, 2)
        self.fine = convolution(fine, fine)
        self.output = nn.Conv2d(fine, DIMENSIONS, 1)
        self.to(memory_format=torch.channels_last)

    def context(self, features: Tensor) -> Tensor:
        """(B, h, w, 768) to (B, width, h, w). Position is an input: it tells look-alikes apart."""
        axes = [torch.linspace(-2, 2, size, device=features.device) for size in features.shape[1:3]]
        position = torch.stack(torch.meshgrid(*axes, indexing="ij"))[None]
        return self.blocks(self.project(features.permute(0, 3, 1, 2)) + self.position(position))

    def decode(self, context: Tensor, pictures: Tensor) -> Tensor:
        """(B, width, h, w) and uint8 (B, 12h, 12w, 3) to (B, D, 6h, 6w): the coarse answer, corrected."""
        fine = self.see_fine(normalise(pictures))
        middle = self.see_middle(fine) + self.to_middle(context)
        middle = middle + self.middle(middle)
        fine = fine + self.to_fine(middle)
        coarse = F.interpolate(self.coarse(context).float(), fine.shape[2:], mode="bilinear")
        return coarse + self.output(fine + self.fine(fine))

    def forward(self, features: Tensor, pictures: Tensor) -> tuple[Tensor, Tensor]:
        return split_output(self.decode(self.context(features), pictures).permute(0, 2, 3, 1))


def split_output(output: Tensor) -> tuple[Tensor, Tensor]:
    """(..., D) to embeddings (..., D) and objectness logits (...).

    Objectness is also the embedding's first coordinate. It has a label at every pixel, where the others have
    only sampled pairs, so it draws the better outline.
    """
    logits = output[..., :1]
    return torch.cat([OBJECTNESS_SCALE * logits.sigmoid(), output[..., 1:]], -1), logits[..., 0]


def fit_to_patches(image: np.ndarray, grid: tuple[int, ...]) -> np.ndarray:
    return resize(image, (grid[0] * PIXELS_PER_PATCH, grid[1] * PIXELS_PER_PATCH))


def embedder(job: Job) -> Callable[[list[int]], list[tuple[np.ndarray, np.ndarray]]]:
    """A function from frame numbers to each one's int8 embeddings (h, w, D) and objectness logits (h, w)."""
    head = weights.load(EmbeddingHead(), job.weights["embeddings"])

    def embed(frames: list[int]) -> list[tuple[np.ndarray, np.ndarray]]:
        features = np.stack([read_features(job, frame) for frame in frames])
        pictures = np.stack([fit_to_patches(read_frame(job, frame), features.shape[1:]) for frame in frames])
        with devices.inference():
            embeddings, logits = map(devices.array, head(devices.tensor(features), devices.tensor(pictures)))
        return list(zip(quantised(embeddings, EMBEDDING_STEP), quantised(logits, LOGIT_STEP), strict=True))

    return embed


def write_embeddings(out: Writer, frame: int, embeddings: np.ndarray, logits: np.ndarray) -> None:
    out.put("embeddings", frame, embeddings)
    out.put("objectness", frame, logits)
    if frame % VIEW_EVERY == 0:
        out.put("view_objectness", frame, (255 * objectness_of(logits)).astype(np.uint8))
