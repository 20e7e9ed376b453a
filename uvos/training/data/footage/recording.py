"""A generated clip, any frame of which can be rendered with its exact labels."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple, Self

import cv2
import numpy as np

from uvos.cues.fields import pixel_grid
from uvos.training.data.animator.randomness import Random, Shape, smooth_noise
from uvos.training.data.datasets.davis import Frame, train_sequences
from uvos.training.data.datasets.stills import find_stills
from uvos.training.data.footage import effects, grounds
from uvos.training.data.footage.actors import stamp
from uvos.training.data.footage.audience import performance
from uvos.training.data.footage.cast import cast
from uvos.training.data.footage.procession import procession
from uvos.training.data.held_back import HELD_BACK
from uvos.training.data.photographs.scenes import Photo
from uvos.training.data.sprites import Stock

type Staging = Literal["scattered", "audience", "procession"]

FULL_HEIGHT = 308
"""What the features are computed at. A clip of this height stands for all larger ones."""
_HEIGHTS = (136, 170, 208, 208, 260, FULL_HEIGHT, FULL_HEIGHT, FULL_HEIGHT)


def _photo(frame: Frame) -> Photo:
    return frame.image(), frame.mask().view(np.uint8)


class Backdrops(NamedTuple):
    """Readers of photographs and DAVIS frames."""

    training: list[Callable[[], Photo]]
    held_back: list[Callable[[], Photo]]

    @classmethod
    def find(cls, datasets: Mapping[str, Path]) -> Self:
        found = cls([], [])
        for still in find_stills(datasets):
            found[still.held_back].append(still.read)
        for name, frames in train_sequences(datasets["davis2016"]).items():
            found[name in HELD_BACK].extend(partial(_photo, frame) for frame in frames)
        return cls(found.training, found.held_back or found.training)


def random_shape(random: Random) -> Shape:
    height = int(random.choice(_HEIGHTS))
    return height, round(height * 16 / 9)


class Recording:
    """Its times, in frames, are those of ``span``, which includes 0. Only scattered objects go on water."""

    def __init__(
        self,
        photos: Sequence[Callable[[], Photo]],
        stock: Stock,
        span: range,
        random: Random,
        staging: Staging = "scattered",
    ) -> None:
        self.shape = shape = random_shape(random)
        kind = 1 if staging == "audience" else random.random()
        if kind < 0.18:
            self._ground = grounds.floor(shape, random)
        else:
            on_water = kind < 0.44 and staging == "scattered"
            self._ground = (grounds.water if on_water else grounds.land)(photos, shape, random)
        self._thermal = random.random() < 0.06
        match staging:
            case "scattered":
                self._actors = cast(self._ground, stock, span, self._thermal, random)
            case "audience":
                self._actors = performance(shape, stock, span, random)
            case "procession":
                self._actors = procession(self._ground, stock, random)
        self._first_label = int(self._ground.labels.max()) + 1
        self._camera = effects.camera(shape, random)
        self._parallax = smooth_noise(random, shape, shape[0] / 2)[..., None] * 0.1 * (random.random() < 0.3)
        outdoors = self._ground.kind != "floor"
        odds = {effects.light: 0.3, effects.precipitation: 0.14 * outdoors, effects.clock: 0.15}
        self._effects = [make(shape, random) for make, chance in odds.items() if random.random() < chance]
        self._effects.append(effects.sensor(shape, self._thermal or random.random() < 0.42, random))
        self.repeats = int(random.integers(2, 7)) if random.random() < 0.06 else 1
        """How many times each frame is shown."""
        self._seed, self._phase = int(random.integers(2**31)), int(random.integers(self.repeats))

    @property
    def movers(self) -> np.ndarray:
        """For each label: itself if that object moves, or else 0."""
        moves = np.array([False] * self._first_label + [actor.moves for actor in self._actors])
        return (np.arange(len(moves)) * moves).astype(np.uint8)

    def frame(self, time: int) -> Photo:
        time -= (time + self._phase) % self.repeats
        own = np.random.default_rng([self._seed, time % 2**31])
        view = self._camera(time, own)
        grid = pixel_grid(self.shape)
        places = cv2.transform(grid, np.linalg.inv(view)[:2])
        places += self._parallax * (places - grid)
        image = self._ground.paint(places, time)
        labels = cv2.remap(self._ground.labels, places, None, cv2.INTER_NEAREST)
        if self._thermal:
            image = image // 3 + np.uint8(30)
        placed = [(actor, view @ actor.place(time)) for actor in self._actors]
        for actor, place in placed:
            for companion in actor.companions:
                stamp(image, companion.sprite, place @ companion.offset(time))
        for label, (actor, place) in enumerate(placed, self._first_label):
            stamp(image, actor.pose(time), place, labels, label)
        for effect in self._effects:
            image = effect(image, time, own)
        return image, labels
