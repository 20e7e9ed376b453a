"""Actors before a backdrop, seen by a moving camera, with exact masks.

Positions are fractions of the first frame's width and height.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from uvos.demo.landscape import HORIZON, MARGIN, landscape
from uvos.demo.paint import Colour, Point
from uvos.demo.sprites import ROLLING, SPRITES
from uvos.io.frames import resize
from uvos.training.data.animator.compositing import blend_premultiplied, footprint
from uvos.training.data.animator.geometry import camera_view, shifted, turned


def line(start: Point, end: Point, length: int) -> list[Point]:
    """A path at a steady speed. Paths are lists: join them, or repeat a point to pause."""
    return [(x, y) for x, y in np.linspace(start, end, length).tolist()]


@dataclass(frozen=True)
class Actor:
    sprite: str
    """car, ball, balloon, bush or post."""
    width: float
    path: Point | Sequence[Point | None]
    """Its centre in each frame, None while it is absent; or one point, where it stands still."""
    colour: Colour = (190, 30, 30)
    label: int = 0
    """Its id in the masks. With 0 it is background, though it still hides what is behind it."""

    def position(self, frame: int) -> Point | None:
        return self.path[frame] if not isinstance(self.path[0], int | float) else self.path  # type: ignore[return-value]


@dataclass(frozen=True)
class Camera:
    pan: Point = (0, 0)
    """How far it moves in each frame."""
    zoom: float = 1
    """By what factor it magnifies in each frame."""


@dataclass(frozen=True)
class Scene:
    actors: Sequence[Actor]
    """From back to front."""
    length: int
    size: tuple[int, int] = (480, 854)
    camera: Camera = Camera()
    seed: int = 0

    def clip(self) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """Every frame, and every mask."""
        rendered = [self.render(frame) for frame in range(self.length)]
        return [rgb for rgb, _ in rendered], [labels for _, labels in rendered]

    def render(self, frame: int) -> tuple[np.ndarray, np.ndarray]:
        """(H, W, 3) uint8 RGB and (H, W) uint16 labels."""
        backdrop = landscape(self.size, self.seed)
        corner = shifted((1 - np.array(backdrop.shape[1::-1])) / 2)
        place = self._place(frame, (0.5, 0.5), backdrop, 1 + 2 * MARGIN) @ corner
        rgb = cv2.warpAffine(backdrop, place[:2], self.size[::-1], None, cv2.INTER_CUBIC, cv2.BORDER_REFLECT)
        labels = np.zeros(self.size, np.uint16)
        for actor in self.actors:
            if (centre := actor.position(frame)) is None:
                continue
            travel = centre[0] / actor.width if actor.sprite in ROLLING else 0
            sprite = _sprite(
                actor.sprite, max(4, round(actor.width * self.size[1])), tuple(actor.colour), travel
            )
            foot = centre[1] + len(sprite) / 2 / self.size[0]
            if actor.sprite != "balloon" and foot > HORIZON:
                shadow = _shadow(sprite.shape[1])
                _paste(rgb, shadow, self._place(frame, (centre[0], foot), shadow, 1.15 * actor.width))
            _paste(rgb, sprite, self._place(frame, centre, sprite, actor.width), labels, actor.label)
        return rgb, labels

    def _place(self, frame: int, centre: Point, picture: np.ndarray, width: float) -> np.ndarray:
        """From pixels counted from the middle of a picture that stands at ``centre``, to the frame's."""
        zoom, extent = self.camera.zoom**frame, np.array(self.size[::-1])
        middle = (extent - 1) / 2
        view = camera_view(middle, middle - zoom * frame * extent * self.camera.pan, zoom)
        return view @ shifted(extent * centre - 0.5) @ turned(0, width * extent[0] / picture.shape[1])


@lru_cache(maxsize=32)
def _sprite(name: str, pixels: int, colour: Colour, travel: float) -> np.ndarray:
    """Drawn larger and shrunk, for smooth edges."""
    large = SPRITES[name](max(round(1.5 * pixels), 96), colour, travel).rgba()
    return resize(large, (round(pixels * large.shape[0] / large.shape[1]), pixels))


def _shadow(pixels: int) -> np.ndarray:
    y, x = np.ogrid[-1 : 1 : (3 + pixels // 7) * 1j, -1 : 1 : pixels * 1j]
    return (0.7 * (1 - x**4 - y**2).clip(0)[..., None] * (0, 0, 0, 1)).astype(np.float32)


def _paste(
    rgb: np.ndarray, sprite: np.ndarray, place: np.ndarray, labels: np.ndarray | None = None, label: int = 0
) -> None:
    """Lay a premultiplied RGBA sprite over ``rgb``."""
    if area := footprint(sprite, place, rgb):
        layer = area.warp(sprite)
        rgb[area.window] = np.rint(blend_premultiplied(rgb[area.window], layer)).clip(0, 255)
        if labels is not None:
            labels[area.window][layer[..., 3] > 0.5] = label
