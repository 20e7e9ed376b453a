"""Warping pictures into place and laying them over each other."""

from typing import NamedTuple

import cv2
import numpy as np

from uvos.training.data.animator.geometry import shifted


def warp(
    picture: np.ndarray, place: np.ndarray, shape: tuple[int, ...], border: int = cv2.BORDER_CONSTANT
) -> np.ndarray:
    """``picture`` where the affine ``place`` takes it, in a frame of ``shape``."""
    return cv2.warpAffine(picture, place[:2], shape[1::-1], borderMode=border)


def sample(texture: np.ndarray, places: np.ndarray) -> np.ndarray:
    """``texture``, mirrored without end, at (H, W, 2) ``places``."""
    return cv2.remap(
        texture, places.astype(np.float32, copy=False), None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT
    )


def blend(back: np.ndarray, front: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """``front`` over ``back``, by a float32 ``alpha``."""
    return cv2.blendLinear(front, back, alpha, 1 - alpha)


def blend_premultiplied(back: np.ndarray, front: np.ndarray) -> np.ndarray:
    """(H, W, C + 1) over (H, W, C). The last channel is alpha, and the others are multiplied by it."""
    return back * (1 - front[..., -1:]) + front[..., :-1]


class Footprint(NamedTuple):
    """The part of a frame that a sprite falls in. Only that is warped, so a small sprite costs little."""

    window: tuple[slice, slice]
    place: np.ndarray
    """From the sprite's pixels to the window's."""

    def warp(self, picture: np.ndarray, border: int = cv2.BORDER_CONSTANT) -> np.ndarray:
        return warp(picture, self.place, tuple(side.stop - side.start for side in self.window), border)


def footprint(sprite: np.ndarray, place: np.ndarray, frame: np.ndarray) -> Footprint | None:
    """``place`` takes pixels counted from the sprite's middle to the frame. None if it falls outside."""
    half = np.array(sprite.shape[1::-1]) / 2
    reach = np.abs(place[:2, :2]) @ half + 1
    left, top = (place[:2, 2] - reach).clip(0).astype(int)
    right, bottom = (place[:2, 2] + reach + 1).clip(0, frame.shape[1::-1]).astype(int)
    if left >= right or top >= bottom:
        return None
    local = shifted(-np.array([left, top])) @ place @ shifted(0.5 - half)
    return Footprint((slice(top, bottom), slice(left, right)), local)
