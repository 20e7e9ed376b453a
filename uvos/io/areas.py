"""Parts of the frame to watch or to ignore: boxes, polygons and painted pictures."""

import math
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator

from uvos.errors import UserError

if TYPE_CHECKING:
    import numpy as np

type Box = tuple[float, float, float, float]
"""Left, top, right and bottom. Like every position here, in fractions of the frame."""
type Rings = tuple[tuple[tuple[float, float], ...], ...]
"""Polygons, of which one inside another is a hole."""

_DARK, _BRIGHT = 64, 192
"""Of 255. A painted picture is under the one or over the other, but for the edges of the brush."""
_MOST_UNCLEAR = 0.1
"""The share of its pixels that may lie between."""
_TOLERANCE = 1
"""Pixels by which a traced outline may cut corners."""
_SUBPIXEL_BITS = 4


def _read_area(value: Any) -> Box | Rings:
    """A picture becomes outlines at once, so that its content is in the cache keys."""
    if isinstance(value, str | Path):
        try:
            return _trace(Path(value).expanduser())
        except UserError as error:
            raise ValueError(str(error)) from error
    try:
        is_box = not isinstance(value[0], list | tuple)
        is_polygon = not (is_box or isinstance(value[0][0], list | tuple))
        given = [(value[:2], value[2:])] if is_box else [value] if is_polygon else value
        rings = tuple(tuple((float(x), float(y)) for x, y in ring) for ring in given)
    except TypeError, ValueError, LookupError:
        raise ValueError(
            f"each area is [left, top, right, bottom], a list of corners [x, y] or a picture, not {value}"
        ) from None
    if not all(0 <= fraction <= 1 for ring in rings for point in ring for fraction in point):
        raise ValueError(f"positions are fractions of the frame, from 0 to 1, not {value}")
    if is_polygon and len(set(rings[0])) < 3:
        raise ValueError(f"a polygon needs three corners, not {value}")
    if not is_box:
        return rings
    [[(left, top), (right, bottom)]] = rings
    if left >= right or top >= bottom:
        raise ValueError("each box is [left, top, right, bottom], with left < right, top < bottom")
    return left, top, right, bottom


Area = Annotated[Box | Rings, BeforeValidator(_read_area)]


def _trace(picture: Path) -> Rings:
    """The area is what is opaque or, if all is, what is bright."""
    import cv2
    import numpy as np
    from PIL import ImageOps

    from uvos.io.stills import open_picture

    with open_picture(picture) as image:
        pixels = np.asarray(ImageOps.exif_transpose(image).convert("RGBA"))
    paint = pixels[..., 3] if pixels[..., 3].min() < _DARK else pixels[..., :3].max(2)
    if ((paint > _DARK) & (paint < _BRIGHT)).mean() > _MOST_UNCLEAR or np.ptp(paint) < _BRIGHT - _DARK:
        raise UserError(f"{picture}: expected an area painted in white on black, or on a transparent layer")
    outlines, _ = cv2.findContours((paint > 127).view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    # The outermost pixels stand for the frame's very edge, whatever the sizes of the two.
    size = paint.shape[::-1]
    last = np.subtract(size, 1).clip(1)
    corners = (cv2.approxPolyDP(outline, _TOLERANCE, True)[:, 0] / last for outline in outlines)
    return tuple(tuple(map(tuple, ring.round(5).tolist())) for ring in corners)


@lru_cache(4)
def left_out(
    watch: tuple[Box | Rings, ...], ignore: tuple[Box | Rings, ...], height: int, width: int
) -> np.ndarray:
    """(height, width) bool: what is ignored, and all that is not watched if anything is."""
    ignored = _covered(ignore, height, width)
    return ignored | ~_covered(watch, height, width) if watch else ignored


def _covered(areas: tuple[Box | Rings, ...], height: int, width: int) -> np.ndarray:
    import cv2
    import numpy as np

    covered = np.zeros((height, width), np.uint8)
    for area in areas:
        match area:
            case (float(left), float(top), float(right), float(bottom)):
                rows = slice(int(top * height), math.ceil(bottom * height))
                covered[rows, int(left * width) : math.ceil(right * width)] = 1
            case rings:
                scale = np.array([width - 1, height - 1]) * 2**_SUBPIXEL_BITS
                corners = [np.rint(np.multiply(ring, scale)).astype(np.int32) for ring in rings]
                cv2.fillPoly(covered, corners, 1, shift=_SUBPIXEL_BITS)
    return covered.view(bool)
