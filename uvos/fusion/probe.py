"""The motion network on a single frame, to tell an object from wind, water, rain or a clock."""

import math
from collections.abc import Iterator
from functools import cache
from itertools import product
from pathlib import Path

import cv2
import numpy as np

from uvos import weights
from uvos.activity.stretches import PROBE_REACH
from uvos.activity.watching import Doubt
from uvos.cues import dis
from uvos.cues.background import Background, scan_shape
from uvos.cues.features import Backbone
from uvos.cues.settings import FeatureSettings
from uvos.fusion.close_ups import close_up_logit
from uvos.fusion.network import MotionNetwork, prepare
from uvos.fusion.specks import find_specks, sets_off
from uvos.io.frames import resize, resize_labels
from uvos.nn import devices
from uvos.tracking.calibration import CONCEIVABLE

_LEAST_LOGIT = math.log(CONCEIVABLE / (1 - CONCEIVABLE))
"""Of moving. No ``sensitivity`` keeps anything less probable, so the probe need not know that setting."""
_VICINITY = 7
"""Pixels of a thumbnail around those that changed. A plain object changes only at its edges."""
_REACHES = ((1, 3), (3, PROBE_REACH))
"""Frames to the near and the far end of the flows: for what is fast, and for what creeps."""


class MotionProbe:
    def __init__(self, features: FeatureSettings, network: Path) -> None:
        self._backbone, self._network = Backbone(features), weights.load(MotionNetwork(), network)

    def __call__(self, doubt: Doubt) -> bool:
        return any(logit > _LEAST_LOGIT for logit in self.logits(doubt))

    def logits(self, doubt: Doubt) -> Iterator[float]:
        """Of moving: one for each speck that travels, then the greatest near the change at each reach."""
        picture, grey = doubt.pictures[0], dis.halved_grey(doubt.pictures[0])
        flow = cache(lambda offset: dis.dense_inverse_search(grey, dis.halved_grey(doubt.pictures[offset])))
        seen, shape = [*doubt.history, picture], scan_shape(picture.shape)
        background = Background(lambda index: resize(seen[index], shape), len(seen) - 1, range(len(seen)))
        change = background.change(resize(picture, shape))
        near = cv2.dilate(doubt.changed, np.ones((_VICINITY, _VICINITY), np.uint8))

        @cache
        def specks(offset: int) -> np.ndarray:
            return find_specks(background.change(resize(doubt.pictures[offset], shape))).centres

        near_in_scan = resize_labels(near, shape)
        for centre in find_specks(change).centres:
            if near_in_scan[*centre[::-1].astype(int)] and any(
                sets_off(centre, {offset: specks(sign * offset) for offset in reach})
                for sign, reach in product((1, -1), _REACHES)
            ):
                sides = [[doubt.pictures[sign * offset] for offset in _REACHES[0]] for sign in (-1, 1)]
                yield close_up_logit(self._network, centre, change, picture, sides)
        with devices.inference():
            [features] = self._backbone([picture])
        for reach in _REACHES:
            before, after = ([flow(sign * offset) for offset in reach] for sign in (-1, 1))
            with devices.inference():
                outputs = self._network([prepare(picture, features, change, before, after)])
            [moving] = devices.array(outputs.moving)
            yield float(moving.max(initial=-np.inf, where=resize_labels(near, moving.shape) > 0))
