"""Objects that touch and move alike: people side by side, cars in a queue, a shoal."""

from collections.abc import Callable

import cv2
import numpy as np

from uvos.training.data.animator.geometry import shifted, turned
from uvos.training.data.animator.randomness import Random, log_uniform, tint
from uvos.training.data.footage import actors
from uvos.training.data.footage.actors import Actor
from uvos.training.data.footage.animals import animal
from uvos.training.data.footage.grounds import Ground
from uvos.training.data.sprites import Sprite, Stock, pick

_WIDE = 1.4
"""Width over height, above which a thing can stand in for a vehicle."""


def _steady(start: np.ndarray, velocity: np.ndarray, angle: float = 0) -> Callable[[float], np.ndarray]:
    return lambda time: shifted(start + time * velocity) @ turned(angle, 1)


def _pole(middle: np.ndarray, size: float, random: Random) -> Actor:
    """It cuts whatever passes behind it in two."""
    shape = round(6 * size), max(2, round(size * random.uniform(0.05, 0.3)))
    image = np.full((*shape, 3), tint(random, random.uniform(20, 200)).clip(0, 255), np.uint8)
    sprite = Sprite(image, cv2.blur(np.ones(shape, np.float32), (3, 3), borderType=cv2.BORDER_CONSTANT))
    return Actor(actors.rigid(sprite), _steady(middle, np.zeros(2), random.normal(0, 0.1)), False, [])


def procession(ground: Ground, stock: Stock, random: Random) -> list[Actor]:
    """From far to near. Each overlaps the one before it, or nearly does."""
    shape, from_above, walkers = ground.labels.shape, ground.kind == "floor", random.random() < 0.5
    wide = [each for each in stock.things if each.alpha.shape[1] > _WIDE * each.alpha.shape[0]]
    pool = stock.people if walkers else wide or stock.things
    size = shape[0] * (log_uniform(random, 0.04, 0.2) if from_above else log_uniform(random, 0.14, 0.5))
    heading = random.uniform(-np.pi, np.pi) if from_above else random.normal(random.choice([0, np.pi]), 0.3)
    speed, alike, fur = (
        log_uniform(random, 0.06, 0.7) * size**0.5,
        random.random() < 0.3,
        random.uniform(0, 70),
    )
    sun, darkness = random.uniform((-1, -0.3), (1, 0.3)), random.uniform(0.2, 0.7) * (random.random() < 0.4)

    count, model, width = random.integers(2, 5), pick(pool, random), 0
    place = random.uniform((0.15, 0.35), (0.45, 0.65)) * shape[::-1]
    members, places = [], []
    for _ in range(count):
        model = animal(fur, random) if from_above else model if alike else pick(pool, random)
        sprite = model.scaled(size * np.exp(random.normal(0, 0.2)) / model.alpha.size**0.5, random)
        step = (width + sprite.alpha.shape[1]) / 2 * random.uniform(0.35, 1.15)
        place = place + np.array([step / (1 + from_above), random.normal(0, (0.2 + 0.3 * from_above) * size)])
        width = sprite.alpha.shape[1]
        course = heading + (random.normal(0, 0.1) if random.random() < 0.75 else random.uniform(1, 5.3))
        velocity = speed * np.exp(random.normal(0, 0.18)) * np.array([np.cos(course), np.sin(course)])
        swing = size * random.uniform(0.02, 0.08) * (walkers or from_above)
        shadows = [actors.shadow(sprite, sun, darkness)] if darkness and not from_above else []
        pose = actors.limber(sprite, swing, speed / 2, random)
        members.append(Actor(pose, _steady(place, velocity, course * from_above), True, shadows))
        places.append(place)
    poles = [_pole(random.choice(places), size, random)] if not from_above and random.random() < 0.3 else []
    return sorted(members, key=Actor.foot) + poles
