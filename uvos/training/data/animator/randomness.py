"""Random numbers and textures."""

import cv2
import numpy as np

type Random = np.random.Generator
type Shape = tuple[int, int]


def log_uniform(random: Random, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def smooth_noise(random: Random, shape: tuple[int, ...], grain: float, channels: int = 1) -> np.ndarray:
    """(H, W), or (H, W, channels), of about unit variance, with features ``grain`` pixels across."""
    coarse = random.standard_normal(
        (int(shape[0] / grain) + 2, int(shape[1] / grain) + 2, channels), np.float32
    )
    return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)


def tint(random: Random, level: float, saturation: float = 0.1) -> np.ndarray:
    """An RGB colour of about that grey level."""
    return (level * (1 + random.normal(0, saturation, 3))).clip(0, 255).astype(np.float32)
