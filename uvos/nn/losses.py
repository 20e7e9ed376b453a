"""Losses on masks that several networks share."""

import torch.nn.functional as F
from torch import Tensor

_SMOOTHING = 1e-3
"""A share of the frame, added to intersection and union, so that an empty frame can score 1."""


def soft_jaccard(probability: Tensor, truth: Tensor, smoothing: float) -> Tensor:
    """(B, H, W) to (B,). ``smoothing`` is a share of the frame."""
    shared = (probability * truth).mean((1, 2))
    union = (probability + truth).mean((1, 2)) - shared
    return (shared + smoothing) / (union + smoothing)


def mask_loss(logits: Tensor, truth: Tensor) -> Tensor:
    """Cross-entropy, plus soft Jaccard so that small objects count like large ones. (B, H, W) to (B,)."""
    probability = logits.sigmoid()
    entropy = F.binary_cross_entropy_with_logits(logits, truth, reduction="none").mean((1, 2))
    return 3 * entropy + 1 - soft_jaccard(probability, truth, _SMOOTHING)


def boundary_errors(logits: Tensor, truth: Tensor, local_mean: Tensor) -> tuple[Tensor, Tensor]:
    """Weighted cross-entropy and its weights, all (B, H, W).

    A pixel counts as much as its truth differs from the ``local_mean``: along outlines, and on thin parts.
    """
    weights = (local_mean - truth).abs()
    return F.binary_cross_entropy_with_logits(logits, truth, weights, reduction="none"), weights
