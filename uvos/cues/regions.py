"""Small operations on masks and pictures of labels."""

import cv2
import numpy as np


def grown(mask: np.ndarray, cells: int) -> np.ndarray:
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * cells + 1, 2 * cells + 1))
    return cv2.dilate(mask.view(np.uint8), disc).view(bool)


def components(mask: np.ndarray, connectivity: int = 8) -> np.ndarray:
    """Labels the connected parts of ``mask`` from 1."""
    return np.asarray(cv2.connectedComponents(mask.view(np.uint8), connectivity=connectivity)[1])


def distance_to(mask: np.ndarray) -> np.ndarray:
    return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 3)


def spread(labels: np.ndarray, reach: float) -> np.ndarray:
    """``labels`` with each free cell given to the nearest labelled one, if that is within ``reach``."""
    if not labels.any():
        return labels
    distance, nearest = cv2.distanceTransformWithLabels(
        (labels == 0).view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    return labels[labels > 0][nearest - 1] * (distance <= reach)
