"""TMNet's encoder, affinity decoder and edge refinement (sections III-B and III-E).

Sizes are multiples of a base grid of (h, w) cells: DINOv2's patches, or 1/16 of the ResNet's input.

The paper has four cosines a pixel. Two store each edge once, so that no copies can disagree, and they are
scaled and shifted because a cosine is no probability. The flows share a stream because they are repeated at
the ends of a shot. The paper gives no sizes or activations for the refinement.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from uvos.cues.features import normalise
from uvos.cues.patches import FEATURE_CHANNELS, FEATURE_STEP
from uvos.nn.layers import convolution
from uvos.tmnet.attention import TemporalMotionAttention
from uvos.tmnet.inputs import MOTION_STEP, Inputs
from uvos.tmnet.stages import FLOWS, NetworkSettings
from uvos.tmnet.streams import Residual, resnet_streams, thin_streams

DECODER_WIDTHS = (32, 48, 96, 128)
EMBEDDING = 16
DISTANT_GAIN = 2
"""On the affinity of a pixel with a whole segment. Between neighbours, equation 10 needs low logits."""
TYPICAL_RADIUS = 7
"""Of an object, in cells of the identity's grid."""
BASE_STAGE = 2
ATTENTION_POSITIONS = {1: 256, 2: 1024, 3: 1024}
"""By stage. The finest has no attention, as in MATNet's code."""


class Prediction(NamedTuple):
    affinities: Tensor
    """(B, 2, 8h, 8w) logits that a pixel belongs with the one to its right, and with the one below it."""
    embedding: Tensor
    """(B, EMBEDDING, 4h, 4w): the unit vectors whose cosines those come from."""
    foreground: Tensor | None
    """With heads: (B, 8h, 8w) logits that a pixel belongs to a moving object."""
    identity: Tensor | None
    """With heads: (B, 2h, 2w, EMBEDDING), for ``evidence.distant_affinity``."""


def neighbours(maps: Tensor) -> tuple[Tensor, Tensor]:
    """(B, C, H, W) maps as found one pixel to the right, and one below. At the border, their own."""
    return torch.cat([maps[..., 1:], maps[..., -1:]], -1), torch.cat(
        [maps[..., 1:, :], maps[..., -1:, :]], -2
    )


def cell_positions(maps: Tensor) -> Tensor:
    """(h, w, 2): the x and y of each cell of (B, h, w, C) maps."""
    rows, columns = (torch.arange(side, dtype=maps.dtype, device=maps.device) for side in maps.shape[1:3])
    return torch.stack(torch.meshgrid(columns, rows, indexing="xy"), -1)


def enlarge(maps: Tensor, like: Tensor) -> Tensor:
    return F.interpolate(maps, like.shape[-2:], mode="bilinear")


class Encoder(nn.Module):
    """Equations 1 and 2. The flows share one stream, and attention's output feeds the next stage."""

    def __init__(self, settings: NetworkSettings, pretrained: bool) -> None:
        super().__init__()
        frozen = settings.backbone == "dinov2"
        appearance, motion = thin_streams() if frozen else resnet_streams(pretrained)
        self.appearance, self.motion = appearance.stages, motion.stages
        self.widths = [a + m for a, m in zip(appearance.widths, motion.widths, strict=True)]
        self.project = nn.Conv2d(FEATURE_CHANNELS, appearance.widths[BASE_STAGE], 1) if frozen else None
        self.dropout = nn.Dropout2d(0.2)
        self.attention = nn.ModuleDict(
            {
                str(stage): TemporalMotionAttention(
                    appearance=appearance.widths[stage],
                    motion=motion.widths[stage],
                    positions=positions,
                    aggregation=settings.aggregation,
                )
                for stage, positions in ATTENTION_POSITIONS.items()
                if settings.attention
            }
        )

    def forward(self, inputs: Inputs[Tensor]) -> list[Tensor]:
        """Each stage's enhanced appearance beside its motion, finest first."""
        appearance = normalise(inputs.image)
        motion = inputs.motion.flatten(0, 1).permute(0, 3, 1, 2) * MOTION_STEP
        combined = []
        for stage, (appearance_stage, motion_stage) in enumerate(
            zip(self.appearance, self.motion, strict=True)
        ):
            appearance, motion = appearance_stage(appearance), motion_stage(motion)
            if stage == BASE_STAGE and self.project:
                features = self.project(self.dropout(inputs.features.permute(0, 3, 1, 2) * FEATURE_STEP))
                appearance = features.add(appearance, alpha=0.25)
            if str(stage) in self.attention:
                appearance = self.attention[str(stage)](appearance, motion)
            over_flows = motion.permute(0, 2, 3, 1).unflatten(0, (-1, FLOWS)).sum(1).permute(0, 3, 1, 2)
            combined.append(torch.cat([appearance, over_flows / FLOWS], 1))
        return combined


class Decoder(nn.Module):
    """Equation 3. Stages are merged from coarse to fine: F_t at their full width would take gigabytes."""

    def __init__(self, widths: list[int], heads: bool) -> None:
        super().__init__()
        self.lateral = nn.ModuleList(nn.Conv2d(a, b, 1) for a, b in zip(widths, DECODER_WIDTHS, strict=True))
        outputs = (DECODER_WIDTHS[0], *DECODER_WIDTHS)
        self.merge = nn.ModuleList(map(convolution, DECODER_WIDTHS, outputs, strict=False))
        self.merge[BASE_STAGE] = nn.Sequential(Residual(DECODER_WIDTHS[BASE_STAGE]), self.merge[BASE_STAGE])
        self.head = nn.Conv2d(DECODER_WIDTHS[0], EMBEDDING + heads, 1)
        self.identity = nn.Conv2d(DECODER_WIDTHS[1], EMBEDDING, 1) if heads else None
        self.calibration = nn.Parameter(torch.tensor([10.0, -7.0]))

    def forward(self, stages: list[Tensor]) -> tuple[Tensor, Tensor, Tensor | None]:
        """To (B, 2 or 3, 4h, 4w) logits, two of affinity and any of foreground; embedding; and identity."""
        merged: list[Tensor] = []
        for stage, lateral, merge in reversed(list(zip(stages, self.lateral, self.merge, strict=True))):
            merged.append(merge(lateral(stage) + enlarge(merged[-1], stage) if merged else lateral(stage)))
        embedding, foreground = self.head(merged[-1]).float().contiguous().tensor_split([EMBEDDING], 1)
        embedding = embedding * (embedding.square().sum(1, keepdim=True) + 1e-6).rsqrt()
        affinities = [self.affinity(embedding, other) for other in neighbours(embedding)]
        identity = _identities(self.identity(enlarge(merged[1], stages[1]))) if self.identity else None
        return torch.cat([*affinities, foreground], 1), embedding, identity

    def affinity(self, first: Tensor, second: Tensor) -> Tensor:
        """(B, 1, ...) logits from two (B, EMBEDDING, ...) embeddings."""
        return self.logit((first * second).sum(1, keepdim=True))

    def logit(self, cosine: Tensor) -> Tensor:
        scale, offset = self.calibration
        return scale * cosine + offset


def _identities(maps: Tensor) -> Tensor:
    maps = maps.float().permute(0, 2, 3, 1)
    vector, shift, size = maps.split([EMBEDDING - 3, 2, 1], -1)
    radius = TYPICAL_RADIUS * (size / 2).clamp(-3, 3).exp()
    centre = cell_positions(maps) + shift * radius.detach() / 2
    return torch.cat([F.normalize(vector, dim=-1), centre, radius], -1)


class EdgeRefinement(nn.Module):
    """Equation 4: three convolutions that correct the logits and double their resolution.

    Each 2 x 2 block of pixels is folded into channels, which sees twice as far for the same work.
    """

    def __init__(self, maps: int, width: int = 32) -> None:
        super().__init__()
        correction = nn.Conv2d(width, maps * 4, 3, padding=1)
        nn.init.zeros_(correction.weight)
        self.layers = nn.Sequential(
            convolution(maps + 5 * 4, width), convolution(width, width), correction, nn.PixelShuffle(2)
        )

    def forward(self, logits: Tensor, inputs: Inputs[Tensor]) -> Tensor:
        """(B, maps, 4h, 4w) logits to what should be added to them at (B, maps, 8h, 8w)."""
        skip = inputs.image.shape[1] // inputs.edges.shape[1]
        detail = torch.cat([inputs.edges, inputs.image[:, ::skip, ::skip]], -1).permute(0, 3, 1, 2)
        folded = F.pixel_unshuffle(detail, 2) / 64 - 1
        stacked = torch.cat([(logits / 4).tanh() * 2, folded], 1)
        return self.layers(stacked.contiguous(memory_format=torch.channels_last))


class TMNet(nn.Module):
    def __init__(self, settings: NetworkSettings, pretrained: bool = False) -> None:
        """``pretrained`` starts the ResNets from ImageNet, for training."""
        super().__init__()
        self.encoder = Encoder(settings, pretrained)
        self.decoder = Decoder(self.encoder.widths, settings.heads)
        self.refinement = EdgeRefinement(2 + settings.heads) if settings.refinement else None
        self.to(memory_format=torch.channels_last)

    def forward(self, inputs: Inputs[Tensor]) -> Prediction:
        coarse, embedding, identity = self.decoder(self.encoder(inputs))
        logits = F.interpolate(coarse.contiguous(), scale_factor=2, mode="bilinear")
        if self.refinement:
            logits = logits + self.refinement(coarse, inputs)
        return Prediction(logits[:, :2], embedding, None if identity is None else logits[:, 2], identity)

    def evidence(self, inputs: Inputs[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        """Affinities, foreground and identity. Without heads, foreground is what the frame's sides repel."""
        affinities, embedding, foreground, identity = self(inputs)
        if foreground is None:
            sides = F.normalize(embedding[..., [0, -1]].flatten(2).median(2).values)[..., None, None]
            foreground = enlarge(-DISTANT_GAIN * self.decoder.affinity(embedding, sides), affinities)[:, 0]
            identity = F.avg_pool2d(embedding, 2).permute(0, 2, 3, 1)
        return affinities, foreground, identity
