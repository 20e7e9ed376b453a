"""What comes between a scene and its file: light, weather, the camera's own motion, and its sensor.

Each function makes its choices once, and returns what to do at each time.
"""

from collections.abc import Callable

import cv2
import numpy as np

from uvos.cues.fields import pixel_grid
from uvos.training.data.animator.compositing import sample
from uvos.training.data.animator.geometry import camera_view
from uvos.training.data.animator.randomness import Random, Shape, log_uniform, smooth_noise

type Effect = Callable[[np.ndarray, int, Random], np.ndarray]
"""Alters an RGB frame, given its time and a generator of that frame's own."""


def camera(shape: Shape, random: Random) -> Callable[[int, Random], np.ndarray]:
    """The affine map from the first view to each frame's: still, shaking, panning or zooming."""
    kind = random.choice(["still", "shaking", "panning", "zooming"], p=[0.54, 0.18, 0.18, 0.1])
    shake = shape[0] * log_uniform(random, 0.001, 0.025) * {"still": 0, "shaking": 1}.get(kind, 0.08)
    pan = random.normal(0, (1, 0.3)) * shape[0] * log_uniform(random, 0.001, 0.02) * (kind == "panning")
    zoom = random.normal(0, 0.008) * (kind == "zooming")
    middle = np.array(shape[::-1]) / 2

    def view(time: int, own: Random) -> np.ndarray:
        jolt = own.normal(0, shake, 3) * bool(time)
        scale = np.exp(0.7 * np.tanh(zoom * time))
        return camera_view(middle, middle + pan * time + jolt[:2], scale, jolt[2] / shape[1])

    return view


def light(shape: Shape, random: Random) -> Effect:
    """The shadows of clouds pass, a lamp is switched, the exposure steps or flickers."""
    clouds = np.tanh(2 * smooth_noise(random, shape, shape[0] * random.uniform(0.15, 1))) * random.uniform(
        0.04, 0.3
    )
    wind = random.normal(0, 1.5, 2).astype(np.float32) * (random.random() < 0.5)
    switch, step, flicker = random.normal(0, 25), np.exp(random.normal(0, 0.25)), random.exponential(0.015)
    grid = pixel_grid(shape)

    def effect(frame: np.ndarray, time: int, own: Random) -> np.ndarray:
        passing = sample(clouds, grid + wind * time) if wind.any() else clouds * (time > switch)
        gain = (1 + passing) * float((step if time > switch else 1) * own.normal(1, flicker))
        return cv2.multiply(frame, cv2.merge([gain] * 3), dtype=cv2.CV_8U)

    return effect


def precipitation(shape: Shape, random: Random) -> Effect:
    """Rain streaks, new in each frame, or snowflakes that drift down."""
    rain, count = random.random() < 0.65, int(log_uniform(random, 20, 400))
    size, brightness = np.array(shape[::-1]), random.uniform(30, 170)
    fall = (
        np.array([random.normal(0, 0.25), 1])
        * shape[0]
        * random.uniform(*((0.02, 0.09) if rain else (0.01, 0.04)))
    )
    flakes, nearness = random.random((count, 2)) * size, random.uniform(0.4, 1.3, (count, 1))

    def effect(frame: np.ndarray, time: int, own: Random) -> np.ndarray:
        tops = own.random((count, 2)) * size if rain else (flakes + fall * nearness * time) % size
        ends = tops + fall * nearness * (1 if rain else 0.2)
        layer = np.zeros_like(frame)
        cv2.polylines(
            layer, list(np.stack([tops, ends], 1).astype(np.int32)), False, (brightness,) * 3, 1, cv2.LINE_AA
        )
        return cv2.add(frame, layer)

    return effect


def clock(shape: Shape, random: Random) -> Effect:
    """Burnt in, and counting seconds or frames."""
    corner = int(shape[1] * random.uniform(0, 0.6)), int(shape[0] * random.choice([0.08, 0.96]))
    scale, rate, start = (
        shape[0] * random.uniform(0.0012, 0.003),
        random.choice([1, 5, 25]),
        int(random.integers(10**7, 10**8)),
    )

    def effect(frame: np.ndarray, time: int, own: Random) -> np.ndarray:
        digits = f"{start + time // rate}"
        text = f"CAM {digits[:2]} {digits[2:4]}:{digits[4:6]}:{digits[6:]}"
        for offset, level in ((1, 0), (0, 255)):
            cv2.putText(
                frame,
                text,
                (corner[0] + offset, corner[1] + offset),
                cv2.FONT_HERSHEY_SIMPLEX,
                scale,
                (level,) * 3,
            )
        return frame

    return effect


def sensor(shape: Shape, grey: bool, random: Random) -> Effect:
    """Soft, flat, dark, noisy and compressed, each to its own degree."""
    blur = random.uniform(0.4, 1.3) if random.random() < 0.6 else 0.3
    contrast = random.uniform(0.35, 1) if random.random() < 0.4 else random.uniform(0.9, 1.25)
    black = random.uniform(0, 1) * 255 * (1 - contrast)
    noise = random.standard_normal((shape[0] + 32, shape[1] + 32, 1 if grey else 3), np.float32)
    noise *= log_uniform(random, 0.4, 7) * contrast
    quality = int(random.uniform(20, 95))

    def effect(frame: np.ndarray, time: int, own: Random) -> np.ndarray:
        frame = cv2.GaussianBlur(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) if grey else frame, (0, 0), blur)
        top, left = own.integers(32, size=2)
        grain = noise[top : top + shape[0], left : left + shape[1]]
        frame = cv2.addWeighted(frame, contrast, grain, 1, black, dtype=cv2.CV_8U)
        packed = cv2.imencode(".jpg", frame, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
        return np.asarray(cv2.imdecode(packed, cv2.IMREAD_COLOR))

    return effect
