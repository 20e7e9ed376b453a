"""A sequence's masks as PNG files, in a folder or an archive. Idle frames share one, coded once."""

import io
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from PIL import Image

from uvos.errors import UserError
from uvos.io.masks import MOST_PALETTE_OBJECTS, mask_path, read_mask, write_mask

type Store = Callable[[str, bytes], object]
"""Takes a frame's name and its PNG."""

MOST_LOOSE_MASKS = 1_000_000
"""A longer clip's go into an archive whatever the settings."""


@contextmanager
def in_folder(folder: Path) -> Iterator[Store]:
    folder.mkdir()
    yield lambda name, png: mask_path(folder, name).write_bytes(png)


@contextmanager
def in_zip(file: Path) -> Iterator[Store]:
    with zipfile.ZipFile(file, "w") as archive:
        yield lambda name, png: archive.writestr(zipfile.ZipInfo(f"{name}.png"), png)


class Encoder:
    def __init__(self, highest: int, length: int) -> None:
        """Of the clip's ids, and its number of frames."""
        self._highest, self._is_long = highest, length > MOST_LOOSE_MASKS
        self._last: tuple[np.ndarray | None, object, bytes] = None, None, b""

    def __call__(self, labels: np.ndarray, table: np.ndarray | None = None) -> bytes:
        """``table`` gives the id to write for each."""
        if labels is not self._last[0] or table is not self._last[1]:
            png = io.BytesIO()
            if self._is_long and self._highest <= MOST_PALETTE_OBJECTS and not labels.any():
                # One bit a pixel and no unused colours: a day's empty masks would take gigabytes.
                empty = Image.new("P", labels.shape[::-1])
                empty.putpalette([0, 0, 0])
                empty.save(png, "PNG")
            else:
                write_mask(png, labels if table is None else table.take(labels, mode="clip"), self._highest)
            self._last = labels, table, png.getvalue()
        return self._last[2]


class Stored:
    """Each method gives None for a mask that is gone or unreadable."""

    def __init__(self, masks: Path | zipfile.Path | None) -> None:
        self._masks = masks
        self.names = {file.name.removesuffix(".png") for file in masks.iterdir()} if masks else set()
        self._last: tuple[bytes | None, np.ndarray | None] = None, None

    def png(self, name: str) -> bytes | None:
        if self._masks and name in self.names:
            with suppress(OSError, zipfile.BadZipFile):
                return (self._masks / f"{name}.png").read_bytes()
        return None

    def labels(self, name: str) -> np.ndarray | None:
        if (png := self.png(name)) != self._last[0]:
            self._last = png, None
            if self._masks and png:
                with suppress(UserError):
                    self._last = png, read_mask(self._masks / f"{name}.png")
        return self._last[1]
