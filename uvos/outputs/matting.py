"""From a hard mask to an alpha that follows the picture's own soft edges."""

import cv2
import numpy as np

_BAND_PIXELS = 2
"""To either side of the outline, in a frame of 480 lines: how far off it may be, or how blurred."""
_CLEAR_CONTRAST = 20
"""Grey levels between the two sides' colours, at which the picture counts as much as the outline."""


def matte(rgb: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """(H, W, 4) uint8 with straight alpha, from (H, W, 3) uint8 and (H, W) bool.

    A pixel near the outline is taken for a blend of the colours nearby on either side, and the background's
    share is taken out of it, so that no fringe is left. Where the two are alike, the outline is feathered.
    """
    rgba = np.zeros((*mask.shape, 4), np.uint8)
    band = max(_BAND_PIXELS, round(_BAND_PIXELS * min(mask.shape) / 480))
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    if not width:
        return rgba
    margin = 4 * band
    window = np.s_[
        max(0, top - margin) : top + height + margin, max(0, left - margin) : left + width + margin
    ]
    picture, inside = rgb[window].astype(np.float32), mask[window].astype(np.float32)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * band + 1, 2 * band + 1))
    core, reach = cv2.erode(inside, disc), cv2.dilate(inside, disc)
    edge = reach > core
    # A part too thin to have a core is its own sample.
    front, back = (
        _mean_colour(picture, sure + np.float32(0.02) * side, 4 * band + 1, edge)
        for sure, side in ((core, inside), (1 - reach, 1 - inside))
    )
    contrast = ((front - back) ** 2).sum(1)
    blend = (((picture[edge] - back) * (front - back)).sum(1) / np.maximum(contrast, 1)).clip(0, 1)
    # What the two colours leave unexplained is texture, which would fray the edge.
    unexplained = ((picture[edge] - back - blend[:, None] * (front - back)) ** 2).sum(1)
    trust = contrast / (contrast + 3 * _CLEAR_CONTRAST**2 + 16 * unexplained)
    feathered = cv2.GaussianBlur(inside, (0, 0), band / 2)[edge]
    # The farther from the outline, the less a colour alone may overrule it.
    trust *= np.minimum(1, 12 * feathered * (1 - feathered))
    alpha = core.copy()
    alpha[edge] = trust * blend + (1 - trust) * feathered
    picture[edge] += (1 - alpha[edge])[:, None] * (front - back)
    rgba[window] = np.dstack([picture * reach[..., None], 255 * alpha]).round().clip(0, 255)
    return rgba


def _mean_colour(picture: np.ndarray, weights: np.ndarray, side: int, where: np.ndarray) -> np.ndarray:
    """(N, 3): of the square around each of these pixels."""
    sums, total = (cv2.blur(each, (side, side))[where] for each in (picture * weights[..., None], weights))
    return sums / np.maximum(total, 1e-6)[:, None]
