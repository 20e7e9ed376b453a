"""The scan, on clips whose background is known."""

import cv2
import numpy as np
import pytest

from tests.clips import cues, run_stages
from uvos.cues.background import PLANES, _quantile

SHAPE, LENGTH, MARGIN = (120, 160), 30, 40


def scenery(seed):
    random = np.random.default_rng(seed)
    coarse = random.integers(90, 200, (25, 30, 3), np.uint8)
    return cv2.resize(coarse, (SHAPE[1] + 2 * MARGIN, SHAPE[0] + 2 * MARGIN), interpolation=cv2.INTER_CUBIC)


def clip(camera=lambda time: (0, 0, 1), gain=lambda time: 1, seed=0):
    """A dark box, there from the first frame, crosses the view. ``camera`` gives the shift and the zoom."""
    random, world = np.random.default_rng(seed), scenery(seed)
    frames, masks = [], np.zeros((LENGTH, *SHAPE), bool)
    for time, mask in enumerate(masks):
        *shift, zoom = camera(time)
        view = cv2.getRotationMatrix2D((world.shape[1] / 2, world.shape[0] / 2), 0, zoom)
        view[:, 2] += np.subtract(shift, MARGIN)
        frame = cv2.warpAffine(world, view, SHAPE[::-1])
        mask[50:70, 20 + 4 * time : 32 + 4 * time] = True
        frame[mask] = 20
        frames.append((frame * gain(time) + random.normal(0, 1.5, frame.shape)).clip(0, 255).astype(np.uint8))
    return frames, masks


def scanned(frames, chunk=None):
    out = run_stages(cues().scan, frames, chunk=chunk)
    return dict(
        zip(PLANES, np.stack([out.get("change", time) for time in range(len(frames))], 1), strict=True)
    )


def changed(planes):
    """By 25 grey levels or more."""
    return (np.abs(planes["lightness"].astype(int) - 128) >= 40) & (planes["support"] > 0)


@pytest.mark.parametrize(
    "conditions",
    [
        {},
        {"camera": lambda time: (4 * np.sin(2.3 * time), 3 * np.cos(1.7 * time), 1)},
        {"camera": lambda time: (1.2 * time - 18, 0, 1)},
        {"camera": lambda time: (0, 0, 1.006**time)},
        {"gain": lambda time: 1.2 if time < 14 else 0.7},
        {"gain": lambda time: 1.2 - 0.02 * time},
    ],
    ids=["still", "shaking", "panning", "zooming", "an exposure step", "dusk"],
)
def test_only_the_mover_differs_from_the_background(conditions):
    frames, masks = clip(**conditions)
    found = changed(scanned(frames))
    assert ((found & masks).sum((1, 2)) / (found | masks).sum((1, 2))).min() > 0.85


def test_each_shot_has_a_background_of_its_own():
    (first, masks), (second, _) = clip(), clip(seed=1)
    found = changed(scanned(first[:14] + second[14:]))
    assert ((found & masks).sum((1, 2)) / (found | masks).sum((1, 2))).min() > 0.85


def test_a_black_first_frame_is_no_background_for_the_rest():
    frames, masks = clip()
    found = changed(scanned([0 * frames[0], *frames]))[1:]
    assert ((found & masks).sum((1, 2)) / (found | masks).sum((1, 2))).min() > 0.85


def test_black_bars_do_not_hide_an_exposure_step():
    frames, masks = clip(gain=lambda time: 1.2 if time < 14 else 0.7)
    found = changed(scanned([np.pad(frame, ((0, 0), (150, 150), (0, 0))) for frame in frames]))[..., 150:-150]
    assert ((found & masks).sum((1, 2)) / (found | masks).sum((1, 2))).min() > 0.85


def test_what_always_flickers_has_a_high_variation():
    frames, _ = clip()
    for frame, level in zip(frames, np.random.default_rng(0).integers(60, 220, LENGTH), strict=True):
        frame[90:110, 20:40] = level
    variation = scanned(frames)["variation"]
    assert variation[:, 95:105, 25:35].min() > 2 * variation[:, :40].max()


def test_a_lone_mover_on_a_bare_floor_is_not_taken_for_the_camera():
    frames, masks = np.full((LENGTH, *SHAPE, 3), 220, np.uint8), clip()[1]
    for frame, mask in zip(frames, masks, strict=True):
        frame[mask] = scenery(0)[:20, :12].reshape(-1, 3) // 2
    assert (changed(scanned(list(frames))) == masks).mean() > 0.999


def test_two_frames_give_no_background():
    assert not np.any(list(scanned(clip()[0][:2]).values()))


def test_ranges_give_the_same_maps():
    frames, _ = clip(camera=lambda time: (1.2 * time - 18, 0, 1))
    whole, split = scanned(frames), scanned(frames, chunk=7)
    assert all(np.array_equal(whole[plane], split[plane]) for plane in PLANES)


@pytest.mark.parametrize("count", [1, 2, 5, 17])
def test_quantiles_leave_out_the_samples_that_do_not_show_a_pixel(count):
    random = np.random.default_rng(count)
    samples, seen = random.integers(0, 256, (count, 4, 5, 3), np.uint8), random.random((count, 4, 5)) < 0.7
    seen[0] = True
    expected = np.nanquantile(np.where(seen[..., None], samples, np.nan), 0.5, 0, method="nearest")
    assert np.array_equal(_quantile(list(samples), seen, 0.5), expected)
