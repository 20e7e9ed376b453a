import numpy as np
import pytest

from uvos.cues.canvas import to_labels
from uvos.io.frames import resize


@pytest.mark.parametrize("shape", [(13, 20), (30, 50), (47, 71), (270, 480)])
def test_painting_in_windows_equals_painting_whole_pictures(shape):
    random, logits = np.random.default_rng(0), np.full((6, 30, 50), -0.5, np.float32)
    for values, (top, left) in zip(logits[1:-1], [(0, 0), (24, 44), (10, 20), (12, 23)], strict=True):
        values[top : top + 6, left : left + 6] = random.uniform(1, 10, (6, 6))
    logits[0] = 0
    expected = np.argmax([resize(each, shape) for each in logits], 0)
    assert np.array_equal(to_labels(dict(enumerate(logits[1:], 1)), shape), expected)
