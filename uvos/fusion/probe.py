"""The motion network on a single frame, to tell an object from wind, water, rain or a clock."""

from pathlib import Path

import cv2
import numpy as np

from uvos import weights
from uvos.activity.watching import Doubt
from uvos.cues import dis
from uvos.cues.background import changes, scan_shape
from uvos.cues.features import Backbone
from uvos.cues.settings import FeatureSettings
from uvos.fusion.network import MotionNetwork, prepare
from uvos.io.frames import resize, resize_labels
from uvos.nn import devices

_LEAST_LOGIT = -2
"""Of moving. A detection takes 0, and a false alarm here costs only time."""
_REACH = 7
"""Pixels of a thumbnail around those that changed. A plain object changes only at its edges."""
_FAST = 0.5
"""Cells of flow a frame where the view changed. Anything slower is measured over more frames."""


class MotionProbe:
    def __init__(self, features: FeatureSettings, network: Path) -> None:
        self._backbone, self._network = Backbone(features), weights.load(MotionNetwork(), network)

    def __call__(self, doubt: Doubt) -> bool:
        return self.logit(doubt) > _LEAST_LOGIT

    def logit(self, doubt: Doubt) -> float:
        """The greatest near the change."""
        picture, grey = doubt.pictures[0], dis.halved_grey(doubt.pictures[0])

        def flow(offset: int) -> np.ndarray:
            return dis.dense_inverse_search(grey, dis.halved_grey(doubt.pictures[offset]))

        middle = flow(-3), flow(3)
        speeds = np.linalg.norm(middle[1][resize_labels(doubt.changed, grey.shape) > 0], axis=-1) / 3
        if speeds.size and np.quantile(speeds, 0.9) > _FAST:
            before, after = [flow(-1), middle[0]], [flow(1), middle[1]]
        else:
            before, after = [middle[0], flow(-8)], [middle[1], flow(8)]
        seen, shape = [*doubt.history, picture], scan_shape(picture.shape)
        [change] = changes(lambda index: resize(seen[index], shape), [len(seen) - 1], range(len(seen)))
        with devices.inference():
            [features] = self._backbone([picture])
            [moving] = devices.array(
                self._network([prepare(picture, features, change, before, after)]).moving
            )
        near = cv2.dilate(doubt.changed, np.ones((_REACH, _REACH), np.uint8))
        return float(moving.max(initial=-np.inf, where=resize_labels(near, moving.shape) > 0))
