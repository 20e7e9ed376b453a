"""The line between a rider and the mount, drawn by SAM's own decoder from points on either side.

Asked for the rider alone, SAM takes in much of the mount. So it is asked for both, and the surer one wins.
"""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn

from uvos.cues.regions import components, distance_to
from uvos.fusion.crops import Box
from uvos.fusion.encoder import Encoding
from uvos.fusion.sam import pretrained_parts
from uvos.io.frames import resize
from uvos.nn import devices

_POINTS = 3
"""On each side."""
_DEEP = 0.4
"""Points lie at least this far inside a mask, against its innermost pixel."""


def _largest_part(mask: np.ndarray) -> np.ndarray:
    parts = components(mask)
    return parts == np.bincount(parts.ravel())[1:].argmax() + 1


def _points(mask: np.ndarray) -> np.ndarray:
    """(_POINTS, 2) x and y from 0 to 1: the innermost pixel, then deep ones that are far from the others."""
    depth = distance_to(~np.pad(mask, 1))[1:-1, 1:-1]
    deep = np.argwhere(depth >= _DEEP * depth.max())
    chosen = [deep[depth[*deep.T].argmax()]]
    while len(chosen) < _POINTS:
        chosen.append(deep[np.linalg.norm(deep[:, None] - chosen, axis=2).min(1).argmax()])
    return np.fliplr(np.add(chosen, 0.5) / mask.shape)


class Parter(nn.Module):
    def __init__(self, sam: Mapping[str, Tensor]) -> None:
        super().__init__()
        self.prompts, self.decoder = pretrained_parts(sam)

    def forward(self, encoding: Encoding, whole: np.ndarray, person: np.ndarray) -> np.ndarray:
        """Sharper logits of the ``person`` within the mask ``whole``, both in the encoded window."""
        rider, mount = whole & (person > 0), whole & (person <= 0)
        if not (rider.any() and mount.any()):
            return person
        sides = [_largest_part(rider), mount]
        boxes = np.divide([Box.around(side) for side in sides], whole.shape[::-1] * 2, dtype=np.float32)
        points = devices.tensor(np.array(list(map(_points, sides)), np.float32))
        with devices.full_precision():
            prompts = self.prompts.with_points(devices.tensor(boxes), points, points.flip(0))
            positions = self.prompts.positions(*encoding.coarse.shape[2:])
        coarse = encoding.coarse + self.prompts.no_mask_embed.weight[..., None, None].to(
            encoding.coarse.dtype
        )
        both = encoding._replace(coarse=coarse.expand(len(sides), -1, -1, -1))
        masks = self.decoder(both, positions.to(coarse.dtype), prompts)
        return resize(devices.array(torch.sub(*masks[:, 0])), whole.shape)
