"""Performers before onlookers, whose swaying shows in the scan and the flow but does not count."""

import numpy as np

from uvos.training.data.animator.randomness import Random, Shape, log_uniform
from uvos.training.data.footage import actors
from uvos.training.data.footage.actors import Actor
from uvos.training.data.sprites import Sprite, Stock, pick

_MOST_ONLOOKERS = 22
_LIVELIEST = 0.35
"""An onlooker's speed, against the performers'."""


def _sized(sprite: Sprite, length: float, random: Random) -> Sprite:
    return sprite.scaled(length / max(sprite.alpha.shape), random)


def _onlookers(shape: Shape, people: list[Sprite], tall: float, pace: float, random: Random) -> list[Actor]:
    """In rows, from far to near."""
    rows, spacing = int(random.integers(1, 3)), random.choice([0.55, 0.7, 0.9, 2])
    start, end = np.sort(random.uniform(0, shape[1], 2)) if random.random() < 0.25 else (0, shape[1])
    level, crowd = shape[0] * random.uniform(0.3, 0.55), list[Actor]()
    for row in reversed(range(rows)):
        x = start + random.uniform(0, 0.2) * tall
        while x < end and len(crowd) < _MOST_ONLOOKERS * (rows - row) // rows:
            sprite = _sized(pick(people, random), tall * random.uniform(0.8, 1.1), random)
            speed = min(_LIVELIEST, random.exponential(0.12)) * pace
            centre = np.array([x, level + tall * random.normal(-0.13 * row, 0.04)])
            pose = actors.limber(sprite, tall * random.uniform(0.005, 0.03), 0.7 * speed, random)
            crowd.append(Actor(pose, actors.swaying(centre, tall, speed, random), False, []))
            x += sprite.alpha.shape[1] * spacing * random.uniform(0.7, 1.3)
    return crowd


def performance(shape: Shape, stock: Stock, span: range, random: Random) -> list[Actor]:
    """From far to near. A performer dances on the spot, or passes by."""
    length = shape[0] * log_uniform(random, 0.3, 0.8)
    pace = length * log_uniform(random, 0.015, 0.08)
    performers = []
    for _ in range(random.choice([1, 1, 1, 2])):
        sprite = _sized(pick(stock.people if random.random() < 0.7 else stock.things, random), length, random)
        start = random.uniform((0.2, 0.45), (0.8, 0.7)) * shape[::-1]
        if random.random() < 0.5:
            place = actors.swaying(start, 2 * length, pace, random)
        else:
            place = actors.route(start, length, pace, random.random() < 0.25, shape, span, random)
        pose = actors.limber(sprite, length * random.uniform(0.02, 0.06), pace, random)
        performers.append(Actor(pose, place, True, []))
    crowd = _onlookers(shape, stock.people, length * random.uniform(0.55, 1.15), pace, random)
    return crowd + sorted(performers, key=Actor.foot)
