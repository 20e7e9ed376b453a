"""Composing training pictures: a photograph, with objects from other photographs pasted onto it."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from uvos.training.data import drawn_lines
from uvos.training.data.animator.compositing import blend, warp
from uvos.training.data.animator.geometry import centred
from uvos.training.data.animator.randomness import log_uniform
from uvos.training.data.sprites import Sprite, largest, pick

SHAPE = (480, 854)
_SMALLEST_LAYER = 100
"""Pixels. A smaller object stays part of the backdrop."""
_SMALLEST_CARRIER = 600
"""Pixels. Lines would outweigh a smaller object."""
Photo = tuple[np.ndarray, np.ndarray]
"""An RGB picture and its instance labels."""


@dataclass
class Layer:
    """One object, whole, even where a nearer layer hides it."""

    image: np.ndarray
    alpha: np.ndarray
    pasted: bool
    """False for an object of the photograph itself, which leaves a hole in the backdrop when it moves."""


@dataclass
class Scene:
    backdrop: np.ndarray
    layers: list[Layer]
    """From far to near. Layer ``i`` has the label ``i + 1``."""
    onlookers: np.ndarray = field(default_factory=lambda: np.zeros(SHAPE, np.uint8))
    """Numbers the members of a crowd that is painted on the backdrop. Their labels follow the layers'."""

    @property
    def label_count(self) -> int:
        """The background's included."""
        return 1 + len(self.layers) + int(self.onlookers.max())

    def image(self) -> np.ndarray:
        image = self.backdrop
        for layer in self.layers:
            if layer.image is not image:
                image = blend(image, layer.image, layer.alpha)
        return image

    def labels(self) -> np.ndarray:
        labels = (self.onlookers + np.uint8(len(self.layers))) * (self.onlookers > 0)
        for label, layer in enumerate(self.layers, 1):
            labels[layer.alpha > 0.5] = label
        return labels


def fit_photo(photo: Photo, random: np.random.Generator) -> Scene:
    """Fit a photograph to ``SHAPE``, sometimes from afar, mirroring it to fill the frame."""
    image, labels = photo
    height, width = labels.shape
    scale = log_uniform(random, 0.85 * SHAPE[0] / height, max(SHAPE[1] / width, SHAPE[0] / height))
    scale_x, scale_y = scale * random.uniform(1, 1.25) * random.choice([-1, 1]), scale
    slack_x, slack_y = abs(SHAPE[1] - abs(scale_x) * width), abs(SHAPE[0] - scale_y * height)
    shift_x = SHAPE[1] / 2 - scale_x * width / 2 + random.uniform(-0.5, 0.5) * slack_x
    shift_y = SHAPE[0] / 2 - scale_y * height / 2 + random.uniform(-0.3, 0.5) * slack_y
    transform = np.array([[scale_x, 0, shift_x], [0, scale_y, shift_y]])
    backdrop = warp(image, transform, SHAPE, cv2.BORDER_REFLECT)
    layers = []
    for label in largest(labels, 10):
        mask = (labels == label).astype(np.float32)
        alpha, mirrored = warp(mask, transform, SHAPE), warp(mask, transform, SHAPE, cv2.BORDER_REFLECT)
        # A mirror image that stands apart is a look-alike; one that touches the object is part of it.
        _, parts = cv2.connectedComponents(
            cv2.dilate((mirrored > 0.5).astype(np.uint8), np.ones((3, 3), np.uint8))
        )
        original = np.isin(parts, parts[alpha > 0.5])
        groups = [mirrored * original, mirrored * ~original]
        layers += [
            Layer(backdrop, group, pasted=False) for group in groups if (group > 0.5).sum() >= _SMALLEST_LAYER
        ]
    return Scene(backdrop, layers)


def paste(sprite: Sprite, size: float, centre: np.ndarray, tilt: float, random: np.random.Generator) -> Layer:
    """A layer in which the sprite's box has the area ``size`` squared, turned by ``tilt`` degrees."""
    sprite = sprite.scaled(min(size / np.sqrt(sprite.alpha.size), 1.8), random)
    transform = centred(sprite.alpha.shape, centre, tilt)
    return Layer(
        warp(sprite.image, transform, SHAPE, cv2.BORDER_REPLICATE),
        warp(sprite.alpha, transform, SHAPE),
        pasted=True,
    )


def populate(scene: Scene, sprites: list[Sprite], count: int, random: np.random.Generator) -> None:
    """Paste ``count`` objects. Each may be a look-alike of the one before, and may touch it."""
    sprite, size, centre = None, 0.0, np.zeros(2)
    for _ in range(count if sprites else 0):
        touching = sprite is not None and random.random() < 0.45
        if sprite is None or random.random() < 0.6:
            sprite = pick(sprites, random)
        if touching:
            centre = centre + size * np.array(
                [random.choice([-1, 1]) * random.uniform(0.4, 0.9), random.normal(0, 0.2)]
            )
            size *= random.uniform(0.7, 1.3)
        else:
            centre = random.uniform((0.08, 0.25), (0.92, 0.85)) * SHAPE[::-1]
            size = log_uniform(random, 35, 290)
        scene.layers.append(paste(sprite, size, centre, random.normal(0, 5), random))


def attach_lines(scene: Scene, random: np.random.Generator) -> None:
    """Give the nearest object thin parts: a pole, a leash or kite lines."""
    layer = scene.layers[-1]
    if len(points := np.argwhere(body := layer.alpha > 0.5)) > _SMALLEST_CARRIER:
        lines = drawn_lines.fan(random.choice(points)[::-1], 0, random, longest=4 * len(points) ** 0.5)
        layer.image = lines.paint(scene.image(), hidden=body)
        layer.alpha = np.maximum(layer.alpha, lines.label(SHAPE))


def add_wires(scene: Scene, random: np.random.Generator) -> None:
    """Lines that belong to no object, though they may pass behind one."""
    scene.backdrop = drawn_lines.wires(random.uniform(0, SHAPE[::-1]), 0, random).paint(scene.backdrop)
