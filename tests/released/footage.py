"""The input from which ``results/`` was made. It must never change, so it borrows from no other test."""

from pathlib import Path

import numpy as np
from PIL import Image

CLIPS = {"east": (8, 3), "west": (60, -3)}
"""Where each clip's square starts, and its pixels a frame."""
LENGTH = 6


def texture(height, width, darkest):
    """Blocks of 2 x 2 pixels, from whole numbers alone, which no library's upgrade can change."""
    row, column, channel = np.indices((height, width, 3), np.int64)
    block = (row // 2 * 1009 + column // 2) * 3 + channel + darkest
    return (darkest + block**3 % 8191 % 150).astype(np.uint8)


def write_footage(folder: Path):
    """``clips/<clip>/`` and ``truth/<clip>/``: a square that slides over still ground."""
    for name, (start, step) in CLIPS.items():
        for kind in ("clips", "truth"):
            (folder / kind / name).mkdir(parents=True)
        for index in range(LENGTH):
            frame, mask = texture(64, 96, 0), np.zeros((64, 96), np.uint8)
            place = slice(18, 46), slice(start + step * index, start + step * index + 28)
            frame[place], mask[place] = texture(28, 28, 100), 255
            Image.fromarray(frame).save(folder / "clips" / name / f"{index:05d}.bmp")
            Image.fromarray(mask).save(folder / "truth" / name / f"{index:05d}.png")
