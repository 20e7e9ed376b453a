import torch.nn.functional as F
from torch import Tensor


def mask_loss(logits: Tensor, truth: Tensor) -> Tensor:
    """Cross-entropy, plus soft Jaccard so that small objects count like large ones. (B, H, W) to (B,)."""
    probability = logits.sigmoid()
    shared = (probability * truth).mean((1, 2))
    union = (probability + truth).mean((1, 2)) - shared
    entropy = F.binary_cross_entropy_with_logits(logits, truth, reduction="none").mean((1, 2))
    return 3 * entropy + 1 - (shared + 1e-3) / (union + 1e-3)
