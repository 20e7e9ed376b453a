"""Masks as COCO codes them."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from uvos.outputs.objects import Region
from uvos.outputs.table import Objects


def coded(objects: Objects, labels: np.ndarray) -> Iterator[tuple[Region, float, dict[str, Any]]]:
    """Each object of a frame, its confidence and its RLE."""
    columns = labels.ravel("F")
    for region, confidence in objects:
        yield region, confidence, {"size": labels.shape, "counts": run_length_code(columns == region.id)}


def run_length_code(pixels: np.ndarray) -> str:
    """COCO's compressed RLE of a flat boolean mask.

    Runs alternate from background on. From the fourth, each is stored less the one two before it;
    then in signed groups of five bits, lowest first, with a sixth bit for "more follow".
    """
    edges = np.flatnonzero(np.diff(pixels, prepend=False))
    runs = np.diff(edges, prepend=0, append=len(pixels))
    runs[3:] = runs[3:] - runs[1:-2]
    code = bytearray()
    for value in runs.tolist():
        while not -16 <= value < 16:
            code.append(48 + 32 + value % 32)
            value >>= 5
        code.append(48 + value % 32)
    return code.decode()
