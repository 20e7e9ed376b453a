"""The objects in a clip: how each moves, and how it is drawn with its shadow, reflection or wake."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from uvos.cues.fields import pull
from uvos.training.data.animator.compositing import blend, footprint
from uvos.training.data.animator.geometry import shifted, turned
from uvos.training.data.animator.randomness import Random, Shape, log_uniform, smooth_noise
from uvos.training.data.sprites import Sprite

_LABELLED_ALPHA = 0.45
"""Just under a half, so that a line one pixel wide keeps its label when it falls between two."""


def stamp(
    canvas: np.ndarray, sprite: Sprite, place: np.ndarray, labels: np.ndarray | None = None, label: int = 0
) -> None:
    """Draw ``sprite`` where the affine ``place`` takes pixels counted from its middle."""
    if not (area := footprint(sprite.alpha, place, canvas)):
        return
    image, alpha = area.warp(sprite.image, cv2.BORDER_REPLICATE), area.warp(sprite.alpha)
    canvas[area.window] = blend(canvas[area.window], image, alpha)
    if labels is not None:
        labels[area.window][alpha > _LABELLED_ALPHA] = label


def _pacing(span: range, random: Random) -> Callable[[float], float]:
    """How many frames' worth it has travelled by each time: steadily, or with a start, a stop or a pause."""
    kind, soon = random.random(), log_uniform(random, 2, 20)
    if kind < 0.13:
        return lambda time: max(time, -soon)
    if kind < 0.22:
        return lambda time: min(time, soon)
    if kind < 0.32 and len(span) > 40:
        start, end = random.uniform(0, 0.3) * span[0], random.uniform(0, 0.3) * span[-1]
        return lambda time: time - float(np.clip(time, start, end))
    if kind < 0.45:
        period = log_uniform(random, 4, 25)
        return lambda time: period * float(np.sin(time / period))
    return lambda time: time


def route(
    start: np.ndarray, size: float, speed: float, from_above: bool, shape: Shape, span: range, random: Random
) -> Callable[[float], np.ndarray]:
    """An object's affine place at each time. One that leaves comes round again, as traffic does."""
    heading = (
        random.uniform(-np.pi, np.pi)
        if from_above or random.random() < 0.4
        else random.normal(random.choice([0, np.pi]), 0.2)
    )
    turn = random.normal(0, 0.06 if from_above else 0.008) * min(1, 8 * speed / size)
    growth = 0 if from_above else random.normal(0, 0.08) * speed / size
    pacing, lap = _pacing(span, random), np.array(shape[::-1]) + 2 * size
    gait, stride = random.exponential(0.05) * min(1, 20 * speed / size), random.uniform(0.15, 0.9)

    def place(time: float) -> np.ndarray:
        frames = pacing(time)
        angle = heading + turn * frames / 2
        travel = (
            speed * frames * np.sinc(turn * frames / (2 * np.pi)) * np.array([np.cos(angle), np.sin(angle)])
        )
        pose = turned(heading + turn * frames if from_above else 0, np.exp(0.6 * np.tanh(growth * frames)))
        swing = np.array([[1, gait * np.sin(stride * frames), 0], [0, 1, 0], [0, 0, 1]])
        return shifted((start + travel + size) % lap - size) @ pose @ swing

    return place


def swaying(start: np.ndarray, height: float, speed: float, random: Random) -> Callable[[float], np.ndarray]:
    """The place of one who leans and shuffles on the spot, at about ``speed`` pixels a frame."""
    reach = height * random.uniform(0.02, 0.12, 2)
    rates, phases = speed / reach * random.uniform(0.3, 0.8, 2), random.uniform(0, 2 * np.pi, 2)

    def place(time: float) -> np.ndarray:
        lean, shuffle = reach * np.sin(rates * time + phases)
        return np.array([[1, -lean / height, start[0] + lean / 2 + shuffle], [0, 1, start[1]], [0, 0, 1]])

    return place


def rigid(sprite: Sprite) -> Callable[[float], Sprite]:
    return lambda time: sprite


def limber(sprite: Sprite, reach: float, speed: float, random: Random) -> Callable[[float], Sprite]:
    """The sprite at each time, with limbs that swing ``reach`` pixels at about ``speed`` pixels a frame."""
    if min(reach, speed) < 0.05:
        return rigid(sprite)
    margin = int(2 * reach) + 1
    image = cv2.copyMakeBorder(sprite.image, margin, margin, margin, margin, cv2.BORDER_REPLICATE)
    alpha = np.pad(sprite.alpha, margin)
    modes = [reach * smooth_noise(random, alpha.shape, max(alpha.shape) / 3, 2) for _ in range(2)]
    rate = min(0.8, speed / reach)

    def pose(time: float) -> Sprite:
        swing = modes[0] * float(np.sin(rate * time)) + modes[1] * float(np.sin(0.6 * rate * time))
        return Sprite(pull(image, swing), pull(alpha, swing))

    return pose


@dataclass(frozen=True)
class Companion:
    """What goes along with an object and is no part of it."""

    sprite: Sprite
    offset: Callable[[float], np.ndarray]
    """Affine, from the object's place, at each time."""


def shadow(sprite: Sprite, sun: np.ndarray, darkness: float) -> Companion:
    """``sun`` is how far the shadow of the object's top falls from its foot, in heights."""
    foot = shifted(np.array([0, len(sprite.alpha) / 2]))
    cast = foot @ np.array([[1, -sun[0], 0], [0, -sun[1], 0], [0, 0, 1]]) @ np.linalg.inv(foot)
    return Companion(
        Sprite(np.zeros_like(sprite.image), cv2.blur(sprite.alpha, (3, 3)) * darkness), lambda time: cast
    )


def reflection(sprite: Sprite, random: Random) -> Companion:
    mirror = shifted(np.array([0, len(sprite.alpha)])) @ np.diag([1, -1, 1])
    alpha = sprite.alpha * (
        random.uniform(0.15, 0.5) + 0.1 * smooth_noise(random, sprite.alpha.shape, 3)
    ).clip(0, 1)
    return Companion(Sprite(cv2.blur(sprite.image, (5, 3)), alpha), lambda time: mirror)


def wake(sprite: Sprite, direction: float, random: Random) -> Companion:
    """Foam behind an object that heads right (1) or left (-1)."""
    height, width = sprite.alpha.shape
    shape = max(4, int(height * random.uniform(0.25, 0.7))), int(max(height, width) * random.uniform(1.5, 6))
    envelope = np.outer(np.hanning(shape[0]), np.linspace(0.2, 1.3, shape[1])[:: int(direction)])
    foam = (envelope * (1 + 0.6 * smooth_noise(random, shape, 2.5))).clip(0, 1).astype(np.float32)
    behind = np.array([-direction * shape[1] / 2, height * 0.45])
    return Companion(
        Sprite(np.full((*shape, 3), 240, np.uint8), foam),
        lambda time: shifted(behind + np.sin(time * np.array([0.9, 1.7]))),
    )


@dataclass(frozen=True)
class Actor:
    pose: Callable[[float], Sprite]
    place: Callable[[float], np.ndarray]
    moves: bool
    companions: list[Companion]

    def foot(self) -> float:
        """Its lowest row at time 0. The lower stands in front."""
        return self.place(0)[1, 2] + len(self.pose(0).alpha) / 2
