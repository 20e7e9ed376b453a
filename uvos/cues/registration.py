"""Laying one picture of a scene over another, though the camera has moved or the exposure has changed."""

import cv2
import numpy as np

_CORNERS = 160
_CORNER_SPACING = 12
"""Pixels. It keeps a logo or one busy object from supplying most corners."""
_STRONG, _FAINT = 5e-3, 2e-4
"""Of a corner, against the best. Faint ones may be noise, but a soft scene may have no others."""
_FEWEST_INLIERS = 20
_INLIER_ERROR = 0.7
"""Pixels."""
_LEAST_SPREAD = 0.15
"""The share of the frame that inliers must span. Fewer would be one object, moving over a bare floor."""
_STAYS_WITHIN = 0.2
"""Pixels by which tracking errs on a corner that has not moved."""
_LEAST_GAIN = 0.1
"""The share of the error that a camera motion must explain. One that follows waves explains less."""
_ERROR_CAP = 12
"""Grey levels, beyond which a pixel is an object's and its error says no more about the camera."""
_SAME_VIEW = 10
"""Grey levels: the median difference between two blurred pictures of one view, whatever ripples in it."""
_LEAST_OVERLAP = 0.3
"""Of the frame."""
_MOST_GAIN = 3
"""Between two exposures of one view. Dimmed further, any picture would match a dark one."""
_BAR_LEVEL, _LEAST_LIT = 1, 0.2
"""Grey levels, and the share of the frame above them. With less, it is a dark scene, not a barred one."""
_BLACK_LEVEL = 8
"""Grey levels added to both sides of a ratio, so that noise in the dark does not decide it."""


def warp(values: np.ndarray, homography: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """``values`` where ``homography`` takes each pixel, and a mask of the pixels that land inside."""
    inside = np.ones(values.shape[:2], np.uint8)
    if np.array_equal(homography, np.eye(3)):
        return values, inside.view(bool)
    size, inverse = inside.shape[::-1], cv2.WARP_INVERSE_MAP
    return (
        cv2.warpPerspective(values, homography, size, None, inverse | cv2.INTER_LINEAR, cv2.BORDER_REPLICATE),
        cv2.warpPerspective(inside, homography, size, None, inverse | cv2.INTER_NEAREST).view(bool),
    )


def _telling(picture: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Where either shows anything. Black bars would agree whatever the view, and can be most of a frame."""
    lit = np.atleast_3d(np.maximum(picture, reference)).max(2) > _BAR_LEVEL
    return lit if lit.mean() > _LEAST_LIT else np.ones_like(lit)


def _gains(picture: np.ndarray, reference: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """For each channel, the factor that brings most of ``picture`` to ``reference``."""
    picture, reference = picture[::6, ::6], reference[::6, ::6]
    used = inside[::6, ::6] & _telling(picture, reference)
    own, wanted = (each[used] + np.float32(_BLACK_LEVEL) for each in (picture, reference))
    return np.median(wanted / own, 0) if used.any() else np.ones(picture.shape[2:])


def exposed_like(picture: np.ndarray, reference: np.ndarray, inside: np.ndarray) -> np.ndarray:
    table = (
        np.multiply.outer(np.arange(256) + _BLACK_LEVEL, _gains(picture, reference, inside)) - _BLACK_LEVEL
    )
    return cv2.LUT(picture, np.rint(table).clip(0, 255).astype(np.uint8)[:, None])


def _corners(grey: np.ndarray, quality: float) -> np.ndarray:
    found = cv2.goodFeaturesToTrack(grey, _CORNERS, quality, _CORNER_SPACING)
    return np.empty((0, 2), np.float32) if found is None else found.reshape(-1, 2)


class Registration:
    """Finds homographies from the pixels of a reference picture to those of others."""

    def __init__(self, reference: np.ndarray) -> None:
        self._grey = cv2.cvtColor(reference, cv2.COLOR_RGB2GRAY)
        self._corners = _corners(self._grey, _STRONG)
        if len(self._corners) < 2 * _FEWEST_INLIERS:
            self._corners = _corners(self._grey, _FAINT)

    def __call__(self, picture: np.ndarray, guess: np.ndarray) -> np.ndarray | None:
        """None if ``picture`` shows another view. In doubt, the camera has not moved."""
        grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
        unmoved, everywhere = self._overlaid(grey, np.eye(3))
        if not 1 / _MOST_GAIN < _gains(grey, self._grey, everywhere) < _MOST_GAIN:
            return None
        if (fitted := self._fit(grey, guess)) is not None:
            moved, inside = self._overlaid(grey, fitted)
            if self._error(moved, inside) < (1 - _LEAST_GAIN) * self._error(unmoved, everywhere):
                return fitted
        first, second = (cv2.blur(each, (5, 5))[::4, ::4] for each in (unmoved, self._grey))
        difference = np.median(cv2.absdiff(first, second)[_telling(first, second)])
        return np.eye(3) if difference < _SAME_VIEW else None

    def _overlaid(self, grey: np.ndarray, homography: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        warped, inside = warp(grey, homography)
        return exposed_like(warped, self._grey, inside), inside

    def _error(self, overlaid: np.ndarray, inside: np.ndarray) -> float:
        if inside.mean() < _LEAST_OVERLAP:
            return np.inf
        return cv2.mean(np.minimum(cv2.absdiff(overlaid, self._grey), _ERROR_CAP), inside.view(np.uint8))[0]

    def _fit(self, grey: np.ndarray, guess: np.ndarray) -> np.ndarray | None:
        """The camera's motion, if corners all over the frame agree on one."""
        if len(self._corners) < _FEWEST_INLIERS:
            return None
        overlaid, _ = self._overlaid(grey, guess)
        tracked, found, _ = cv2.calcOpticalFlowPyrLK(
            self._grey, overlaid, self._corners, None, winSize=(13, 13), maxLevel=3
        )
        starts, ends = (points[found.ravel() > 0] for points in (self._corners, tracked))
        if len(starts) < _FEWEST_INLIERS:
            return None
        ends = cv2.perspectiveTransform(ends[None], guess)[0]
        homography, agree = cv2.findHomography(starts, ends, cv2.RANSAC, _INLIER_ERROR, maxIters=200)
        if homography is None or len(inliers := starts[agree.ravel() > 0]) < _FEWEST_INLIERS:
            return None
        stay = np.count_nonzero(np.linalg.norm(ends - starts, axis=1) < _STAYS_WITHIN)
        spread = cv2.contourArea(cv2.convexHull(inliers)) / grey.size
        return homography if spread > _LEAST_SPREAD and stay < len(inliers) / 2 else None
