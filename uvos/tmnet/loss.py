"""The geometry-weighted affinity loss (equations 9 to 13), and its counterpart for distant places.

Only 3% of boundaries lie between two objects, so the recipe takes the loss a second time over the inside of
moving objects.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from uvos.nn.losses import boundary_errors, mask_loss
from uvos.tmnet.evidence import distant_affinity
from uvos.tmnet.network import DISTANT_GAIN, Decoder, cell_positions, neighbours

FLAT_WEIGHT = 0.1
"""The paper gives flat regions no weight, and then nothing teaches them to stay joined."""
SAMPLED_PLACES = 96
"""Cells of each frame. Every pair is compared, so the cost grows with the square."""
_SAMPLED_OBJECTS = 3
"""Of each frame, drawn by area."""
_OUTLINE_WINDOW = 9
"""Pixels of the network's output: about a patch, within which the backbone cannot place an outline."""


def true_affinities(labels: Tensor) -> Tensor:
    """Equation 9: (B, H, W) labels to (B, 2, H, W), 1 where the right, or lower, neighbour agrees."""
    return torch.cat([other == labels[:, None] for other in neighbours(labels[:, None])], 1).float()


def geometry_weights(image: Tensor, size: torch.Size) -> Tensor:
    """The w of equation 12: (B, H, W, 3) to (B, 1, *size), the gradient's magnitude against the strongest."""
    grey = F.interpolate(image[:, None, :, :, 1].float(), size)
    gradient = torch.hypot(*(other - grey for other in neighbours(grey)))
    return FLAT_WEIGHT + gradient / gradient.amax((2, 3), keepdim=True).clamp_min(1)


def affinity_loss(predicted: Tensor, truth: Tensor, weights: Tensor, where: Tensor | float = 1) -> Tensor:
    """Equations 10 to 13, with sums over the whole batch, since one frame may have no boundary."""
    errors = (truth - predicted).square()
    edges, non_edges = (1 - truth) * where, truth * weights * where
    return (errors * (edges / edges.sum().clamp_min(1) + non_edges / non_edges.sum().clamp_min(1))).sum()


def outline_loss(foreground: Tensor, moving: Tensor) -> Tensor:
    """Cross-entropy over (B, H, W) where a pixel differs from those around it: at outlines and thin parts."""
    local_mean = F.avg_pool2d(moving, _OUTLINE_WINDOW, 1, _OUTLINE_WINDOW // 2, count_include_pad=False)
    errors, weights = boundary_errors(foreground, moving, local_mean)
    return errors.sum() / weights.sum().clamp_min(1)


def segment_loss(decoder: Decoder, embedding: Tensor, labels: Tensor, trust: Tensor) -> Tensor:
    """For the form without heads: each pixel's affinity with the mean embeddings of true segments.

    Taught only on next neighbours, affinities leave gaps in an outline, through which a multicut leaks.
    """
    owners = labels[:, ::2, ::2].flatten(1)
    places = ((owners > 0) + torch.rand_like(owners, dtype=embedding.dtype)).topk(_SAMPLED_OBJECTS).indices
    chosen = F.pad(owners.gather(1, places), (1, 0))  # The background comes first.
    masks = (labels[:, None] == chosen[..., None, None]).float()
    means = F.normalize(F.avg_pool2d(masks, 2).flatten(2) @ embedding.flatten(2).mT, dim=-1)
    cosines = (means @ embedding.flatten(2)).unflatten(2, embedding.shape[2:])
    logits = F.interpolate(DISTANT_GAIN * decoder.logit(cosines.float()), scale_factor=2, mode="bilinear")
    outside, moving = -logits[:, 0], 1 - masks[:, 0]
    objects = mask_loss(logits[:, 1:].flatten(0, 1), masks[:, 1:].flatten(0, 1)).view(len(labels), -1)
    return (mask_loss(outside, moving) + 0.5 * trust * objects.mean(1)).mean() + 0.5 * outline_loss(
        outside, moving
    )


def identity_loss(identity: Tensor, labels: Tensor, trust: Tensor | float = 1) -> Tensor:
    """Places drawn on moving objects must know their object's centre and radius, and who shares it.

    ``trust``, (B, 1), weighs the frames.
    """
    owners = F.interpolate(labels[:, None].float(), identity.shape[1:3], mode="nearest-exact").flatten(1)
    places = ((owners > 0) + torch.rand_like(owners)).topk(min(SAMPLED_PLACES, owners.shape[1])).indices
    owners, positions = owners.gather(1, places), cell_positions(identity).flatten(0, 1)[places]
    drawn = identity.flatten(1, 2).take_along_dim(places[..., None], 1)
    moving, same = (owners > 0).float(), (owners[:, :, None] == owners[:, None]).float()

    def object_mean(values: Tensor) -> Tensor:
        return (same[..., None] * values[:, None]).sum(2) / same.sum(2, keepdim=True)

    centre = object_mean(positions)
    radius = 1 + object_mean((positions - centre).square().sum(-1, keepdim=True)).sqrt()
    misplaced = torch.cat([(drawn[..., -3:-1] - centre) / radius, (drawn[..., -1:] / radius).log()], -1)
    logits = distant_affinity(drawn[:, :, None], drawn[:, None])
    confused = F.binary_cross_entropy_with_logits(logits, same, moving[:, None], reduction="none").mean(2)
    weights = moving * trust
    return ((misplaced.abs().sum(-1) + 2 * confused) * weights).sum() / weights.sum().clamp_min(1)
