"""The costly pixels of a sequence's outputs: its masks as PNG, and its overlay.

A long clip's are drawn span by span into the cache, so that publishing it only puts them in place.
"""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from uvos.outputs.overlay import write_overlay_span
from uvos.outputs.published import Frame, Published
from uvos.outputs.storage import Encoder
from uvos.stage import Reader, Writer


class Pngs(NamedTuple):
    published: bytes
    found: bytes
    """Empty unless corrections or filters changed it."""


class MaskEncoder:
    def __init__(self, clip: Published) -> None:
        self._published, self._found = (Encoder(clip.highest, len(clip.footage)) for _ in range(2))

    def __call__(self, frame: Frame) -> Pngs | None:
        """None if the user has taken the mask away."""
        if (found := frame.found.labels) is None:
            return None
        return Pngs(self._published(found, frame.table), b"" if frame.table is None else self._found(found))


def draw(out: Writer, clip: Published, span: range, overlay: bool) -> None:
    """``clip`` must have no earlier parts. A mask is stored only where it differs from the one before."""
    assert clip.whole.result
    encode, last = MaskEncoder(clip), None
    for index in span:
        if (pngs := encode(clip.frame(index, clip.whole.result.mask(index)))) and pngs != last:
            for field, png in pngs._asdict().items():
                out.put(field, index, np.frombuffer(png, np.uint8))
            last = pngs
    with tempfile.TemporaryDirectory() as scratch:
        if overlay and write_overlay_span(file := Path(scratch, "span.mp4"), clip, span):
            out.put("overlay", span.start, np.fromfile(file, np.uint8))


class Drawn:
    """What ``draw`` stored for all of a clip's spans."""

    def __init__(self, stored: Reader, spans: Sequence[range]) -> None:
        self._stored, self._spans = stored, spans
        self._last: Pngs | None = None

    def pngs(self, frame: Frame) -> Pngs | None:
        """Frames must be asked for in order."""
        if self._stored.fields(frame.index):
            self._last = Pngs(*(self._stored.get(field, frame.index).tobytes() for field in Pngs._fields))
        return self._last

    def overlays(self) -> Iterator[bytes]:
        starts = (span.start for span in self._spans if "overlay" in self._stored.fields(span.start))
        return (self._stored.get("overlay", start).tobytes() for start in starts)
