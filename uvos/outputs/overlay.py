"""Objects drawn over the frames."""

from bisect import bisect_left
from collections.abc import Iterable, Mapping
from math import ceil
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from uvos.io.masks import colours
from uvos.outputs.encoding import GROUP, H264, QUICK_H264, splice, write_video
from uvos.outputs.objects import Region, regions

if TYPE_CHECKING:
    from uvos.outputs.published import Published

_WHITE, _BLACK = (255, 255, 255), (0, 0, 0)
_FONT, _FONT_SCALE = cv2.FONT_HERSHEY_SIMPLEX, 0.55


def draw_objects(rgb: np.ndarray, labels: np.ndarray | None) -> np.ndarray:
    """The picture dimmed, with each object tinted in its mask's colour, outlined and numbered."""
    drawn = cv2.convertScaleAbs(rgb, alpha=0.72)
    if labels is None:
        return drawn
    for region in regions(labels):
        window = region.window(2)
        patch, inside = drawn[window], (labels[window] == region.id).view(np.uint8)
        tinting = np.column_stack([0.7 * np.eye(3), 0.5 * _tint(region.id)])
        cv2.copyTo(cv2.transform(rgb[window], tinting), inside, patch)
        outlines, _ = cv2.findContours(inside, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        cv2.drawContours(patch, outlines, -1, _WHITE, 1, cv2.LINE_AA)
        summit = _summit(labels, region), max(14, region.top - 4)
        cv2.putText(drawn, str(region.id), summit, _FONT, _FONT_SCALE, _WHITE, 2, cv2.LINE_AA)
    return drawn


def draw_outlines(rgb: np.ndarray, labels: np.ndarray, kinds: Mapping[int, str]) -> np.ndarray:
    """The lines run just outside the objects, which stay as they are, so that one can tell what they are."""
    drawn = rgb.copy()
    for region in regions(labels):
        colour, window = _tint(region.id).clip(max=255).tolist(), region.window(6)
        grown = cv2.dilate((labels[window] == region.id).view(np.uint8), np.ones((5, 5), np.uint8))
        outlines, _ = cv2.findContours(grown, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        for ink, thickness in ((_WHITE, 2), (colour, 1)):
            cv2.drawContours(drawn[window], outlines, -1, ink, thickness, cv2.LINE_AA)
        caption = f"{region.id} {kinds.get(region.id, '')}".strip()
        (width, height), _ = cv2.getTextSize(caption, _FONT, _FONT_SCALE, 1)
        left = max(0, min(_summit(labels, region) - width // 2, rgb.shape[1] - width - 4))
        bottom = max(height + 4, region.top - 5)
        cv2.rectangle(drawn, (left, bottom - height - 4), (left + width + 4, bottom), _BLACK, cv2.FILLED)
        cv2.putText(drawn, caption, (left + 2, bottom - 4), _FONT, _FONT_SCALE, _WHITE, 1, cv2.LINE_AA)
    return drawn


def write_overlay(file: Path, clip: Published, old: Path | None = None, changed: Iterable[int] = ()) -> None:
    """``old`` is an overlay of the same frames, in which only those near the ``changed`` are drawn again."""
    shown = clip.source.pictured
    if old:
        groups = set(((np.searchsorted(shown, list(changed), "right") - 1) // GROUP).tolist()) or {0}
        patch = file.with_suffix(".patch")
        _encode(patch, clip, [frame for index, frame in enumerate(shown) if index // GROUP in groups])
        spliced = splice(file, old, patch, groups)
        patch.unlink()
        if spliced:
            return
    _encode(file, clip, shown)


def write_overlay_span(file: Path, clip: Published, span: range) -> bool:
    """The groups of pictures that begin in ``span``, if any do."""
    shown = clip.source.pictured
    first, stop = (GROUP * ceil(bisect_left(shown, end) / GROUP) for end in (span.start, span.stop))
    if frames := shown[first:stop]:
        _encode(file, clip, frames)
    return bool(frames)


def _encode(file: Path, clip: Published, frames: list[int]) -> None:
    times, source = clip.footage.times, clip.source
    codec = QUICK_H264 if 2 * len(source.pictured) < len(times) else H264
    pictures = map(draw_objects, source.working(frames), map(clip.working_labels, frames), strict=True)
    write_video(file, pictures, times, codec, source.threads, frames)


def _summit(labels: np.ndarray, region: Region) -> int:
    """The column of its highest point."""
    return int((labels[region.top] == region.id).argmax())


def _tint(id_: int) -> np.ndarray:
    return np.sqrt(colours(id_) * 290.0)  # DAVIS's palette is dark
