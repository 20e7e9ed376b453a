"""Splitting a frame's moving cells into objects."""

import numpy as np

from uvos.fusion.evidence import CONTACT, components, spread

_FEWEST_CELLS = 3
_CERTAIN = 0.98
"""The probability of motion at which even fewer cells are a piece."""
_MOST_PIECES = 256


def _basins(blob: np.ndarray, contact: np.ndarray) -> np.ndarray:
    """Labels the parts of a connected blob that walls of contact enclose. Scraps go to their neighbours."""
    cores = components(blob & (contact < CONTACT), connectivity=4)
    areas = np.bincount(cores.ravel())
    solid = areas >= max(8, 0.1 * areas[1:].max(initial=0))
    if solid[1:].sum() < 2:
        return blob.astype(int)
    return spread(cores * solid[cores], np.inf) * blob


def find_pieces(moving: np.ndarray, contact: np.ndarray) -> list[np.ndarray]:
    """Masks from two (H, W) maps of probabilities, largest first."""
    blobs = components(moving > 0.5)
    areas = np.bincount(blobs.ravel())[1:]
    pieces, certain = [], set(blobs[moving > _CERTAIN].tolist())
    for index in np.argsort(-areas)[:_MOST_PIECES]:
        if areas[index] >= _FEWEST_CELLS or index + 1 in certain:
            basins = _basins(blobs == index + 1, contact)
            pieces += [basins == basin for basin in np.unique(basins[basins > 0])]
    return sorted(pieces, key=lambda piece: -piece.sum())
