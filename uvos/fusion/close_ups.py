"""The motion network on a speck's surroundings, enlarged until it can see what moves there."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

import cv2
import numpy as np

from uvos.cues.dis import dense_inverse_search
from uvos.cues.features import PATCH, Backbone
from uvos.cues.fields import chain, filled_up, shot_neighbours
from uvos.cues.settings import FeatureSettings
from uvos.fusion.network import MotionNetwork, prepare
from uvos.fusion.specks import RADIUS, SpeckPaths
from uvos.io.frames import read_frame, resize
from uvos.nn import devices
from uvos.stage import Job

_PATCHES = 8
"""Along each side of a close-up."""
_SIDE = 21
"""A close-up's side, in the scan's pixels. The network sees it enlarged three times."""
_FLOW_FRAMES = 3
"""Each way, as the network was trained."""
_INTERVAL = 8
"""Frames between two looks at one speck."""
_SURE = 5
"""The logit from which the network, on the whole frame, needs no closer look."""
_OUTLINE, _CORE = 0.55, 0.75
"""Shares of a speck's strength: where its logits pass 0, and where they reach the close-up's."""


def close_up_logit(
    network: MotionNetwork,
    centre: np.ndarray,
    change: np.ndarray,
    picture: np.ndarray,
    sides: Sequence[Sequence[np.ndarray]],
) -> float:
    """The logit that the speck at ``centre`` moves. ``sides``: pictures before and after, nearest first."""

    def enlarged(values: np.ndarray, pixels_to_a_patch: int = 8) -> np.ndarray:
        scale = values.shape[1] / change.shape[2]
        crop = cv2.getRectSubPix(values, (round(_SIDE * scale),) * 2, (centre + 0.5) * scale - 0.5)
        return cv2.resize(crop, (pixels_to_a_patch * _PATCHES,) * 2, interpolation=cv2.INTER_CUBIC)

    def flows(side: Sequence[np.ndarray]) -> list[np.ndarray]:
        greys = (cv2.cvtColor(enlarged(each), cv2.COLOR_RGB2GRAY) for each in (picture, *side))
        return chain(dense_inverse_search(*pair) for pair in pairwise(greys))

    image, backbone = enlarged(picture, PATCH), Backbone(FeatureSettings(patches=_PATCHES**2))
    before, after = map(flows, sides)
    before, after = filled_up(before, after, _FLOW_FRAMES)
    with devices.inference():
        inputs = prepare(image, backbone([image])[0], np.stack(list(map(enlarged, change))), before, after)
        [moving] = devices.array(network([inputs]).moving)
    margin = len(moving) * (_SIDE - RADIUS) // (2 * _SIDE)
    return float(moving[margin:-margin, margin:-margin].max())


class SpeckFinder:
    """Adds the specks that move to the logits of a job's frames."""

    def __init__(self, job: Job, network: MotionNetwork) -> None:
        self._job, self._network, self._paths = job, network, SpeckPaths(job)
        self._logit = lru_cache(256)(self._look)
        self._picture = lru_cache(4 * _INTERVAL)(lambda frame: read_frame(job, frame))

    def _look(self, frame: int, speck: int) -> float:
        sides = [shot_neighbours(self._job, frame, step, _FLOW_FRAMES) for step in (-1, 1)]
        return close_up_logit(
            self._network,
            self._paths.specks(frame).centres[speck],
            self._job.inputs["scan"].get("change", frame),
            self._picture(frame),
            [list(map(self._picture, side)) for side in sides],
        )

    def __call__(self, frame: int, moving: np.ndarray) -> np.ndarray:
        centres, strength = self._paths.specks(frame)
        scale = np.divide(moving.shape, strength.shape)
        strength, moving = resize(strength, moving.shape), moving.copy()
        for speck, centre in enumerate(centres[:, ::-1] + 0.5):
            corners = np.rint(np.add.outer([-RADIUS, RADIUS], centre) * scale).clip(0).astype(int)
            window = tuple(map(slice, *corners, strict=True))
            unsure = moving[window].size and moving[window].max() < _SURE
            if unsure and (path := self._paths.path(frame, speck)):
                looks = [each for each in path if each % _INTERVAL == 0] or [min(path)]
                logit = np.mean([self._logit(each, path[each]) for each in looks])
                if logit > 0:
                    shape = (strength[window] / strength[window].max() - _OUTLINE) / (_CORE - _OUTLINE)
                    np.maximum(moving[window], logit * shape.clip(-1, 1), out=moving[window])
        return moving
