"""fusion's ``features`` stage: DINOv2 on key frames. The motion network still reads every frame's pixels."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import torch
from scipy import sparse

from uvos.cues.features import BLOCKS, Backbone, patch_grid
from uvos.cues.fields import pixel_grid
from uvos.cues.patches import FEATURE_STEP
from uvos.cues.regions import components, grown
from uvos.fusion.key_frames import Matcher, on_key_frames
from uvos.fusion.network import surprise
from uvos.fusion.stages import KeyFeatureSettings
from uvos.io.frames import read_frame
from uvos.nn.quantisation import quantised
from uvos.stage import Job

_CELLS = 4
"""To a patch, each way. Each cell follows its own flow, so a patch on an outline mixes both sides."""
_NOISE = 3
"""Grey levels of error, under which one key frame is as good as the other."""
_UNEXPLAINED, _MOST_UNEXPLAINED = 30, 0.003
"""Grey levels of error against both key frames, and the share of the cells that may have more."""
_NEW = 70
"""Grey levels that no cell may have: something is there that neither key frame shows."""
_CLEAR, _FEWEST_CLEAR = 2.5, 4
"""A change against the background's normal variation, and how many of the scan's pixels must reach it."""
_LARGEST_SPECK = 1.5
"""Patches."""
_APART = 8
"""Of the scan's pixels. A speck that is nearer a larger change is a part of it."""


def _has_speck(change: np.ndarray, patches: int) -> bool:
    """Whether the scan clearly shows something of about a patch or less, which flow is apt to lose."""
    lightness, colour, variation, _, support = torch.from_numpy(change).float()
    unusual = (surprise(lightness, colour, variation) * (support > 0)).numpy()
    changed = unusual > 1
    blobs = components(changed)
    large = np.bincount(blobs.ravel()) > _LARGEST_SPECK * blobs.size / patches
    clear = np.bincount(blobs[unusual > _CLEAR], minlength=len(large))
    clear[blobs[grown(changed & large[blobs], _APART)]] = 0
    return bool(clear.max() >= _FEWEST_CLEAR)


def carry(job: Job, match: Matcher, frame: int, keys: Mapping[int, np.ndarray]) -> np.ndarray | None:
    """Each patch as the mean of those that its cells flow to, weighted by how well they match."""
    count, (rows, columns, channels) = len(keys), next(iter(keys.values())).shape
    if _has_speck(job.inputs["scan"].get("change", frame), rows * columns):
        return None
    flows, errors = map(np.stack, zip(*(match(frame, key) for key in keys), strict=True))
    least = errors.min(0)
    if least.max() > _NEW or (least > _UNEXPLAINED).mean() > _MOST_UNEXPLAINED:
        return None
    weights = (
        1 / (errors + _NOISE) ** 2 / np.abs(np.subtract(list(keys), frame, dtype=np.float32))[:, None, None]
    )

    def patch_at(points: np.ndarray) -> np.ndarray:
        x, y = np.moveaxis((points + 0.5) // _CELLS, -1, 0).astype(int)
        return np.ravel_multi_index((y, x), (rows, columns), "clip")

    cells = pixel_grid(least.shape)
    sources = patch_at(cells + flows) + rows * columns * np.arange(count)[:, None, None]
    targets = np.broadcast_to(patch_at(cells), sources.shape)
    mixing = sparse.csr_array(
        ((weights / weights.sum(0)).ravel(), (targets.ravel(), sources.ravel())),
        (rows * columns, count * rows * columns),
    )
    features = np.stack(list(keys.values()), dtype=np.float32).reshape(-1, channels)
    mixed = (mixing @ features).reshape(rows, columns, len(BLOCKS), -1)
    mixed /= np.sqrt(np.vecdot(mixed, mixed) / mixed.shape[-1])[..., None]
    return quantised(mixed, FEATURE_STEP).reshape(rows, columns, channels)


def run(job: Job, settings: KeyFeatureSettings) -> None:
    backbone = Backbone(settings)
    rows, columns = patch_grid(read_frame(job, job.frames.start).shape, settings.patches)
    match = Matcher(job, (_CELLS * rows, _CELLS * columns))
    for frame, features in on_key_frames(
        job,
        settings.key_interval,
        job.around(settings.key_interval - 1),
        lambda frames: backbone([read_frame(job, frame) for frame in frames]),
        partial(carry, job, match),
    ):
        job.out.put("features", frame, features)
