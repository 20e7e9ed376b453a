"""Fitting a soft mask to the picture's own edges."""

from functools import reduce

import cv2
import numpy as np

from uvos.cues.instances import sigmoid
from uvos.errors import UserError

ITERATIONS = 5
"""Of mean-field inference."""
LEAST_PROBABILITY = 1e-5
"""Keeps the unary terms finite."""
MARGIN = 64
"""Pixels around the mask that are refined too: about the reach of the bilateral kernel."""
LATTICES = 4
"""Shifted copies, which smooth over the borders of each other's cells."""
BILATERAL_WEIGHT, SMOOTHNESS_WEIGHT = 5, 3
"""In logits: the most that pixels of like colour, and next neighbours, can change a pixel's belief."""
CELL_SIDES = (12, 12, 12, 150, 150)
"""Along red, green, blue, y and x."""


def _cells(image: np.ndarray, lattice: int) -> np.ndarray:
    """(H, W): each pixel's cell in one of ``LATTICES`` lattices, which are shifted against each other."""
    axes = [*image.transpose(2, 0, 1), *np.indices(image.shape[:2], sparse=True)]
    cells = np.zeros((1, 1), np.int32)
    for axis, (values, side) in enumerate(zip(axes, CELL_SIDES, strict=True)):
        shift = side * (lattice * (2 * axis + 1) % LATTICES) // LATTICES
        index = (values.astype(np.int32) + shift) // side
        cells = cells * (index.max() + 1) + index
    return cells.astype(np.intp)


def binned_crf(image: np.ndarray, probability: np.ndarray) -> np.ndarray:
    """The mean field of ``dense_crf``, with no compiled code and at a fraction of the cost.

    The bilateral kernel is replaced by the number of lattices in which two pixels share a cell.
    """
    lattices = [_cells(image, lattice) for lattice in range(LATTICES)]

    def sum_over_alike(values: np.ndarray) -> np.ndarray:
        sums = (np.bincount(cells.ravel(), values.ravel()).astype(np.float32)[cells] for cells in lattices)
        return reduce(np.add, sums)

    belief = probability.clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
    unary, alike = np.log(belief / (1 - belief)), sum_over_alike(np.ones_like(belief))
    for _ in range(ITERATIONS):
        spin = 2 * belief - 1  # From -1, background, to 1
        belief = sigmoid(
            unary
            + BILATERAL_WEIGHT * sum_over_alike(spin) / alike
            + SMOOTHNESS_WEIGHT * cv2.GaussianBlur(spin, (0, 0), 1)
        )
    return belief


def dense_crf(image: np.ndarray, probability: np.ndarray) -> np.ndarray:
    """Krähenbühl and Koltun's fully connected CRF, with the settings of Li et al.'s code."""
    try:
        from pydensecrf.densecrf import DenseCRF2D
    except ImportError as error:
        raise UserError("bnn.masks.refinement is crf, which needs pydensecrf2: run `make solvers`") from error

    height, width = probability.shape
    field = DenseCRF2D(width, height, 2)
    field.setUnaryEnergy(
        -np.log(np.stack([1 - probability, probability]).reshape(2, -1).clip(LEAST_PROBABILITY))
    )
    field.addPairwiseGaussian(sxy=1, compat=3)
    field.addPairwiseBilateral(sxy=67, srgb=3, rgbim=np.ascontiguousarray(image), compat=4)
    return np.array(field.inference(ITERATIONS))[1].reshape(height, width)


def refine(image: np.ndarray, probability: np.ndarray, method: str) -> np.ndarray:
    """(H, W, 3) RGB and (H, W) float32 to (H, W). Only the mask's surroundings are worked on."""
    left, top, width, height = cv2.boundingRect((probability > 0.5).view(np.uint8))
    if method == "none" or not width:
        return probability
    box = np.s_[max(0, top - MARGIN) : top + height + MARGIN, max(0, left - MARGIN) : left + width + MARGIN]
    refined = probability.copy()
    refined[box] = {"binned": binned_crf, "crf": dense_crf}[method](image[box], probability[box])
    return refined
