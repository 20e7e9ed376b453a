"""The background of a view, from frames before and after, and how a frame differs from it."""

from collections.abc import Callable, Iterable, Iterator

import cv2
import numpy as np

from uvos.cues.registration import Registration, exposed_like, warp

Pictures = Callable[[int], np.ndarray]
"""Gives a frame as RGB, of ``scan_shape``."""

PLANES = ("lightness", "colour", "variation", "background", "support")
"""A change map's, all uint8: the frame's lightness less the background's, about 128; how far their colours
differ besides; how much the background normally varies; its lightness; and how many samples showed it, with
255 for all. Differences are stored as roots, so that faint ones keep their detail. No support, no values."""

_PIXELS = 180 * 320
_SAMPLES = 16
_CROWDING = 1.5
"""The power by which samples crowd towards the anchor, where a moving camera still shows the same view."""
_FEWEST_SAMPLES = 3
_MISSES = 2
"""Samples in a row that show another view, after which none farther out is tried."""
_LEAST_COVER = 0.85
"""The share of a frame that a background must cover to serve it."""
_UNSEEN = 1000
"""Sorts after every grey level."""
_ROOT = np.rint(np.sqrt(np.arange(256) * 255)).astype(np.uint8)
_SIGNED_ROOT = np.concatenate([128 - _ROOT[:0:-1] // 2, 128 + _ROOT // 2])
"""For differences from -255 to 255."""


def scan_shape(shape: tuple[int, ...]) -> tuple[int, int]:
    scale = min(1, (_PIXELS / (shape[0] * shape[1])) ** 0.5)
    return max(1, round(shape[0] * scale)), max(1, round(shape[1] * scale))


def _sample_frames(anchor: int, span: range) -> Iterator[list[int]]:
    """Those before ``anchor`` and those after, nearest first. The longer side gets more."""
    for end in (span[0], span[-1]):
        count = round(_SAMPLES * abs(end - anchor) / max(1, len(span) - 1))
        offsets = np.rint((end - anchor) * np.linspace(0, 1, count + 1) ** _CROWDING).astype(int)
        yield [anchor + offset for offset in dict.fromkeys(offsets.tolist()) if offset]


def sort_samples(stack: np.ndarray) -> None:
    """In place along the first axis, by an odd-even network: NumPy's sort is slow on many short rows."""
    for turn in range(len(stack)):
        lower, upper = stack[turn % 2 : -1 : 2], stack[turn % 2 + 1 :: 2]
        lower[:], upper[:] = np.minimum(lower, upper), np.maximum(lower, upper)


def _quantile(samples: list[np.ndarray], seen: np.ndarray, share: float) -> np.ndarray:
    """Of each pixel's (H, W, C) samples, over those that ``seen`` (N, H, W) marks."""
    stack = np.stack(samples).astype(np.int16)
    stack[~seen] = _UNSEEN
    sort_samples(stack)
    rank = np.rint((seen.sum(0) - 1) * share).astype(np.intp)
    return np.take_along_axis(stack, rank[None, ..., None], 0)[0].astype(np.uint8)


def _distance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The largest difference in any channel."""
    return np.maximum.reduce(cv2.split(cv2.absdiff(first, second)))


def change_map(
    picture: np.ndarray, background: np.ndarray, variation: np.ndarray, support: np.ndarray
) -> np.ndarray:
    """(5, H, W): the ``PLANES``."""
    own, usual = (cv2.cvtColor(each, cv2.COLOR_RGB2YCrCb) for each in (picture, background))
    lightness = _SIGNED_ROOT[own[..., 0].astype(np.int16) - usual[..., 0] + 255]
    colour = _ROOT[_distance(own[..., 1:], usual[..., 1:])]
    return np.stack([lightness, colour, _ROOT[variation], usual[..., 0], support]) * (support > 0)


class Background:
    """The median of the frames in ``span``, as the camera sees the scene in frame ``anchor``."""

    def __init__(self, pictures: Pictures, anchor: int, span: range) -> None:
        reference = pictures(anchor)
        self._register, self._homography = Registration(reference), np.eye(3)
        views = [warp(reference, np.eye(3))]
        for side in _sample_frames(anchor, span):
            views += self._views(map(pictures, side))
        samples = [exposed_like(view, reference, inside) for view, inside in views]
        seen = np.stack([inside for _, inside in views])
        self.picture = _quantile(samples, seen, 0.5)
        variation = _quantile([_distance(each, self.picture)[..., None] for each in samples], seen, 0.7)
        count = seen.sum(0)
        support = np.where(count >= _FEWEST_SAMPLES, (255 * count / _SAMPLES).clip(max=255), 0)
        self._statistics = np.dstack([cv2.blur(variation, (3, 3)), support.astype(np.uint8)])

    def _views(self, pictures: Iterable[np.ndarray]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        guess, misses = np.eye(3), 0
        for picture in pictures:
            if (homography := self._register(picture, guess)) is not None:
                guess, misses = homography, 0
                yield warp(picture, homography)
            elif (misses := misses + 1) == _MISSES:
                return

    def follow(self, picture: np.ndarray) -> bool:
        """Move with the camera to a later frame, unless that shows too little of this background."""
        if (homography := self._register(picture, self._homography)) is None:
            return False
        self._homography = homography
        _, covered = warp(self._statistics, np.linalg.inv(homography))
        return bool(covered.mean() > _LEAST_COVER)

    def change(self, picture: np.ndarray) -> np.ndarray:
        """The change map of the frame that was last followed, or else for the anchor."""
        inverse = np.linalg.inv(self._homography)
        expected, inside = warp(self.picture, inverse)
        variation, support = cv2.split(warp(self._statistics, inverse)[0])
        return change_map(picture, exposed_like(expected, picture, inside), variation, support * inside)


def changes(pictures: Pictures, frames: Iterable[int], span: range) -> Iterator[np.ndarray]:
    """Each frame's change map. The first is the anchor, until a cut or a moving camera needs another."""
    background = None
    for frame in frames:
        picture = pictures(frame)
        if not (background and background.follow(picture)):
            background = Background(pictures, frame, span)
        yield background.change(picture)
