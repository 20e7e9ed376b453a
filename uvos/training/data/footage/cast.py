"""Choosing a clip's objects: a few or dozens, from a few pixels to half the frame, moving or not."""

from dataclasses import replace

import cv2
import numpy as np

from uvos.cues.fields import pixel_grid
from uvos.training.data.animator.randomness import Random, log_uniform
from uvos.training.data.footage import actors
from uvos.training.data.footage.actors import Actor
from uvos.training.data.footage.animals import animal
from uvos.training.data.footage.grounds import Ground
from uvos.training.data.sprites import Sprite, Stock, pick

_LEAST_CONTRAST = 22
"""Grey levels between a small object and the ground. A label on what cannot be seen teaches guessing."""
_SMALLEST = 3.5
"""Pixels: the side of a square with the area of an object's box."""


def _visible(sprite: Sprite, behind: np.ndarray) -> Sprite:
    contrast = np.average(np.abs(sprite.image.mean(2) - behind.mean()), weights=sprite.alpha + 1e-6)
    if contrast > _LEAST_CONTRAST:
        return sprite
    push = 2 * _LEAST_CONTRAST * (1 if behind.mean() < 110 else -1)
    return replace(sprite, image=(sprite.image.astype(int) + push).clip(0, 255).astype(np.uint8))


def _speed(size: float, span: range, time_lapse: bool, random: Random) -> float:
    """Pixels a frame: enough to get somewhere within the clip."""
    if time_lapse:
        return size * random.uniform(0.4, 2.5)
    return max(log_uniform(random, 0.03, 1.6) * size**0.5, max(3, 0.15 * size) / min(len(span), 60))


def cast(ground: Ground, stock: Stock, span: range, warm: bool, random: Random) -> list[Actor]:
    """From far to near. ``warm`` objects glow, as a thermal camera sees them."""
    shape = ground.labels.shape
    view = ground.paint(pixel_grid(shape), 0)
    drawn = random.random() < (0.85 if ground.kind == "floor" else 0.06)
    count = random.choice([1, 1, 1, 2, 2, 3, 4, 6, 10, 20] if ground.kind != "water" else [1, 1, 2, 3, 5])
    least = 0.05 if ground.kind == "water" else random.choice([0.018, 0.05, 0.08])
    typical = shape[0] * log_uniform(random, least, (0.32 if drawn else 0.55) / count**0.45)
    moving_share = random.choice([0, 0.5, 0.7, 1], p=[0.13, 0.27, 0.3, 0.3])
    time_lapse, alike = random.random() < 0.07, drawn or random.random() < 0.3
    sun, darkness = (
        random.uniform((-1.3, -0.5), (1.3, 0.6)),
        random.uniform(0.2, 0.8) * (random.random() < 0.45),
    )
    pool = stock.people if random.random() < 0.35 else stock.things
    fur = random.uniform(0, 90) if np.median(view) > 110 else random.uniform(130, 255)

    chosen, model, size, start = [], None, typical, np.zeros(2)
    for index in range(count):
        if model is None or not alike:
            model = animal(fur, random) if drawn else pick(pool, random)
        if index and random.random() < 0.2:
            start = start + size * random.normal(0, (0.8, 0.3))
        else:
            start = random.uniform((0.01, max(ground.horizon, 0.04)), (0.99, 0.94)) * shape[::-1]
            size = max(_SMALLEST, typical * float(np.exp(random.normal(0, 0.12 if drawn else 0.4))))
        sprite = model.scaled(min(size, 0.8 * shape[0]) / model.alpha.size**0.5, random)
        if warm:
            sprite = replace(sprite, image=cv2.blur(sprite.image, (5, 5)) // 3 + np.uint8(165))
        column, row = start.clip(0, np.subtract(shape[::-1], 1)).astype(int)
        sprite = _visible(sprite, view[max(0, row - 3) : row + 4, max(0, column - 3) : column + 4])
        moves = bool(random.random() < moving_share)
        speed = _speed(size, span, time_lapse, random) * moves
        place = actors.route(start, size, speed, drawn, shape, span, random)
        companions = (
            [actors.shadow(sprite, sun, darkness)] if darkness and ground.kind == "land" and not warm else []
        )
        if random.random() < (0.4 if ground.kind == "water" else 0.04):
            companions.append(actors.reflection(sprite, random))
        if ground.kind == "water" and moves and random.random() < 0.4:
            companions.append(actors.wake(sprite, 1 if place(1)[0, 2] > start[0] else -1, random))
        chosen.append(Actor(actors.rigid(sprite), place, moves, companions))
    return sorted(chosen, key=Actor.foot)
