import numpy as np
import pytest

from tests.clips import WEIGHTS, cues, labels_of, run_stages
from uvos.demo.scene import Actor, Scene, line
from uvos.fusion.key_frames import on_key_frames
from uvos.fusion.sharpening import Sharpener
from uvos.fusion.stages import FusionSettings, stages, tracker
from uvos.io.memory import Memory
from uvos.scoring.measures import jaccard
from uvos.stage import Job

LENGTH = 23


def origins(frames, cut_after=(), uncarried=()):
    """For each frame, the key frames that its result came from."""
    flow = Memory(
        {("continues", t): np.array([t - 1 not in cut_after, t not in cut_after]) for t in range(LENGTH)}
    )
    job = Job(frames, LENGTH, {"flow": flow}, Memory())

    def carry(frame, keys):
        assert all(result == (key,) for key, result in keys.items())
        return None if frame in uncarried else tuple(keys)

    return dict(on_key_frames(job, 4, job.around(3), lambda batch: [(each,) for each in batch], carry))


def test_key_frames_are_regular_but_for_cuts_and_frames_that_cannot_be_carried():
    found = origins(range(LENGTH), cut_after=[4], uncarried=[14])
    assert [frame for frame in found if found[frame] == (frame,)] == [0, 4, 5, 6, 8, 12, 14, 16, 20, 22]
    assert [found[frame] for frame in (1, 7, 13, 21)] == [(0, 4), (6, 8), (12, 14), (20, 22)]


@pytest.mark.parametrize("chunk", [1, 2, 5, 9])
def test_key_frames_do_not_depend_on_the_ranges(chunk):
    trouble = {"cut_after": [9], "uncarried": [1, 19]}
    parts = [origins(range(LENGTH)[start : start + chunk], **trouble) for start in range(0, LENGTH, chunk)]
    assert {frame: keys for part in parts for frame, keys in part.items()} == origins(
        range(LENGTH), **trouble
    )


def driving(length):
    return Scene(
        [Actor("car", 0.3, line((0.35, 0.7), (0.5, 0.7), length), label=1)], length, (180, 320)
    ).clip()


def features_of(frames, key_interval):
    stage, *_ = tracker(cues(patches=200), FusionSettings(key_interval=key_interval), WEIGHTS)
    out = run_stages(stage, frames)
    return np.stack([out.get("features", frame) for frame in range(len(frames))]).astype(float)


def test_carried_features_are_nearer_a_frames_own_than_either_key_frames_are():
    frames, truth = driving(5)
    own, carried = features_of(frames, 1), features_of(frames, 4)
    rows, columns = (np.argwhere(truth[2]) * own.shape[1:3] // truth[2].shape).T
    error, *unmoved = (
        np.square(each - own[2])[rows, columns].mean() for each in (carried[2], own[0], own[4])
    )
    assert 0 < error < 0.6 * min(unmoved)


def likeness(frames, frame, rows, columns):
    """The least cosine of these patches to the frame's own, of 11 x 18."""
    own, carried = (features_of(frames, interval)[frame, rows, columns] for interval in (1, 4))
    return (np.vecdot(own, carried) / np.linalg.norm([own, carried], axis=-1).prod(0)).min()


def test_what_neither_key_frame_shows_gets_its_own_features():
    frames = [each.copy() for each in driving(5)[0]]
    frames[1][20:40, 40:60] = 0
    assert likeness(frames, 1, slice(1, 3), slice(2, 4)) > 0.95


def test_a_frame_that_is_mostly_new_becomes_a_key_frame():
    frames = [each.copy() for each in driving(5)[0]]
    frames[2][::12] = frames[2][1::12] = frames[2][2::12] = 0
    assert np.array_equal(features_of(frames, 4)[2], features_of(frames, 1)[2])


def test_a_speck_that_moves_gets_its_own_features():
    frames = np.full((5, 180, 320, 3), 200, np.uint8)
    for time, frame in enumerate(frames):
        frame[90:93, 100 + 12 * time : 105 + 12 * time] = 160
    assert likeness(frames, 2, 5, 7) > 0.9


def test_sam_sees_few_frames_of_steady_motion_and_all_are_outlined(monkeypatch):
    seen, sharpen = [], Sharpener.__call__
    monkeypatch.setattr(
        Sharpener, "__call__", lambda self, frames: seen.extend(frames) or sharpen(self, frames)
    )
    frames, truth = driving(9)
    found = labels_of(stages(cues(patches=400), FusionSettings(), WEIGHTS, "balanced"), frames)
    assert len(seen) < 6
    assert min(jaccard(true > 0, each > 0) for true, each in zip(truth, found, strict=True)) > 0.85
