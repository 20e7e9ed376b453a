"""Running SAM over the objects of a batch of frames."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import batched
from pathlib import Path

import numpy as np

from uvos import weights
from uvos.cues.canvas import Canvas, extent, resized_part
from uvos.fusion.crops import ABSENT, Box, Logits, box_prompt, share_windows
from uvos.fusion.encoder import Encoder, Encoding
from uvos.fusion.parting import Parter
from uvos.fusion.riders import Rider, parted
from uvos.fusion.sam import Outliner, load_sam
from uvos.fusion.stages import OutlineSettings
from uvos.io.frames import resize
from uvos.nn import devices

_OBJECTS_AT_ONCE = 8
"""Each takes tens of MB in the decoder, and a flock has hundreds."""
_LEAST_AGREEMENT = 0.2
"""The overlap (J) with the rough mask, under which that stands."""
_SMALL_WINDOW = 168
"""Pixels, lengthwise. Enlarging it to the full side would show SAM no more."""

_encoder = devices.loaded_once(lambda: Encoder(load_sam()))
_parter = devices.loaded_once(lambda: Parter(load_sam()).to(devices.device()).eval())


def _box(logits: np.ndarray, shape: tuple[int, ...]) -> Box:
    """Around the object, in a picture of ``shape``."""
    rows, columns = window = extent(logits, shape)
    within = Box.around(resized_part(logits, shape, window) > 0)
    return Box(*np.add(within, (columns.start, rows.start) * 2).tolist())


class Sharpener:
    def __init__(self, settings: OutlineSettings, outliner: Path) -> None:
        self.settings = settings
        self.encoder, self.outliner = _encoder(), weights.load(Outliner(load_sam()), outliner)

    def __call__(self, frames: Sequence[tuple[np.ndarray, Logits, Mapping[int, Rider]]]) -> list[np.ndarray]:
        """Labels of each picture's size, from its objects' rough logits of any size, and any riders."""
        canvases = [Canvas(picture.shape) for picture, *_ in frames]
        by_shape = defaultdict(list)
        for (picture, rough, riders), canvas in zip(frames, canvases, strict=True):
            boxes = {id: _box(values, picture.shape) for id, values in rough.items()}
            windows = {id: box.with_margin(picture.shape) for id, box in boxes.items() if box.area}
            for window, ids in share_windows(windows, self.settings.windows):
                crop = resize(picture[window.slices], self._crop_shape(*window.shape))
                by_shape[crop.shape].append((crop, canvas, window.slices, rough, riders, ids))
        with devices.inference():
            for tasks in by_shape.values():
                encoding = self.encoder(np.stack([crop for crop, *_ in tasks]))
                for index, (crop, canvas, slices, rough, riders, ids) in enumerate(tasks):
                    own = Encoding(*(level[index : index + 1] for level in encoding))
                    for group in batched(ids, _OBJECTS_AT_ONCE, strict=False):
                        views = [resized_part(rough[id], canvas.labels.shape, slices) for id in group]
                        for id, logits in zip(group, self._redrawn(crop, own, views), strict=True):
                            if rider := riders.get(id):
                                person = resized_part(rider.logits, canvas.labels.shape, slices)
                                logits, riding = parted(logits, _parter()(own, logits > 0, person))
                                canvas.paint(rider.id, riding, slices)
                            canvas.paint(id, logits, slices)
        return [canvas.labels for canvas in canvases]

    def _crop_shape(self, height: int, width: int) -> tuple[int, int]:
        across = self.settings.short_side
        along = self.settings.side if max(height, width) > _SMALL_WINDOW else across
        return (along, across) if height > width else (across, along)

    def _redrawn(self, crop: np.ndarray, encoding: Encoding, views: list[np.ndarray]) -> Iterator[np.ndarray]:
        """From the rough logits of the objects in one window."""
        hints = np.stack([resize(view, (crop.shape[0] // 4, crop.shape[1] // 4)) for view in views])
        boxes = np.stack([box_prompt(hint) for hint in hints])
        masks = self.outliner(*map(devices.tensor, (crop[None], hints, boxes)), encoding)
        for view, mask in zip(views, devices.array(masks.clamp(ABSENT, -ABSENT)), strict=True):
            redrawn = resize(mask, view.shape)
            rough, fine = view > 0, redrawn > 0
            # SAM can lose a speck, or take its whole surroundings for it.
            yield redrawn if (rough & fine).sum() >= _LEAST_AGREEMENT * (rough | fine).sum() else view
