import numpy as np
import pytest
import torch
from safetensors.numpy import save_file

from uvos.bnn import bilateral
from uvos.errors import UserError


def over_all_pairs(vertices, votes, filters):
    dx, dy, x, y = (
        np.pad(abs(taps), 40)[40 + len(taps) // 2 + place[:, None] - place]
        for taps, place in zip(filters.values(), np.unravel_index(vertices, (40, 40, 18, 18)), strict=True)
    )
    return np.tanh(100 * ((dx * dy * x * y) @ votes) / ((x * y) @ votes))


def test_splat_filter_and_slice_equal_a_sum_over_all_pairs_of_pixels_in_each_frame_of_a_batch():
    random = np.random.default_rng(0)
    filters = {axis: random.normal(size=taps).astype(np.float32) for axis, taps in bilateral.TAPS.items()}
    filters["dx"] /= 50  # Or tanh would give 1 everywhere.
    vertices = np.stack(
        [bilateral.vertices(motion, 1).ravel() for motion in random.normal(size=(3, 9, 11, 2))]
    )
    votes = random.random(vertices.shape)
    expected = np.stack([over_all_pairs(*frame, filters) for frame in zip(vertices, votes, strict=True)])
    assert 0.1 < expected.mean() < 0.7

    tensors = {axis: torch.from_numpy(taps) for axis, taps in filters.items()}
    found = bilateral.background_probability(torch.from_numpy(vertices), torch.from_numpy(votes), tensors)
    assert found.numpy() == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(("fastest", "cells"), [(100, [0, 39]), (1e-3, [19, 20])])
def test_the_grid_spans_real_motion_but_does_not_magnify_noise(fastest, cells):
    motion = np.zeros((2, 2, 2))
    motion[0] = fastest
    along_dx = np.unravel_index(bilateral.vertices(motion, least_span=4), (40, 40, 18, 18))[0]
    assert np.unique(along_dx).tolist() == cells


def test_other_weights_are_refused_by_name(tmp_path):
    save_file({"dx": np.ones(3, np.float32)}, tmp_path / "other.safetensors")
    (tmp_path / "notes.txt").write_text("not weights")
    for name in ("other.safetensors", "notes.txt"):
        with pytest.raises(UserError, match=name):
            bilateral.load_filters(tmp_path / name)
