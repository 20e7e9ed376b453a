"""What lies behind the movers: photographs in the wind, open water, and the bare floor of an arena."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from uvos.cues.fields import pixel_grid
from uvos.io.frames import resize, resize_labels
from uvos.training.data.animator.compositing import blend, sample
from uvos.training.data.animator.randomness import Random, Shape, log_uniform, smooth_noise, tint
from uvos.training.data.photographs.scenes import Photo
from uvos.training.data.sprites import largest

_MOST_LABELS = 6


@dataclass(frozen=True)
class Ground:
    kind: Literal["land", "water", "floor"]
    paint: Callable[[np.ndarray, float], np.ndarray]
    """RGB at (H, W, 2) places, in pixels of the first view, at a time in frames."""
    labels: np.ndarray
    """Of the objects that stand in the first view."""
    horizon: float = 0
    """The share of the height above which no mover goes."""


def _cropped(photo: Photo, shape: Shape, random: Random) -> Photo:
    image, labels = photo
    fit = min(labels.shape[0] / shape[0], labels.shape[1] / shape[1]) * random.uniform(0.75, 1)
    height, width = (max(1, int(side * fit)) for side in shape)
    top, left = random.integers(labels.shape[0] - height + 1), random.integers(labels.shape[1] - width + 1)
    window = np.s_[top : top + height, left : left + width]
    return resize(image[window], shape), resize_labels(labels[window], shape)


def _scenery(photos: Sequence[Callable[[], Photo]], shape: Shape, random: Random) -> Photo:
    """One photograph, or a mosaic, whose things are as small as a distant view's."""
    count = random.choice([1, 1, 1, 2])
    image, labels = np.zeros((*shape, 3), np.uint8), np.zeros(shape, np.int32)
    for rows in np.array_split(range(shape[0]), count):
        for columns in np.array_split(range(shape[1]), count):
            tile = np.ix_(rows, columns)
            image[tile], own = _cropped(
                photos[int(random.integers(len(photos)))](), (len(rows), len(columns)), random
            )
            labels[tile] = (own + labels.max()) * (own > 0)
    renumbered = np.zeros(labels.max() + 1, np.uint8)
    kept = largest(labels, _MOST_LABELS)
    renumbered[kept] = np.arange(len(kept)) + 1
    return image, renumbered[labels]


def land(photos: Sequence[Callable[[], Photo]], shape: Shape, random: Random) -> Ground:
    """Parts of it may sway like foliage, or stream like a river."""
    image, labels = _scenery(photos, shape, random)
    if random.random() < 0.5:
        return Ground("land", lambda places, time: sample(image, places), labels)
    clear = 1 - cv2.blur(cv2.dilate((labels > 0).astype(np.float32), np.ones((9, 9))), (7, 7))
    region = (3 * smooth_noise(random, shape, shape[0] / 2) + random.normal(0, 1)).clip(0, 1) * clear
    reach = region[..., None] * shape[0] * log_uniform(random, 0.003, 0.03)
    gusts = [
        (smooth_noise(random, shape, shape[0] * grain, 2) * reach * strength, log_uniform(random, 0.08, 0.9))
        for grain, strength in ((0.3, 1), (0.1, 0.6), (0.025, 0.35))
    ]
    stream = (random.normal(0, (1, 0.4)) * log_uniform(random, 0.3, 3)).astype(np.float32)
    streaming = region * (random.random() < 0.3) * random.uniform(0.4, 1)

    def paint(places: np.ndarray, time: float) -> np.ndarray:
        swayed = places + sum(gust * float(np.sin(rate * time)) for gust, rate in gusts)
        picture = sample(image, swayed)
        if not streaming.any():
            return picture
        drifted = sample(image, swayed + stream * float(12 * np.sin(time / 12)))
        return blend(picture, drifted, streaming)

    return Ground("land", paint, labels)


def water(photos: Sequence[Callable[[], Photo]], shape: Shape, random: Random) -> Ground:
    """Waves of several sizes, each at its own pace, with glints and surf, and perhaps a shore."""
    shore, labels = _scenery(photos, shape, random)
    horizon = max(0, random.uniform(-0.4, 0.45))
    beach = random.uniform(0.6, 0.9) if random.random() < 0.25 else 2
    rows = pixel_grid(shape)[..., 1] / shape[0] + smooth_noise(random, shape, shape[1]) * 0.02
    wet = ((rows - horizon) * 80 + (horizon == 0) * 9).clip(0, 1) * ((beach - rows) * 30).clip(0, 1)
    texture, colour = smooth_noise(random, (512, 512), 8), tint(random, random.uniform(60, 170), 0.12)
    colour.sort()  # More blue than red.
    wavelength, flatness = shape[0] * log_uniform(random, 0.03, 0.2), random.uniform(1.5, 6)
    contrast, pace = log_uniform(random, 3, 22), log_uniform(random, 0.05, 0.8)
    current = random.normal(0, 1, 2)
    waves = [
        (8 / wavelength * 2.2**octave, (current + random.normal(0, 0.8, 2)) * pace * 1.4**octave)
        for octave in range(-2, 3)
    ]
    surf, glints = (random.uniform(low, low + 1) if random.random() < 0.45 else 99 for low in (0.5, 2.2))
    slant, distance, roughness = random.normal(0, 0.1), random.uniform(0.15, 2), random.uniform(0.25, 0.9)

    def paint(places: np.ndarray, time: float) -> np.ndarray:
        x, y = places[..., 0] - shape[1] / 2, places[..., 1] / shape[0] - horizon
        depth = (1 + distance) / (np.abs(y) + distance)
        plane = cv2.merge([x * depth, (np.log(depth) * shape[0] * (0.5 + distance) + slant * x) * flatness])
        swell, *ripples = (
            sample(texture, plane * np.float32(scale) + (256 + drift * time).astype(np.float32))
            for scale, drift in waves
        )
        fine = ripples[2] + ripples[3]
        light = contrast * (0.7 * swell + ripples[0] + roughness * (ripples[1] + roughness * fine))
        light += 90 * (2 * (swell + 0.25 * ripples[1] + 0.2 * fine - surf)).clip(0, 1) + 150 * (
            fine - glints
        ).clip(0, 1)
        sea = cv2.merge([(light + level).clip(0, 255).astype(np.uint8) for level in colour])
        return blend(sample(shore, places), sea, sample(wet, places))

    return Ground("water", paint, labels * (wet < 0.5), horizon)


def floor(shape: Shape, random: Random) -> Ground:
    """Seen from above: perhaps dishes or a tank on a darker bench, with markings and dirt."""
    level = random.uniform(130, 245) if random.random() < 0.75 else random.uniform(10, 90)
    inside, outside = tint(random, level, 0.04).tolist(), tint(random, random.uniform(0, 200), 0.08).tolist()
    image, size = np.full((*shape, 3), inside, np.float32).astype(np.uint8), np.array(shape[::-1])
    if random.random() < 0.65:
        image[:] = outside
        for _ in range(random.choice([1, 1, 1, 2, 4])):
            centre, radius = size * random.normal(0.5, 0.12, 2), shape[0] * random.uniform(0.2, 0.55)
            if random.random() < 0.6:
                cv2.circle(image, centre.astype(int).tolist(), int(radius), inside, -1, cv2.LINE_AA)
            else:
                half = radius * random.uniform(0.9, 1.8, 2)
                cv2.rectangle(
                    image,
                    (centre - half).astype(int).tolist(),
                    (centre + half).astype(int).tolist(),
                    inside,
                    -1,
                )
    for _ in range(random.choice([0, 0, 2, 8])):
        start, end = (size * random.uniform(-0.2, 1.2, (2, 2))).astype(int).tolist()
        cv2.line(
            image,
            start,
            end,
            tint(random, random.uniform(0, 255)).tolist(),
            int(random.integers(1, 4)),
            cv2.LINE_AA,
        )
    for _ in range(random.choice([0, 5, 40])):
        speck = (size * random.random(2)).astype(int).tolist()
        cv2.circle(
            image,
            speck,
            int(random.integers(3)),
            tint(random, random.uniform(0, 255)).tolist(),
            -1,
            cv2.LINE_AA,
        )
    shading = 1 + smooth_noise(random, shape, shape[0]) * random.uniform(0, 0.1)
    shading += smooth_noise(random, shape, log_uniform(random, 1.5, 12)) * random.exponential(0.015)
    image = cv2.convertScaleAbs(image * shading[..., None])
    return Ground("floor", lambda places, time: sample(image, places), np.zeros(shape, np.uint8))
