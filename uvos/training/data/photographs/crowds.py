"""Onlookers: people who shift and sway on the spot, and so are background to whatever really moves."""

import cv2
import numpy as np

from uvos.training.data.animator.compositing import blend, footprint
from uvos.training.data.animator.geometry import shifted
from uvos.training.data.photographs.scenes import SHAPE, Layer, Scene, paste
from uvos.training.data.sprites import Sprite, Stock, pick

_MOST_ONLOOKERS = 24


def add_crowd(
    scene: Scene, sprites: list[Sprite], height: float, feet: float, random: np.random.Generator
) -> None:
    """Stand rows of ``sprites`` on the backdrop. The front row is ``height`` tall, down to row ``feet``."""
    scene.backdrop = scene.backdrop.copy()
    start, end = np.sort(random.uniform(0, SHAPE[1], 2)) if random.random() < 0.3 else (0, SHAPE[1])
    spacing, rows = random.choice([0.6, 0.8, 1, 2.5]), int(random.integers(1, 3))
    label = 0
    for row in reversed(range(rows)):
        left = start - 10.0
        while left < end and label < _MOST_ONLOOKERS * (rows - row) // rows:
            sprite = pick(sprites, random)
            sprite = sprite.scaled(height * random.uniform(0.8, 1.1) / max(sprite.alpha.shape), random)
            tall, wide = sprite.alpha.shape
            label += 1
            _stamp(
                scene,
                sprite,
                int(feet - tall - height * (0.15 * row + random.normal(0, 0.04))),
                int(left),
                label,
            )
            left += wide * spacing * random.uniform(0.7, 1.3)


def _stamp(scene: Scene, sprite: Sprite, top: int, left: int, label: int) -> None:
    middle = np.array([left, top]) + (np.array(sprite.alpha.shape[::-1]) - 1) / 2
    if area := footprint(sprite.alpha, shifted(middle), scene.backdrop):
        alpha = area.warp(sprite.alpha)
        scene.backdrop[area.window] = blend(scene.backdrop[area.window], area.warp(sprite.image), alpha)
        scene.onlookers[area.window][alpha > 0.5] = label


def add_crowd_behind(scene: Scene, layer: Layer, stock: Stock, random: np.random.Generator) -> None:
    """A crowd, or now and then a herd or a car park, that ``layer`` stands in front of."""
    _, top, width, height = cv2.boundingRect((layer.alpha > 0.5).view(np.uint8))
    tall = float(np.clip(max(width, height) * random.uniform(0.45, 1.1), 70, 380))
    sprites = stock.people if random.random() < 0.85 else stock.things
    add_crowd(scene, sprites, tall, top + height * random.uniform(0.55, 1), random)


def performance(backdrop: np.ndarray, stock: Stock, random: np.random.Generator) -> Scene:
    """One or two performers before a crowd."""
    scene = Scene(backdrop, [])
    for _ in range(random.choice([1, 1, 1, 2])):
        centre = random.uniform((0.2, 0.45), (0.8, 0.7)) * SHAPE[::-1]
        sprite = pick(stock.people if random.random() < 0.65 else stock.things, random)
        tilt = random.uniform(-180, 180) if random.random() < 0.3 else random.normal(0, 8)
        scene.layers.append(paste(sprite, random.uniform(90, 260), centre, tilt, random))
    add_crowd_behind(scene, scene.layers[-1], stock, random)
    return scene
