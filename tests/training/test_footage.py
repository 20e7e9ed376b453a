import numpy as np
import pytest

from uvos.training.data.footage.recording import Recording
from uvos.training.data.sprites import Sprite, Stock


@pytest.mark.parametrize("seed", range(12))
def test_labels_follow_the_objects_and_only_movers_leave_the_ground(seed, monkeypatch):
    monkeypatch.setattr("uvos.training.data.footage.effects.camera", lambda *_: lambda *_: np.eye(3))
    random = np.random.default_rng(seed)
    photo = random.integers(0, 255, (90, 160, 3), np.uint8), np.zeros((90, 160), np.uint8)
    sprite = Sprite(np.full((40, 20, 3), 30, np.uint8), np.ones((40, 20), np.float32))
    recording = Recording([lambda: photo], Stock([sprite], [sprite]), range(-40, 41), random)
    image, now = recording.frame(0)
    assert np.array_equal(image, recording.frame(0)[0])
    others = [recording.frame(time)[1] for time in (-40, -17, 23, 40)]
    for label in np.unique(now[now > 0]):
        # Another object may pass in front of it.
        stays = all(((other == label) <= (now > 0)).all() and other[now == label].all() for other in others)
        assert stays == (recording.movers[label] == 0)
