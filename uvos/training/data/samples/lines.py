"""What the line network learns from: a crop of a triplet, with lines drawn into all three of its frames."""

import cv2
import numpy as np

from uvos.cues.dis import dense_inverse_search, halved_grey
from uvos.cues.fields import flow_shape, pull, resize_flow
from uvos.cues.regions import grown
from uvos.fusion.line_network import CELL, RIM, bearings, prepare
from uvos.io.frames import resize
from uvos.training.data import drawn_lines
from uvos.training.data.animator.compositing import warp
from uvos.training.data.animator.geometry import shifted
from uvos.training.data.animator.randomness import Random
from uvos.training.data.drawn_lines import LineBundle
from uvos.training.data.samples.triplets import Triplet, Window

SIDE = 224
_SMALLEST, _LARGEST = 0.002, 0.4
"""Shares of the frame. A smaller object has no rim to tie lines to, and a larger one hides them."""
_FAINTEST = 6
"""Grey levels between a line and its backdrop."""


def _body(truth: np.ndarray, random: Random) -> np.ndarray:
    """The object as SAM might have it, without its thin parts."""
    reach = int(random.choice([1, 1, 2, 3]))
    return grown(~grown(~truth, reach), reach)


def _window(centre: np.ndarray, shape: tuple[int, ...], random: Random) -> Window:
    corner = (centre[::-1] - SIDE * random.uniform(0.2, 0.8, 2)).clip(0, np.subtract(shape[:2], SIDE))
    top, left = (corner // CELL * CELL).astype(int).tolist()
    return slice(top, top + SIDE), slice(left, left + SIDE)


def _visible(carried: list[LineBundle], backdrop: np.ndarray, shift: np.ndarray) -> np.ndarray:
    grey = painted = cv2.cvtColor(backdrop, cv2.COLOR_RGB2GRAY)
    for each in carried:
        painted = each.paint(painted, 0, shift)
    return grown(cv2.absdiff(painted, grey) >= _FAINTEST, 3)


def _lay_out(
    rim: np.ndarray, shape: tuple[int, ...], random: Random
) -> tuple[list[LineBundle], list[LineBundle], list[LineBundle], Window]:
    """The lines that the object carries on its ``rim``, its wake, lines that stay, and where to look."""
    count = random.choice([0, 0, 0, 1, 1, 1, 2])
    carried = [drawn_lines.fan(random.choice(rim), random.exponential(1), random) for _ in range(count)]
    near = random.choice(rim) + random.normal(0, 50, 2)
    if carried and random.random() < 0.9:
        near = carried[0].lines[0].path[random.integers(1, 8)]
    elif random.random() < 0.6:  # Or any square far from the object would be sure to hold a line.
        near = random.uniform(0, shape[::-1])
    wake = []
    if random.random() < 0.2:
        waterline = random.choice(rim[rim[:, 1] >= np.quantile(rim[:, 1], 0.6)])
        wake, near = drawn_lines.ripples(waterline, random), near if carried else waterline
    window = _window(near, shape, random)
    # Wires that only seem to lead to the object, and wires that slide against the backdrop.
    others = [drawn_lines.fan(random.choice(rim), 0, random)] if random.random() < 0.25 else []
    if random.random() < 0.12:
        others.append(drawn_lines.fan(near + random.normal(0, 70, 2), int(random.choice([0, 2, 8])), random))
    if random.random() < 0.25:
        others.append(
            drawn_lines.wires(near + random.normal(0, 50, 2), int(random.choice([0, 1, 4])), random)
        )
    if random.random() < 0.15:
        others.append(drawn_lines.markings(near if not carried else random.choice(rim), random))
    return carried, wake, others, window


def sample(triplet: Triplet, random: Random) -> list[np.ndarray] | None:
    """The network's inputs, and the target: 1 on thin parts, 0 off them, and -1 where it does not count."""
    body = _body(triplet.truth, random)
    if not _SMALLEST < body.mean() < _LARGEST:
        return None
    rim = cv2.findNonZero((body & grown(~body, 8)).view(np.uint8)).reshape(-1, 2)
    carried, wake, others, window = _lay_out(rim, body.shape, random)
    corner = np.array([window[1].start, window[0].start])
    mask, quality = body[window], [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(70, 98))]

    def photograph(picture: np.ndarray, time: int, travel: np.ndarray) -> np.ndarray:
        hidden = warp(mask.view(np.uint8), shifted(travel), mask.shape).view(bool)
        for each in others:
            picture = each.paint(picture, time, -corner, hidden)
        for each in wake + carried:
            picture = each.paint(picture, time, travel - corner, hidden)
        return np.asarray(cv2.imdecode(cv2.imencode(".jpg", picture, quality)[1], cv2.IMREAD_UNCHANGED))

    image = photograph(triplet.image[window], 0, np.zeros(2))
    views = []
    for neighbour in triplet.neighbours:
        stabilised = photograph(neighbour.view(window), neighbour.time, neighbour.travel)
        flow = dense_inverse_search(halved_grey(image), resize(stabilised, flow_shape(stabilised.shape)))
        along = np.full((SIDE, SIDE, 2), neighbour.travel, np.float32)
        views += [stabilised, pull(stabilised, resize_flow(flow, stabilised.shape)), pull(stabilised, along)]

    drawn = np.any([np.zeros_like(mask), *(each.label(mask.shape, -corner) for each in carried)], 0)
    thin = drawn | triplet.truth[window]
    # Asked for lines that do not show or do not shift, the network would learn to guess.
    later = triplet.neighbours[-1]
    shifting = [each.shifting(later.time, later.travel) for each in carried]
    unseen = drawn & ~_visible(shifting, triplet.image[window], -corner)
    target = np.where(grown(mask, RIM) | unseen, -1, thin).astype(np.int8)
    cells = tuple(slice(part.start // CELL, part.stop // CELL) for part in window)
    if random.random() < 0.3:  # SAM often has the first stretch of a line.
        mask = mask | (thin & grown(mask, int(random.integers(3, 16))))
    inputs = prepare(image[..., random.permutation(3)], views, mask, bearings(body)[cells])
    return [*inputs, target]
