"""fusion's ``activity`` stage, network and all, on generated recordings of which the truth is known."""

import av
import cv2
import numpy as np
import pytest
from scipy.special import logit

from tests.clips import WEIGHTS
from tests.fusion.scenarios import gravel, with_beetles
from uvos.activity import stretches
from uvos.activity.stretches import State
from uvos.activity.watching import watch
from uvos.cues.settings import FeatureSettings
from uvos.demo.scene import Actor, Camera, Scene, line
from uvos.fusion.probe import MotionProbe
from uvos.fusion.stages import FusionSettings
from uvos.io.decode import probe
from uvos.io.footage import FrameSettings
from uvos.io.memory import Memory
from uvos.stage import Job

RATE, SIZE = 25, (270, 480)


@pytest.fixture(scope="module")
def network():
    return MotionProbe(FeatureSettings(), WEIGHTS["fusion"])


def states(pictures, folder, judge):
    """A character for each second: . is idle, ? changed, # active."""
    path, random = folder / "clip.mp4", np.random.default_rng(0)
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", RATE, {"preset": "ultrafast", "crf": "20"})
        for index, rgb in enumerate(pictures):
            if not index:
                stream.cctx.height, stream.cctx.width = rgb.shape[:2]
                noise = np.int16(random.normal(0, 2, (2 * len(rgb), *rgb.shape[1:])))
            noisy = cv2.add(rgb, noise[random.integers(len(rgb)) :][: len(rgb)], dtype=cv2.CV_8U)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(noisy, "rgb24")))
        container.mux(stream.encode())
    footage, out = probe(path, FrameSettings()), Memory()
    watch(Job(range(len(footage)), len(footage), {}, out), path, footage, 480, judge)
    return "".join(".?#"[value[1]] for (field, _), value in out.items() if field == "second")


def rendered(actors, length, **options):
    scene = Scene(actors, length, **{"size": SIZE} | options)
    return (scene.render(frame)[0] for frame in range(length))


def unasked(doubt):
    raise AssertionError("the network was asked")


def test_noise_needs_no_network_and_flicker_and_a_cloud_are_idle(tmp_path, network):
    [ground], x = rendered([], 1), np.linspace(0, 1, SIZE[1])[:, None]

    def lit(frame):
        cloud = 1 - 0.3 * np.exp(-(((x - frame / 100) / 0.3) ** 2))
        return np.uint8(ground * cloud * (0.94 + 0.05 * (frame % 3 - 1)))

    assert states([ground] * 100, tmp_path, unasked) == "...."
    assert "#" not in states(map(lit, range(100)), tmp_path, network)


def test_a_clock_and_rain_are_idle_and_soon_familiar(tmp_path, network):
    [ground], random = rendered([], 1), np.random.default_rng(1)

    def wet(frame):
        drops = ground.copy()
        for x, y in random.integers(SIZE[::-1], size=(40, 2)).tolist():
            cv2.line(drops, (x, y), (x + 2, y + 14), (230, 230, 230), 1, cv2.LINE_AA)
        return cv2.addWeighted(drops, 0.3, ground, 0.7, 0)

    def dated(frame):
        text = f"12:00:{frame // RATE:02d}"
        return cv2.putText(ground.copy(), text, (10, 20), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (255,) * 3, 1)

    assert "#" not in states(map(wet, range(2 * RATE)), tmp_path, network)
    assert "#" not in states(map(dated, range(3 * RATE)), tmp_path, network)
    assert states(map(dated, range(20 * RATE)), tmp_path, lambda doubt: False)[10:].count("?") <= 2


@pytest.mark.parametrize(
    ("actor", "size"),
    [
        (Actor("ball", 20 / 1920, [None] * RATE + line((0.3, 0.6), (0.35, 0.6), RATE)), (1080, 1920)),
        (Actor("car", 0.15, [(0.3, 0.7)] * RATE + line((0.3, 0.7), (0.31, 0.7), RATE)), SIZE),
        (Actor("ball", 0.05, [None] * 33 + line((0.2, 0.3), (0.4, 0.3), 6) + [None] * 11), SIZE),
    ],
    ids=["20 pixels in 1080p", "a creeper", "a quarter of a second"],
)
def test_what_is_easy_to_miss_is_active(tmp_path, network, actor, size):
    assert states(rendered([actor], 2 * RATE, size=size), tmp_path, network) == ".#"


def test_the_probe_raises_whatever_the_highest_sensitivity_would_keep(network, monkeypatch):
    highest = FusionSettings.model_json_schema()["properties"]["sensitivity"]["maximum"]
    monkeypatch.setattr(network, "logits", lambda doubt: [logit(1 - highest) + 1e-6])
    assert network(None)


def test_a_small_animal_on_gravel_is_active(tmp_path, network):
    ground = gravel()
    pictures = (with_beetles(ground, [(500 + 3 * t, 400)] * (t >= 3 * RATE)) for t in range(4 * RATE))
    assert states(pictures, tmp_path, network) == "...#"


def test_a_moving_camera_is_active_whatever_it_shows(tmp_path):
    assert states(rendered([], 2 * RATE, camera=Camera(pan=(0.0005, 0))), tmp_path, unasked) == "##"


@pytest.mark.parametrize(
    ("seconds", "margin", "expected"),
    [
        ("....?.....", 1, []),
        ("....#.....", 1, [(3, 6)]),
        ("#........#", 2, [(0, 3), (7, 10)]),
        ("..#...#...", 1, [(1, 8)]),
        ("??????#?..", 1, [(2, 9)]),
    ],
)
def test_stretches_have_a_margin_and_take_in_the_change_beside_them(seconds, margin, expected):
    stored = Memory()
    for index, state in enumerate(seconds):
        stored.put("second", index * RATE, [(index + 1) * RATE, State(".?#".index(state))])
    times = [frame / RATE + 1e-9 * frame for frame in range(len(seconds) * RATE)]
    found = stretches.run(stored, times, margin + 1e-3)
    assert found == [range(start * RATE, stop * RATE) for start, stop in expected]
