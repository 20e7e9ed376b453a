"""Examples from photographs and DAVIS frames, complete but for their features."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import batched, pairwise
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from uvos.cues.background import change_map, changes, scan_shape
from uvos.cues.camera import residual
from uvos.cues.dis import dense_inverse_search, halved_grey
from uvos.cues.fields import chain
from uvos.cues.flownet2 import estimator
from uvos.cues.settings import SCAN_BLOCK
from uvos.io.frames import resize, resize_labels
from uvos.training.data.animator.compositing import warp
from uvos.training.data.animator.geometry import shifted
from uvos.training.data.datasets.davis import Frame
from uvos.training.data.datasets.stills import Still
from uvos.training.data.examples import Motion
from uvos.training.data.held_back import HELD_BACK
from uvos.training.data.photographs import animation, crowds, scenes
from uvos.training.data.photographs.animation import REACH
from uvos.training.data.photographs.scenes import SHAPE, Layer, Scene
from uvos.training.data.sprites import Stock

_TIMES = [*range(-1, -REACH - 1, -1), *range(1, REACH + 1)]
"""Of the frames that an example's flows point into."""
_CROWD_SHARE, _WIRES_SHARE, _THIN_PARTS_SHARE = 0.27, 0.08, 0.1
"""Of the photographs that can take each. The datasets themselves have almost none."""
FlowModel = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Takes filmed frames (RGB) or animated ones (grey, on the flow grid)."""


def _dis(*pair: np.ndarray) -> np.ndarray:
    return dense_inverse_search(*(each if each.ndim == 2 else halved_grey(each) for each in pair))


def _flownet2(checkpoint: Path) -> FlowModel:
    estimate = estimator(checkpoint)

    def as_filmed(picture: np.ndarray) -> np.ndarray:
        return picture if picture.ndim == 3 else cv2.cvtColor(resize(picture, SHAPE), cv2.COLOR_GRAY2RGB)

    return lambda first, second: estimate([(as_filmed(first), as_filmed(second))])[0]


def flow_model(flownet2: Path | None) -> FlowModel:
    return _flownet2(flownet2) if flownet2 else _dis


@dataclass(frozen=True)
class RawExample:
    """An ``Example`` in memory, before its features are computed."""

    source: str
    name: str
    held_back: bool
    image: np.ndarray
    instances: np.ndarray
    motion: Motion
    filmed: bool = False
    crowded: bool = False
    change: np.ndarray | None = None
    """As the scan gives it. An animated photograph has too few frames for one."""

    @classmethod
    def of_scene(
        cls,
        source: str,
        name: str,
        held_back: bool,
        scene: Scene,
        motion: Motion,
        change: np.ndarray | None = None,
    ) -> Self:
        """Only a filmed scene has a ``change`` map."""
        filmed, crowded = change is not None, bool(scene.onlookers.any())
        return cls(source, name, held_back, scene.image(), scene.labels(), motion, filmed, crowded, change)


@dataclass(frozen=True)
class ExampleGenerator:
    """Composes scenes, animates them and runs the flow model on them."""

    stock: Stock
    model: FlowModel
    random: np.random.Generator

    def animate(self, scene: Scene) -> Motion:
        frames, movers = animation.render(scene, self.random)
        before, after = (
            chain(self.model(*pair) for pair in pairwise(side))
            for side in (frames[REACH::-1], frames[REACH:])
        )
        return Motion(before, after, movers)

    def from_still(self, still: Still) -> RawExample:
        random, scene = self.random, scenes.fit_photo(still.read(), self.random)
        # Only photographs whose labels are not worth keeping go behind a crowd.
        if (
            self.stock.people
            and (still.source == "duts" or not scene.layers)
            and random.random() < _CROWD_SHARE
        ):
            scene = crowds.performance(scene.backdrop, self.stock, random)
        else:
            if random.random() < _WIRES_SHARE:
                scenes.add_wires(scene, random)
            count = int(random.choice([0, 0, 0, 1, 2, 3] if scene.layers else [1, 2, 3, 4]))
            scenes.populate(scene, self.stock.things, count, random)
            if scene.layers and random.random() < _THIN_PARTS_SHARE:
                scenes.attach_lines(scene, random)
        return RawExample.of_scene(still.source, still.path.stem, still.held_back, scene, self.animate(scene))

    def add_still_objects(self, scene: Scene) -> None:
        near = cv2.dilate(scene.layers[0].alpha, np.ones((25, 25), np.uint8))
        scenes.populate(scene, self.stock.things, int(self.random.integers(3)), self.random)
        scene.layers[1:] = [layer for layer in scene.layers[1:] if not (layer.alpha * near).any()]

    def add_onlookers(self, scene: Scene, flows: list[np.ndarray]) -> list[np.ndarray]:
        """Adds onlookers to a filmed scene, and returns its flows with their swaying."""
        crowds.add_crowd_behind(scene, scene.layers[0], self.stock, self.random)
        alpha = resize(scene.layers[0].alpha, flows[0].shape)
        speed = animation.top_speed(residual(flows[0]), alpha)
        sway = animation.swaying(scene.onlookers * (scene.labels() > 1), speed, self.random)
        return [flow + sway(time) for flow, time in zip(flows, _TIMES, strict=True)]

    def with_pasted(self, change: np.ndarray, scene: Scene, slip: float) -> np.ndarray:
        """A filmed frame's ``change``, with pasted objects in the background, ``slip`` pixels astray."""
        shape = change.shape[1:]
        picture = resize(scene.image(), shape)
        background, other = (
            warp(picture, shifted(offset), shape, cv2.BORDER_REPLICATE)
            for offset in self.random.normal(0, slip * self.random.exponential(), (2, 2))
        )
        variation = cv2.blur(cv2.absdiff(background, other).max(2), (3, 3))
        pasted = change_map(picture, background, variation, change[-1])
        return np.where(resize_labels(scene.labels(), shape) > 1, pasted, change)

    def from_davis(self, sequence: str, frames: list[Frame]) -> Iterator[RawExample]:
        """Frames as filmed, or with objects that stand still in the real flow, or before a crowd."""
        images = [each.image() for each in frames]
        flow = cache(lambda frame, step: self.model(images[frame], images[frame + step]))
        held_back = sequence in HELD_BACK
        change = _change_maps(images)
        # Neighbouring frames would teach the same twice.
        for count, frame in enumerate(range(REACH, len(frames) - REACH, 4 if held_back else 2)):
            mask = frames[frame].mask().astype(np.float32)
            flows = [
                each for step in (-1, 1) for each in chain(flow(frame + step * k, step) for k in range(REACH))
            ]
            draft = partial(
                RawExample.of_scene, "davis", f"{sequence}/{frames[frame].picture.stem}", held_back
            )
            plain, crowded = (
                Scene(images[frame], [Layer(images[frame], mask, pasted=False)]) for _ in range(2)
            )
            if count % 2 and not held_back:
                self.add_still_objects(plain)
            yield draft(plain, _filmed(plain, flows), self.with_pasted(change[frame], plain, 0.4))
            if count % 4 == 1 and not held_back:
                yield draft(plain, self.animate(plain))
            if (held_back or count % 2 == 0) and self.stock.people and mask.any():
                flows = self.add_onlookers(crowded, flows)
                swaying = self.with_pasted(change[frame], crowded, 1)
                yield draft(crowded, _filmed(crowded, flows), swaying)


def _filmed(scene: Scene, flows: list[np.ndarray]) -> Motion:
    """The first layer moves."""
    movers = (np.arange(scene.label_count) == 1).astype(np.uint8)
    return Motion(flows[:REACH], flows[REACH:], movers)


def _change_maps(images: list[np.ndarray]) -> list[np.ndarray]:
    pictures, span = [resize(image, scan_shape(SHAPE)) for image in images], range(len(images))
    blocks = batched(span, SCAN_BLOCK, strict=False)
    return [change for block in blocks for change in changes(pictures.__getitem__, block, span)]
