"""fusion's ``features`` stage: DINOv2 on key frames, and between them wherever flow fails.

The motion network still reads every frame's pixels.
"""

from collections.abc import Mapping
from functools import partial
from math import ceil

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from uvos.cues.batched.grids import cell_grid
from uvos.cues.features import BLOCKS, Backbone, Encoded, patch_grid
from uvos.cues.patches import FEATURE_STEP
from uvos.cues.regions import components, grown
from uvos.fusion.key_frames import Match, Matcher, on_key_frames
from uvos.fusion.network import surprise
from uvos.fusion.stages import KeyFeatureSettings
from uvos.io.frames import read_frame, resize
from uvos.nn import devices
from uvos.stage import Job

_CELLS = 4
"""To a patch, each way. Each cell follows its own flow, so a patch on an outline mixes both sides."""
_NOISE = 3
"""Grey levels of error, under which one key frame is as good as the other."""
_UNEXPLAINED = 20
"""Grey levels of error against both key frames, at which a patch and those around it are computed anew."""
_MOST_UNEXPLAINED = 0.4
"""The share of the patches beyond which the frame becomes a key frame."""
_PATCHES_AT_ONCE = 16
"""Their count is rounded up to a multiple, since a kernel is built for each new shape."""
_CLEAR, _FEWEST_CLEAR = 2.5, 4
"""A change against the background's normal variation, and how many of the scan's pixels must reach it."""
_LARGEST_SPECK = 1.5
"""Patches."""
_APART = 8
"""Of the scan's pixels. A speck that is nearer a larger change is a part of it."""


def _specks(change: np.ndarray, grid: tuple[int, ...]) -> np.ndarray:
    """The patches where the scan clearly shows something of about their size or less, which flow may lose."""
    lightness, colour, variation, _, support = change.astype(np.float32)
    unusual = surprise(lightness, colour, variation) * (support > 0)
    changed = unusual > 1
    blobs = components(changed)
    large = np.bincount(blobs.ravel()) > _LARGEST_SPECK * blobs.size / np.prod(grid)
    clear = np.bincount(blobs[unusual > _CLEAR], minlength=len(large))
    clear[blobs[grown(changed & large[blobs], _APART)]] = 0
    return resize((clear >= _FEWEST_CLEAR).astype(np.float32)[blobs], grid) > 0


def _unexplained(errors: Tensor, specks: np.ndarray) -> Tensor:
    """The indices of the patches to compute anew."""
    worst = F.max_pool2d(errors.amin(0), _CELLS).masked_fill(devices.tensor(specks), torch.inf)
    nearby = F.max_pool2d(worst, 3, 1, 1).flatten()
    count = _PATCHES_AT_ONCE * ceil(devices.array((nearby > _UNEXPLAINED).sum()) / _PATCHES_AT_ONCE)
    return nearby.argsort(descending=True, stable=True)[:count]


def _mixed(features: Mapping[int, Tensor], frame: int, match: Match) -> Tensor:
    """(h * w, 768): each patch as the mean of those that its cells flow to, by how well they match."""
    rows, columns, _ = next(iter(features.values())).shape
    cells = cell_grid(match.flows.shape[-2:], match.flows.device)
    sources, weights = [], []
    for index, (key, flow, error) in enumerate(zip(features, *match, strict=True)):
        x, y = ((cells + flow + 0.5) / _CELLS).long()
        sources.append((index * rows + y.clamp(0, rows - 1)) * columns + x.clamp(0, columns - 1))
        weights.append(1 / (error[0] + _NOISE).square() / abs(key - frame))

    def by_patch(values: Tensor) -> Tensor:
        return F.pixel_unshuffle(values, _CELLS).flatten(1).T

    shares = F.normalize(torch.stack(weights), 1, 0)
    table = torch.cat(list(features.values())).flatten(0, 1)
    mixed = F.embedding_bag(
        by_patch(torch.stack(sources)), table, mode="sum", per_sample_weights=by_patch(shares)
    )
    blocks = mixed.unflatten(1, (len(BLOCKS), -1))
    return F.rms_norm(blocks, blocks.shape[-1:]).flatten(1)


def _carry(
    job: Job, backbone: Backbone, matcher: Matcher, frame: int, keys: Mapping[int, Encoded]
) -> Encoded | None:
    match, nearest = matcher(frame, keys), keys[min(keys, key=lambda key: abs(key - frame))]
    grid = nearest.features.shape[:2]
    patches = _unexplained(match.errors, _specks(job.inputs["scan"].get("change", frame), grid))
    if len(patches) > _MOST_UNEXPLAINED * grid[0] * grid[1]:
        return None
    features = _mixed({key: each.features for key, each in keys.items()}, frame, match)
    if len(patches):
        features[patches] = backbone.refresh(read_frame(job, frame), patches, nearest)
    return nearest._replace(features=features.unflatten(0, grid))


def run(job: Job, settings: KeyFeatureSettings) -> None:
    backbone = Backbone(settings)
    rows, columns = patch_grid(read_frame(job, job.frames.start).shape, settings.patches)
    for frame, encoded in on_key_frames(
        job,
        settings.key_interval,
        job.around(settings.key_interval - 1),
        lambda frames: backbone.encode([read_frame(job, frame) for frame in frames]),
        partial(_carry, job, backbone, Matcher(job, (_CELLS * rows, _CELLS * columns))),
    ):
        job.out.put("features", frame, devices.quantised_array(encoded.features, FEATURE_STEP))
