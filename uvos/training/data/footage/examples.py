"""Examples like users' footage. The pipeline's flow and scan run on them, so their errors are realistic."""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import pairwise

import cv2
import numpy as np

from uvos.cues.background import changes, scan_shape
from uvos.cues.fields import chain, flow_shape
from uvos.cues.settings import LONGEST_STRIDE, SCAN_BLOCK
from uvos.io.frames import resize, resize_labels
from uvos.training.data.animator.randomness import log_uniform
from uvos.training.data.datasets.davis import Frame
from uvos.training.data.examples import Motion
from uvos.training.data.footage import effects
from uvos.training.data.footage.recording import FULL_HEIGHT, Backdrops, Recording, Staging, random_shape
from uvos.training.data.generator import ExampleGenerator, RawExample
from uvos.training.data.held_back import HELD_BACK
from uvos.training.data.photographs.animation import REACH
from uvos.training.data.photographs.scenes import SHAPE

_HELD_BACK = 20
"""One generated clip in this many."""


def _cues(
    generator: ExampleGenerator,
    frame: Callable[[int], np.ndarray],
    span: range,
    movers: np.ndarray,
    step: int = 1,
) -> tuple[Motion, np.ndarray]:
    """The flows and the change map at time 0. Flow takes ``step`` frames at once, as with repeats."""
    shape = frame(0).shape
    grid = flow_shape(SHAPE if shape[0] == FULL_HEIGHT else shape)
    greys = [
        resize(cv2.cvtColor(frame(time * step), cv2.COLOR_RGB2GRAY), grid)
        for time in range(-REACH, REACH + 1)
    ]
    before, after = (
        chain(generator.model(*pair) for pair in pairwise(side)) for side in (greys[REACH::-1], greys[REACH:])
    )
    anchor = max(span[0], -int(generator.random.integers(SCAN_BLOCK)))
    *_, change = changes(lambda time: resize(frame(time), scan_shape(shape)), [anchor, anchor // 2, 0], span)
    return Motion(before, after, movers), change


def generated(
    generator: ExampleGenerator, backdrops: Backdrops, index: int, staging: Staging = "scattered"
) -> RawExample:
    """From a clip of half a second to a minute."""
    random, held_back = generator.random, index % _HELD_BACK == _HELD_BACK - 1
    length = int(log_uniform(random, 12, 1500))
    before = int(length * random.random())
    span = range(-before, length - before)
    recording = Recording(
        backdrops.held_back if held_back else backdrops.training, generator.stock, span, random, staging
    )
    frame, step = cache(recording.frame), min(recording.repeats, LONGEST_STRIDE)
    motion, change = _cues(generator, lambda time: frame(time)[0], span, recording.movers, step)
    return RawExample("generated", str(index), held_back, *frame(0), motion, change=change)


def degraded(generator: ExampleGenerator, sequence: str, frames: list[Frame]) -> Iterator[RawExample]:
    """Every third frame of a DAVIS sequence, as a poor camera would have filmed it."""
    random, held_back = generator.random, sequence in HELD_BACK
    images = [frame.image() for frame in frames]

    def example_at(now: int) -> RawExample:
        shape = random_shape(random)
        sensor = effects.sensor(shape, random.random() < 0.65, random)
        frame = cache(lambda time: sensor(resize(images[now + time], shape), time, random))
        motion, change = _cues(generator, frame, range(-now, len(frames) - now), np.arange(2, dtype=np.uint8))
        labels = resize_labels(frames[now].mask().view(np.uint8), shape)
        name = f"{sequence}/{frames[now].picture.stem}"
        return RawExample("degraded", name, held_back, frame(0), labels, motion, filmed=True, change=change)

    return map(example_at, range(REACH, len(frames) - REACH, 8 if held_back else 3))
