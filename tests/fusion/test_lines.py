"""The ``lines`` stage, given exact masks of the objects' bodies."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

from tests.clips import WEIGHTS, cues, labels_of
from uvos.cues.regions import grown
from uvos.demo.scene import Actor, Camera, Scene, line
from uvos.fusion.line_assignment import Lines, attached, lasting
from uvos.fusion.stages import FusionSettings, stages
from uvos.io.memory import Memory

SIZE, LENGTH, FINER = (300, 500), 4, 4
CARS = Scene(
    [
        Actor("car", 0.25, line((0.2, 0.75), (0.23, 0.75), LENGTH), label=1),
        Actor("car", 0.25, line((0.8, 0.7), (0.77, 0.7), LENGTH), (30, 60, 190), label=2),
    ],
    LENGTH,
    SIZE,
    Camera(pan=(0.004, 0)),
)


def rope(start, end):
    """The coverage of a line one pixel wide. It is not drawn as the training lines are."""
    canvas = Image.new("F", (SIZE[1] * FINER, SIZE[0] * FINER))
    ImageDraw.Draw(canvas).line([tuple(FINER * np.array(point)) for point in (start, end)], 1, FINER)
    return np.asarray(canvas.reduce(FINER))


def traced(frames, bodies, chunk=None):
    outlines = Memory()
    for frame, labels in enumerate(bodies):
        outlines.put("labels", frame, labels)
        outlines.put("confidence", frame, np.zeros((0, 2)))
    *_, lines = stages(cues(), FusionSettings(lines=True), WEIGHTS, "best").needs
    return labels_of(lines, frames, {"outlines": outlines}, chunk)


@pytest.fixture(scope="module")
def rigged():
    """The second car holds a rope. A wire that is fixed to the scenery passes behind the first."""
    frames, bodies = CARS.clip()
    ropes, wires = [], []
    for time, (frame, labels) in enumerate(zip(frames, bodies, strict=True)):
        centre = np.argwhere(labels == 2).mean(0)[::-1]
        ropes.append(rope(centre, centre - (110, 190)) * (labels == 0))
        wires.append(rope((40 - 2 * time, 0), (130 - 2 * time, 300)) * (labels == 0))
        frames[time] = (frame * (1 - 0.7 * (ropes[-1] + wires[-1]))[..., None]).astype(np.uint8)
    return frames, bodies, np.array(ropes) > 0.4


def test_a_rope_goes_to_its_object_and_a_wire_to_none(rigged):
    frames, bodies, ropes = rigged
    for labels, body, true in zip(traced(frames, bodies), bodies, ropes, strict=True):
        assert np.array_equal(labels[body > 0], body[body > 0])
        assert (labels[true] == 2).mean() > 0.8
        assert np.count_nonzero(labels[(body == 0) & ~grown(true, 3)]) < 0.05 * true.sum()


def test_repeated_frames_keep_the_rope(rigged):
    frames, bodies, ropes = (np.repeat(part, 3, 0) for part in rigged)
    for labels, true in zip(traced(list(frames), bodies), ropes, strict=True):
        assert (labels[true] == 2).mean() > 0.8


def test_ranges_give_the_same_masks(rigged):
    """The rope is there so briefly that its fate turns on the frames at the very ends of the reach."""
    frames, bodies, _ = rigged
    bare, to_and_fro = CARS.clip()[0], [0, 1, 2, 3, 2, 1] * 5
    frames = [(frames if time < 12 else bare)[frame] for time, frame in enumerate(to_and_fro)]
    bodies = [bodies[frame] for frame in to_and_fro]
    whole = traced(frames, bodies)
    assert not np.array_equal(whole[2], bodies[2]) and np.array_equal(whole[10], bodies[10])
    assert np.array_equal(traced(frames, bodies, chunk=10), whole)


def test_objects_without_lines_stay_as_they_are():
    frames, bodies = CARS.clip()
    assert np.array_equal(traced(frames, bodies), bodies)


@pytest.mark.parametrize(("shape", "length"), [((9, 300), 2), ((33, 17), 2), ((64, 64), 1)])
def test_a_speck_in_a_tiny_clip(shape, length):
    speck = np.zeros(shape, np.uint16)
    speck[4, 4] = 700
    frames = [np.zeros((*shape, 3), np.uint8)] * length
    assert np.array_equal(traced(frames, [speck] * length), [speck] * length)


def test_a_line_goes_to_the_object_that_it_reaches():
    objects, logits = np.zeros((160, 200), np.uint16), np.full((160, 200), -9.0)
    objects[:, :10], objects[140:, 190:] = 5, 7
    logits[10, 10:150] = -0.5  # Faint all along.
    logits[50, 80:150] = 5  # Adrift.
    logits[90, 10:60], logits[90, 75:150] = 5, -0.5  # Clear, then faint beyond a gap.
    expected = np.zeros_like(objects)
    expected[90, logits[90] > -1] = 5
    found = attached(objects, logits)
    assert np.array_equal(found.labels, expected)
    assert found.clear == {5: 40, 7: 0}


def test_a_tow_rope_is_shared_and_counts_for_both_ends():
    objects, logits = np.zeros((60, 200), np.uint16), np.full((60, 200), -9.0)
    objects[:, :10], objects[:, 190:], logits[30] = 1, 2, 5
    found = attached(objects, logits)
    assert found.labels[30].tolist() == [0] * 10 + [1] * 90 + [2] * 90 + [0] * 10
    assert found.clear == {1: 160, 2: 160}


def test_lines_that_show_only_in_passing_are_dropped():
    labels = np.array([[1, 2, 3]], np.uint16)
    frames = [{1: 0, 2: 900, 3: 300}, {1: 300, 2: 0}, {1: 300, 2: 0}]
    assert lasting(Lines(labels, frames[0]), [Lines(labels, each) for each in frames]).tolist() == [[1, 0, 3]]
