"""The last step of outlining: from SAM's masks, a quarter as fine as the crop, to the crop's own pixels."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Detail(nn.Module):
    """Corrects the enlarged mask by the picture. It starts as no correction."""

    def __init__(self, width: int = 16) -> None:
        super().__init__()
        self.picture = nn.Sequential(
            nn.Conv2d(3, width, 4, 2, 1), nn.ReLU(True), nn.Conv2d(width, width, 3, 1, 1)
        )
        self.mask = nn.Conv2d(2, 32, 3, 1, 1)
        self.context = nn.Sequential(
            nn.ReLU(), nn.Conv2d(32, 32, 3, 1, 1), nn.ReLU(True), nn.ConvTranspose2d(32, width, 2, 2)
        )
        self.merge = nn.Sequential(nn.ReLU(), nn.Conv2d(width, width, 3, 1, 1), nn.ReLU(True))
        self.correction = nn.Conv2d(width, 4, 1)
        for parameter in self.correction.parameters():
            nn.init.zeros_(parameter)

    def forward(self, crops: Tensor, fine: Tensor, logits: Tensor) -> Tensor:
        """SAM's (B, 1, S/4, S/4) ``logits`` to (B, 1, S, S), given its ``fine`` features and the crops."""
        scales = torch.cat([(logits / 2).tanh(), (logits / 10).tanh()], 1)
        context = self.context(fine + self.mask(scales.contiguous(memory_format=torch.channels_last)))
        merged = self.merge(context + self.picture(crops.permute(0, 3, 1, 2) / 32 - 4))
        enlarged = F.interpolate(logits, scale_factor=4.0, mode="bilinear")
        return enlarged + 4 * F.pixel_shuffle(self.correction(merged), 2)
