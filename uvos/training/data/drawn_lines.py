"""Drawn lines: ropes, poles and kite lines that an object carries along, and wires that it does not."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from uvos.io.frames import resize
from uvos.training.data.animator.compositing import blend
from uvos.training.data.animator.randomness import Random, log_uniform

_FRACTION_BITS = 4
_LEAST_SHIFT = 0.6
"""Pixels. A line that moves less stays on the same pixels."""
_LABELLED_COVER = 40
"""Out of 255. It is low, since annotators mark a line wider than it is."""
_IN_PLACE = np.zeros(2)
_ALONG = np.linspace(0, 1, 12)[:, None]


@dataclass(frozen=True)
class Line:
    path: np.ndarray
    """(N, 2) x and y, starting where it is fastened."""
    width: int
    opacity: float


@dataclass(frozen=True)
class LineBundle:
    """Lines of one colour that move together."""

    lines: list[Line]
    colour: np.ndarray
    blur: float
    opacity_map: np.ndarray
    """A small map to stretch over the picture: lines fade in and out, and chains have links."""
    drift: np.ndarray
    """Pixels a frame."""
    swing: float
    """Radians a frame, about the start of each line."""

    def _paths(self, time: int, shift: np.ndarray) -> list[np.ndarray]:
        turn = np.array([[0, 1], [-1, 0]]) * self.swing * time
        return [
            line.path + (line.path - line.path[0]) @ turn + shift + time * self.drift for line in self.lines
        ]

    def shifting(self, time: int, travel: np.ndarray) -> LineBundle:
        """Those of the lines that are seen to have moved by ``time``: sideways, not along themselves."""

        def sideways(line: Line, later: np.ndarray) -> float:
            across, down = line.path[-1] - line.path[0]
            return np.abs((later - line.path) @ (down, -across)).mean() / np.hypot(across, down)

        pairs = zip(self.lines, self._paths(time, travel), strict=True)
        return replace(self, lines=[line for line, later in pairs if sideways(line, later) > _LEAST_SHIFT])

    def paint(
        self,
        picture: np.ndarray,
        time: int = 0,
        shift: np.ndarray = _IN_PLACE,
        hidden: np.ndarray | bool = False,
    ) -> np.ndarray:
        """``picture``, RGB or grey, with the lines as they are at ``time``, except where ``hidden``."""
        cover = np.zeros(picture.shape[:2], np.uint8)
        for line, path in zip(self.lines, self._paths(time, shift), strict=True):
            _trace(cover, path, round(255 * line.opacity), line.width)
        alpha = (
            cv2.GaussianBlur(cover * np.logical_not(hidden), (5, 5), self.blur)
            * resize(self.opacity_map, cover.shape)
            / 255
        )
        colour = self.colour if picture.ndim == 3 else self.colour @ (0.299, 0.587, 0.114)
        return blend(picture, np.full_like(picture, colour), alpha)

    def label(self, shape: tuple[int, ...], shift: np.ndarray = _IN_PLACE) -> np.ndarray:
        """As wide as people mark a line, however thin it is."""
        marked = np.zeros(shape[:2], np.uint8)
        for line, path in zip(self.lines, self._paths(0, shift), strict=True):
            _trace(marked, path, 255, line.width)
        return marked > _LABELLED_COVER


def _trace(canvas: np.ndarray, path: np.ndarray, value: int, width: int) -> None:
    points = np.rint(path * 2**_FRACTION_BITS).astype(np.int32)
    cv2.polylines(canvas, [points], False, value, width, cv2.LINE_AA, _FRACTION_BITS)


def _styled(paths: list[np.ndarray], drift: np.ndarray, swing: float, random: Random) -> LineBundle:
    width = int(random.choice([1] * 8 + [2, 2, 3, 4])) if len(paths) < 5 else 1
    opacity = log_uniform(random, 0.13 if width == 1 else 0.5, 1)
    lines = [Line(path, width, opacity * random.uniform(0.55, 1)) for path in paths]
    if random.random() < 0.2:  # A handle or a knot.
        lines.append(Line(paths[0][random.integers(4) :][:2], int(random.integers(2, 6)), 1))
    colour = random.choice([15, 50, 200, 245]) + random.normal(0, random.choice([8, 25, 90]), 3)
    cells = int(random.choice([4, 10, 30, 100]))
    opacity_map = random.uniform(random.uniform(0.2, 1), 1.1, (cells, cells)).clip(max=1).astype(np.float32)
    return LineBundle(lines, colour.clip(0, 255), random.uniform(0.2, 0.9), opacity_map, drift, swing)


def _path(start: np.ndarray, angle: float, length: float, sag: float) -> np.ndarray:
    """``angle`` is clockwise from straight up."""
    return start + length * _ALONG * (np.array([np.sin(angle), -np.cos(angle)]) + sag * (1 - _ALONG) * (0, 1))


def fan(start: np.ndarray, speed: float, random: Random, longest: float = 700) -> LineBundle:
    """Lines from about one point, more often upwards, of which some fork. They sway at about ``speed``."""
    heading, spread = random.normal(0, 1.3), random.uniform(0.02, 0.3)
    length, sag = longest * np.exp(-random.uniform(0, 2)), random.exponential(0.05)
    paths = [
        _path(start + random.normal(0, 4, 2), angle, length * random.uniform(0.8, 1.2), sag)
        for angle in random.normal(heading, spread, random.choice([1, 1, 2, 2, 3, 4, 4, 6, 9, 14]))
    ]
    if random.random() < 0.25:
        for path in paths[:4]:
            across, down = path[-1] - path[0]
            angle = np.arctan2(across, -down) + random.normal(0, 0.12)
            paths.append(_path(path[random.integers(1, 6)], angle, 0.7 * length, sag))
    return _styled(paths, random.normal(0, 0.3 * speed, 2), random.normal(0, 0.004 * speed), random)


def wires(through: np.ndarray, speed: float, random: Random) -> LineBundle:
    """Parallel lines that cross the whole picture, and slide at about ``speed``."""
    angle, spacing = random.uniform(0, np.pi), random.normal(0, 25, 2)
    half = _path(np.zeros(2), angle, 900, 0)[-1]
    paths = [_path(through - half + wire * spacing, angle, 1800, 0) for wire in range(random.integers(1, 6))]
    return _styled(paths, random.normal(0, speed * np.array([1, 0.4])), 0, random)


def markings(through: np.ndarray, random: Random) -> LineBundle:
    """Bold lines and arcs on a floor. A bare floor misleads the camera fit, so they seem to slide."""
    lines, width = [], int(random.integers(1, 6))
    for _ in range(random.integers(1, 4)):
        point, angle = through + random.normal(0, 30, 2), random.uniform(0, np.pi)
        if random.random() < 0.7:
            path = _path(point - _path(np.zeros(2), angle, 900, 0)[-1], angle, 1800, 0)
        else:
            turn = angle + np.linspace(0, 2 * np.pi, 80)
            circle = np.c_[np.cos(turn), np.sin(turn)] * (1, random.uniform(0.3, 1)) * random.uniform(40, 300)
            path = point + circle - circle[0]
        lines.append(Line(path, width, random.uniform(0.6, 1)))
    colour = (random.choice([30, 240, 240]) + random.normal(0, 25, 3)).clip(0, 255)
    return LineBundle(lines, colour, 0.6, np.ones((1, 1), np.float32), random.normal(0, 2, 2), 0)


def ripples(waterline: np.ndarray, random: Random) -> list[LineBundle]:
    """A swimmer's wake: wavy crests that spread from ``waterline``, each beside its dark trough."""
    along, side = np.linspace(0, 1, 60)[:, None], random.choice([-1, 1])
    crests = []
    for _ in range(random.integers(2, 10)):
        reach = np.array([side * random.choice([1, 1, -1]), random.normal(0.1, 0.18)]) * random.uniform(
            50, 350
        )
        wave = np.sin(along * random.uniform(6, 30, 3) + random.uniform(0, 7, 3)) @ random.uniform(
            0.3, 2.2, 3
        )
        bend = random.normal(0, 14) * along[:, 0] ** 2
        path = waterline + random.normal(0, (25, 12)) + along * reach + np.outer(wave + bend, (0, 1))
        crests.append(Line(path, int(random.choice([1, 1, 2, 3])), random.uniform(0.15, 0.8)))
    opacity_map = random.uniform(0, 1.2, (30, 12)).clip(max=1).astype(np.float32)
    blur, drift = random.uniform(0.5, 1.6), random.normal(0, (1, 0.7))
    light = LineBundle(
        crests, random.uniform(170, 230) + random.uniform(-15, 15, 3), blur, opacity_map, drift, 0
    )
    troughs = [replace(line, path=np.add(line.path, (0, line.width + 1))) for line in crests]
    dark = replace(light, lines=troughs, colour=random.uniform(10, 50, 3))
    return [[dark, light], [light], [dark]][random.choice([0, 0, 1, 2])]
