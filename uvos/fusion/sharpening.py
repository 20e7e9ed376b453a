"""Running SAM over the objects of a batch of frames."""

from pathlib import Path

import numpy as np

from uvos import devices, weights
from uvos.fusion.crops import ABSENT, Box, Logits, prompt, share_windows, square
from uvos.fusion.encoder import Encoder, Encoding
from uvos.fusion.sam import Outliner, load_sam
from uvos.fusion.stages import OutlineSettings
from uvos.io.frames import resize

_OBJECTS_AT_ONCE = 8
"""Each takes tens of MB in the decoder, and a flock has hundreds."""


class Sharpener:
    def __init__(self, settings: OutlineSettings, outliner: Path) -> None:
        self.side, self.windows = settings.side, settings.windows
        sam = load_sam()
        self.encoder = Encoder(sam)
        self.outliner = weights.load(Outliner(sam), outliner)

    def __call__(self, frames: list[tuple[np.ndarray, Logits]]) -> list[Logits]:
        """Each object's logits at its picture's size, from rough ones of any size."""
        enlarged = [
            {id: resize(values, image.shape) for id, values in rough.items()} for image, rough in frames
        ]
        crops, objects = [], []
        for (image, _), logits in zip(frames, enlarged, strict=True):
            boxes = {id: Box.around(values > 0) for id, values in logits.items()}
            windows = {id: box.with_margin(image.shape) for id, box in boxes.items() if box.area}
            for window, ids in share_windows(windows, self.windows):
                crops.append(square(image[window.slices], self.side))
                objects.append([logits[id][window.slices] for id in ids])
        if crops:
            with devices.inference():
                encoding = self.encoder(np.stack(crops))
                for index, (crop, views) in enumerate(zip(crops, objects, strict=True)):
                    own = Encoding(*(level[index : index + 1] for level in encoding))
                    for start in range(0, len(views), _OBJECTS_AT_ONCE):
                        self._redraw(crop, own, views[start : start + _OBJECTS_AT_ONCE])
        return enlarged

    def _redraw(self, crop: np.ndarray, encoding: Encoding, views: list[np.ndarray]) -> None:
        """Overwrite the rough logits of the objects in one window."""
        hints, boxes = map(np.stack, zip(*(prompt(view, self.side) for view in views), strict=True))
        masks = self.outliner(*map(devices.tensor, (crop[None], hints, boxes)), encoding)
        for view, mask in zip(views, devices.array(masks.clamp(ABSENT, -ABSENT)), strict=True):
            view[:] = resize(mask, view.shape)
