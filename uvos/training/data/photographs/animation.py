"""Setting a still scene in motion, so that the same picture can teach both "moves" and "stands still".

The frames around the picture are rendered and real flow is run on them, so its errors are the real ones.
Velocities are fields on the flow grid, in cells a frame.
"""

import math
from collections.abc import Callable

import cv2
import numpy as np

from uvos.cues.camera import magnitude
from uvos.cues.dis import halved_grey
from uvos.cues.fields import flow_shape, pixel_grid, pull
from uvos.io.frames import resize, resize_labels
from uvos.training.data.animator.compositing import blend_premultiplied, warp
from uvos.training.data.animator.randomness import Random, log_uniform, smooth_noise
from uvos.training.data.photographs.scenes import SHAPE, Scene

REACH = 3
"""Frames before and after the picture: as far as any network's flows point."""
_STATIC_SHARE = 0.14
"""Of the scenes, in which nothing moves, so that a network may find nothing."""
_SMALLEST_MOVER = 30
"""Cells. Flow cannot resolve a smaller object."""
_RIDING_CONTACT = 0.2
"""The share of an object's rim that must touch another for the two to move as one."""
_SHAPE = flow_shape(SHAPE)
_GRID = pixel_grid(_SHAPE)


def _heading(random: Random) -> np.ndarray:
    direction = random.normal(size=2) * (1, 0.45)
    return (direction / np.linalg.norm(direction)).astype(np.float32)


def _noise(random: Random, grain: float, channels: int = 2) -> np.ndarray:
    return smooth_noise(random, _SHAPE, grain, channels)


def _affine(random: Random, centre: np.ndarray, radius: float) -> np.ndarray:
    """Zoom, roll and a little shear, about one cell a frame at ``radius`` from ``centre``."""
    zoom, roll = random.normal(size=2) * (1, 0.5)
    matrix = np.array([[zoom, -roll], [roll, zoom]]) + random.normal(0, 0.2, (2, 2))
    return cv2.transform((_GRID - centre).astype(np.float32), matrix / radius)


def _own_velocity(alpha: np.ndarray, random: Random, leads: bool) -> np.ndarray:
    """An object travels, often with swinging limbs. One that ``leads`` may dance or move one part instead."""
    cells = _GRID[alpha >= alpha.max() / 2]
    centre, radius = cells.mean(0), float(np.sqrt(len(cells))) / 2 + 2
    speed = log_uniform(random, 0.25, min(10, 1.5 + radius / 4))
    limbs = _noise(random, max(8.0, radius * 0.8))
    kind = random.uniform(0 if leads else 0.3, 1)
    if kind < 0.12:
        reach = (
            np.square(_GRID - cells[random.integers(len(cells))]).sum(-1, keepdims=True) / (0.6 * radius) ** 2
        )
        return np.exp(-reach) * _heading(random) * min(speed + 0.5, radius / 10)
    if kind < 0.3:
        return (limbs + _affine(random, centre, radius)) * radius * random.uniform(0.03, 0.12)
    travel = speed * _heading(random) + _affine(random, centre, radius) * min(speed / 4, radius / 50)
    return travel + limbs * min(speed, radius / 20) * random.uniform(0.2, 0.8) if kind < 0.75 else travel


def top_speed(own_motion: np.ndarray, alpha: np.ndarray) -> float:
    """Of the fastest fifth of an object."""
    return float(np.quantile(magnitude(own_motion[alpha >= alpha.max() / 2]), 0.8))


def swaying(labels: np.ndarray, top_speed: float, random: Random) -> Callable[[int], np.ndarray]:
    """How far the labelled bystanders have swayed at each time, beside something that has ``top_speed``."""
    labels = cv2.dilate(resize_labels(labels, _SHAPE), np.ones((3, 3), np.uint8)).astype(int)
    pace = min(top_speed * random.uniform(0.04, 0.3), 1.5)
    count = int(labels.max()) + 1
    amplitude = (pace * random.exponential(0.6, count).clip(max=1.8) * (np.arange(count) > 0))[labels][
        ..., None
    ]

    def mode() -> np.ndarray:
        sway = (random.normal(size=(count, 2)) * (0.8, 0.4))[labels]
        field = amplitude * (sway + 0.7 * _noise(random, random.uniform(10, 35)))
        return cv2.blur(field.astype(np.float32), (5, 5))

    drift, turn, rate = mode(), mode(), random.uniform(0.15, 0.8)
    return lambda time: (drift * math.sin(rate * time) + turn * (1 - math.cos(rate * time))) / rate


def _inverse_depth(random: Random) -> np.ndarray:
    """Inverse depth of a backdrop: ground that nears towards the bottom, with some things standing on it."""
    horizon = random.uniform(0, 0.6) * _SHAPE[0]
    ground = ((_GRID[..., 1] - horizon) / (_SHAPE[0] - horizon)).clip(0)
    relief = np.tanh(3 * _noise(random, random.uniform(50, 150), 1))
    return (ground + relief * random.uniform(0, 0.25))[..., None]


def _dynamic_background(random: Random) -> np.ndarray:
    """Water, smoke or leaves: part of the backdrop drifts and churns."""
    region = _noise(random, 130, 1) + random.uniform(0, 3) * (_GRID[..., 1] / _SHAPE[0] - 0.6)
    churn = _noise(random, random.uniform(8, 40)) * 0.6 + _heading(random) * random.random()
    return (3 * region - 0.5).clip(0, 1)[..., None] * churn * log_uniform(random, 0.3, 2.5)


def _choose_movers(scene: Scene, alphas: list[np.ndarray], random: Random) -> np.ndarray:
    """For each label, the label of the object that it moves as, or 0. Riders mostly go with their mounts."""
    groups = np.zeros(scene.label_count, np.uint8)
    if random.random() < _STATIC_SHARE:
        return groups
    share = 0.85 if len(alphas) == 1 else random.uniform(0.35, 0.75)
    for index, alpha in enumerate(alphas):
        groups[index + 1] = (index + 1) * (random.random() < share and alpha.sum() > _SMALLEST_MOVER)
        if not scene.layers[index].pasted or random.random() < 0.3:
            rim = cv2.dilate(alpha, np.ones((5, 5), np.uint8))
            contact = [float((rim * other).sum()) for other in alphas[:index]]
            if contact and max(contact) > _RIDING_CONTACT * float((rim - alpha).sum()):
                groups[index + 1] = groups[np.argmax(contact) + 1]
    return groups


def _inpainted(backdrop: np.ndarray, holes: np.ndarray) -> np.ndarray:
    """The backdrop with ``holes`` filled from their surroundings."""
    known = 1 - cv2.dilate(holes, np.ones((3, 3), np.uint8))
    blurred, weight = (cv2.blur(part, (41, 41)) for part in (backdrop * known, known))
    return backdrop * known + (1 - known) * blurred / (weight + 1e-3)


def render(scene: Scene, random: Random) -> tuple[list[np.ndarray], np.ndarray]:
    """Grey frames from ``REACH`` before the scene to ``REACH`` after it, and its table of movers."""
    alphas = [resize(layer.alpha, _SHAPE) for layer in scene.layers]
    groups = _choose_movers(scene, alphas, random)
    moving = np.unique(groups[groups > 0]).tolist()
    own = {group: _own_velocity(alphas[group - 1], random, leads=len(moving) < 3) for group in moving}
    fastest = max((top_speed(own[group], alphas[group - 1]) for group in moving), default=0)
    bystanders = scene.labels() * (scene.onlookers.any() or random.random() < 0.4)
    sway = swaying(bystanders * (groups[bystanders] == 0), fastest, random)

    pace = 0.0 if random.random() < 0.15 else log_uniform(random, 0.15, 8)
    camera = (
        pace * _heading(random) + _affine(random, _GRID.mean((0, 1)), 200) * min(pace, 2) * random.random()
    )
    if own and random.random() < 0.4:  # The camera follows an object.
        followed = next(iter(own))
        camera = 0.2 * camera - np.average(own[followed], (0, 1), alphas[followed - 1])
    travel = np.zeros_like(_GRID)
    if pace and random.random() < 0.55:
        forwards = (_GRID - random.uniform(0.3, 0.7, 2) * _SHAPE[::-1]) / 200 * random.normal(0, 0.5)
        travel = (_heading(random) + forwards) * min(pace, 5) * random.uniform(0.3, 1)
    inverse_depth = _inverse_depth(random)
    ground = camera + travel * inverse_depth + (_dynamic_background(random) if random.random() < 0.35 else 0)

    holes = sum(
        (alpha for alpha, layer in zip(alphas, scene.layers, strict=True) if not layer.pasted),
        np.zeros(_SHAPE),
    )
    backdrop = _inpainted(halved_grey(scene.backdrop).astype(np.float32), holes.clip(0, 1).astype(np.float32))
    layers: list[tuple[np.ndarray, np.ndarray, bool]] = []
    for layer, alpha, group in zip(scene.layers, alphas, groups[1:], strict=False):
        x, y, width, height = cv2.boundingRect(
            (alphas[group - 1] if group else alpha).round().astype(np.uint8)
        )
        foot = max(0, y + height - 1)
        # An object is as near as the ground at its feet, so a still one slides against what lies behind it.
        velocity = (camera + travel * inverse_depth[foot, x + width // 2] + own.get(group, 0)).astype(
            np.float32
        )
        if group and random.random() < 0.35:
            flatten, lean = random.uniform(-0.5, 0.3), random.uniform(-0.9, 0.9)
            cast = np.array([[1, lean, -lean * foot], [0, flatten, (1 - flatten) * foot]])
            shadow = cv2.blur(warp(alpha, cast, _SHAPE), (3, 3)) * random.uniform(0.3, 0.7)
            layers.insert(0, (cv2.merge([np.zeros_like(alpha), shadow]), velocity, False))
        layers.append((cv2.merge([halved_grey(layer.image) * alpha, alpha]), velocity, not group))

    noise, change = random.uniform(0.3, 2.5), random.normal(0, 0.06)
    frames = []
    for time in range(-REACH, REACH + 1):
        shake = random.normal(0, 0.15 * min(pace, 2) * bool(time), 2).astype(np.float32)
        swayed, elapsed = shake - sway(time), float(time + change * time**2)
        frame = pull(backdrop, (swayed - elapsed * ground).astype(np.float32))
        for picture, velocity, stands in layers:
            moved = pull(picture, (swayed if stands else shake) - elapsed * velocity)
            frame = blend_premultiplied(frame[..., None], moved)[..., 0]
        frames.append(cv2.convertScaleAbs(frame + noise * random.standard_normal(_SHAPE, np.float32)))
    return frames, groups
