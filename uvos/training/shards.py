"""Making the shards that ``examples`` reads."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, partial
from itertools import pairwise
from pathlib import Path

import cv2
import h5py
import numpy as np
from tqdm import tqdm

from uvos.cues.camera import residual
from uvos.cues.dis import dense_inverse_search, halved_grey
from uvos.cues.features import Backbone
from uvos.cues.fields import chain, pack_flow
from uvos.cues.flownet2 import estimator
from uvos.cues.settings import FeatureSettings
from uvos.io.atomic import atomic
from uvos.io.frames import pack_image, resize
from uvos.training import animation, crowds, scenes
from uvos.training.animation import REACH
from uvos.training.davis import Frame, train_sequences
from uvos.training.examples import Motion
from uvos.training.held_back import HELD_BACK
from uvos.training.scenes import SHAPE, Layer, Scene
from uvos.training.sprites import Stock
from uvos.training.stills import Still, find_people, find_stills

SHARDS = 10
_TIMES = [*range(-1, -REACH - 1, -1), *range(1, REACH + 1)]
"""Of the frames that an example's flows point into."""
_FlowModel = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Takes filmed frames (RGB) or animated ones (grey, on the flow grid)."""


def _dis(*pair: np.ndarray) -> np.ndarray:
    return dense_inverse_search(*(each if each.ndim == 2 else halved_grey(each) for each in pair))


def _flownet2(checkpoint: Path) -> _FlowModel:
    estimate = estimator(checkpoint)

    def as_filmed(picture: np.ndarray) -> np.ndarray:
        return picture if picture.ndim == 3 else cv2.cvtColor(resize(picture, SHAPE), cv2.COLOR_GRAY2RGB)

    return lambda first, second: estimate([(as_filmed(first), as_filmed(second))])[0]


@dataclass(frozen=True)
class _Draft:
    source: str
    name: str
    held_back: bool
    scene: Scene
    motion: Motion
    filmed: bool = False


@dataclass(frozen=True)
class _Studio:
    """Makes examples."""

    stock: Stock
    model: _FlowModel
    random: np.random.Generator

    def animate(self, scene: Scene) -> Motion:
        frames, movers = animation.render(scene, self.random)
        before, after = (
            chain(self.model(*pair) for pair in pairwise(side))
            for side in (frames[REACH::-1], frames[REACH:])
        )
        return Motion(before, after, movers)

    def from_still(self, still: Still) -> _Draft:
        random, scene = self.random, scenes.stage_photo(still.read(), self.random)
        # Only photographs whose labels are not worth keeping go behind a crowd.
        if self.stock.people and (still.source == "duts" or not scene.layers) and random.random() < 0.27:
            scene = crowds.performance(scene.backdrop, self.stock, random)
        else:
            if random.random() < 0.08:
                scenes.string_wires(scene, random)
            count = int(random.choice([0, 0, 0, 1, 2, 3] if scene.layers else [1, 2, 3, 4]))
            scenes.populate(scene, self.stock.things, count, random)
            if scene.layers and random.random() < 0.1:
                scenes.tether(scene, random)
        return _Draft(still.source, still.path.stem, still.held_back, scene, self.animate(scene))

    def among_still_objects(self, scene: Scene) -> None:
        near = cv2.dilate(scene.layers[0].alpha, np.ones((25, 25), np.uint8))
        scenes.populate(scene, self.stock.things, int(self.random.integers(3)), self.random)
        scene.layers[1:] = [layer for layer in scene.layers[1:] if not (layer.alpha * near).any()]

    def before_a_crowd(self, scene: Scene, flows: list[np.ndarray]) -> list[np.ndarray]:
        """Adds onlookers to a filmed scene, and returns its flows with their swaying."""
        crowds.gather_behind(scene, scene.layers[0], self.stock, self.random)
        alpha = resize(scene.layers[0].alpha, flows[0].shape)
        speed = animation.top_speed(residual(flows[0]), alpha)
        sway = animation.fidgeting(scene.onlookers * (scene.labels() > 1), speed, self.random)
        return [flow + sway(time) for flow, time in zip(flows, _TIMES, strict=True)]

    def from_davis(self, sequence: str, frames: list[Frame]) -> Iterator[_Draft]:
        """Each frame as filmed, or with objects that stand still in the real flow, or before a crowd."""
        images = [each.image() for each in frames]
        flow = cache(lambda frame, step: self.model(images[frame], images[frame + step]))
        held_back = sequence in HELD_BACK
        for frame in range(REACH, len(frames) - REACH, 4 if held_back else 1):
            mask = frames[frame].mask().astype(np.float32)
            flows = [
                each for step in (-1, 1) for each in chain(flow(frame + step * k, step) for k in range(REACH))
            ]
            draft = partial(_Draft, "davis", f"{sequence}/{frames[frame].picture.stem}", held_back)
            plain, crowded = (
                Scene(images[frame], [Layer(images[frame], mask, pasted=False)]) for _ in range(2)
            )
            if frame % 2 and not held_back:
                self.among_still_objects(plain)
            yield draft(plain, _filmed(plain, flows), filmed=True)
            if frame % 4 == 1 and not held_back:
                yield draft(plain, self.animate(plain))
            if (held_back or frame % 3 == 0) and self.stock.people and mask.any():
                flows = self.before_a_crowd(crowded, flows)
                yield draft(crowded, _filmed(crowded, flows), filmed=True)


def _filmed(scene: Scene, flows: list[np.ndarray]) -> Motion:
    """The first layer moves."""
    movers = (np.arange(scene.label_count) == 1).astype(np.uint8)
    return Motion(flows[:REACH], flows[REACH:], movers)


def _drafts(
    datasets: Mapping[str, Path], shard: int, model: _FlowModel, random: np.random.Generator
) -> Iterator[_Draft]:
    stills = find_stills(datasets)
    # COCO's polygons are too coarse for an object that is to be outlined, but do for a crowd.
    things = [still for still in stills if not still.held_back and still.source != "coco"]
    people = [still for still in find_people(datasets) if not still.held_back]
    studio = _Studio(Stock.cut_from(things, people, random), model, random)

    for sequence, frames in list(train_sequences(datasets["davis2016"]).items())[shard::SHARDS]:
        yield from studio.from_davis(sequence, frames)
    yield from map(studio.from_still, stills[shard::SHARDS])


def build_shard(
    datasets: Mapping[str, Path], shard: int, output: Path, seed: int = 0, flownet2: Path | None = None
) -> None:
    """Write one of ``SHARDS``. ``datasets`` has ``davis2016`` and any of ``duts``, ``voc``, ``coco``.

    Flow is DIS, unless a ``flownet2`` checkpoint is given.
    """
    backbone = Backbone(FeatureSettings())
    model = _flownet2(flownet2) if flownet2 else _dis
    drafts = _drafts(datasets, shard, model, np.random.default_rng([seed, shard]))
    with atomic(output) as unfinished, h5py.File(unfinished, "w", locking=False) as file:
        for index, draft in enumerate(tqdm(drafts, output.stem, unit="example", mininterval=5)):
            group = file.create_group(f"{index:06d}")
            group.attrs.update(source=draft.source, name=draft.name, held_back=draft.held_back)
            image, motion = draft.scene.image(), draft.motion
            group["image"] = pack_image(image)
            group["features"] = backbone([image])[0]
            group.create_dataset("instances", data=draft.scene.labels(), chunks=SHAPE, compression="lzf")
            flows = np.stack([pack_flow(flow) for flow in motion.before + motion.after])
            group.create_dataset("flows", data=flows, chunks=flows.shape, compression="lzf", shuffle=True)
            group["movers"] = motion.movers
            group.attrs.update(filmed=draft.filmed, crowded=draft.scene.onlookers.any())
