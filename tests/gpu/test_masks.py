"""Each method with the shipped weights: batched and in mixed precision on the GPU, against the CPU."""

import numpy as np
import pytest
import torch

from tests.clips import WEIGHTS, cues, labels_of
from uvos.demo.scene import Actor, Camera, Scene, line
from uvos.methods import Methods, last_stage
from uvos.nn.room import GPU_FRAMES
from uvos.scoring.measures import jaccard

LENGTH = GPU_FRAMES * 3 // 4
"""A whole batch, and half of one beside it."""
STREET = Scene(
    [
        Actor("car", 0.25, (0.82, 0.54)),
        Actor("car", 0.38, line((0.25, 0.71), (0.43, 0.71), LENGTH), label=1),
    ],
    LENGTH,
    size=(270, 480),
    camera=Camera(pan=(0.005, 0)),
)


def overlap(first, second):
    """J of the foreground, frame by frame."""
    return np.array([jaccard(one > 0, other > 0) for one, other in zip(first, second, strict=True)])


@pytest.mark.parametrize(
    ("method", "quality", "tolerance"),
    [
        ("fusion", "balanced", 0.02),
        ("fusion", "fast", 0.02),
        ("tmnet", None, 0.02),
        ("bnn", None, 0.07),  # Rounding moves its seeds, and whole regions follow them.
    ],
)
def test_a_gpu_gives_the_masks_of_the_cpu(use_device, method, quality, tolerance):
    frames, truth = STREET.clip()
    stage = last_stage(cues(patches=400), getattr(Methods(), method), WEIGHTS, quality)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    on_gpu = labels_of(stage, frames)
    assert torch.cuda.max_memory_allocated() > before

    use_device("cpu")
    on_cpu = labels_of(stage, frames)
    agreement = overlap(on_gpu, on_cpu)
    print(f"{method} {quality or ''}: J against the CPU {agreement.mean():.4f}, least {agreement.min():.4f}")
    assert overlap(truth, on_cpu).mean() > 0.7
    assert agreement.mean() > 1 - tolerance and agreement.min() > 1 - 3 * tolerance
    assert len(np.unique(on_gpu)) == len(np.unique(on_cpu))
