"""A results folder from Python."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Self, overload
from zipfile import Path as ZipPath

import numpy as np
import pandas as pd

from uvos.errors import UserError
from uvos.io.masks import open_masks, read_mask
from uvos.outputs.answers import Track
from uvos.outputs.manifest import join, places
from uvos.outputs.table import COLUMNS
from uvos.pipeline.answer_tables import EVENTS, TRACKS
from uvos.pipeline.holdings import Holdings
from uvos.pipeline.videos_table import uncell

_TEXT = ("video", "frame", "method", "clock", "kind", "kinds", "clip", "picture", "ids", "unit")
_UNKNOWN = {column: [""] for column in Track.model_fields if column not in _TEXT}


def load(results: str | Path = "results") -> Results:
    """What ``uvos run`` wrote. Each table and mask is read when it is first asked for."""
    return Results(Path(results).expanduser().resolve())


class Masks(Sequence[np.ndarray]):
    """One video's masks, each (H, W) ids. ``names`` and ``times`` are the frames', as in ``objects``."""

    def __init__(self, stored: Path | ZipPath, names: list[str], times: list[float]) -> None:
        self._stored, self.names, self.times = stored, names, times

    def __len__(self) -> int:
        return len(self.names)

    @overload
    def __getitem__(self, index: int) -> np.ndarray: ...
    @overload
    def __getitem__(self, index: slice) -> Self: ...
    def __getitem__(self, index: int | slice) -> np.ndarray | Self:
        if isinstance(index, slice):
            return type(self)(self._stored, self.names[index], self.times[index])
        return np.array(read_mask(self._stored / f"{self.names[index]}.png"))


class Results:
    def __init__(self, folder: Path) -> None:
        self.folder, self._holdings = folder, Holdings(folder)
        if not self._holdings.sequences:
            raise UserError(f"{folder}: holds no results")

    @cached_property
    def events(self) -> pd.DataFrame:
        return _read(self.folder / EVENTS)

    @cached_property
    def tracks(self) -> pd.DataFrame:
        return _read(self.folder / TRACKS)

    @cached_property
    def objects(self) -> pd.DataFrame:
        """Every table of objects, with the columns ``video`` and ``method``."""
        tables = [
            _read(self.folder / places(method, name)["objects"]).assign(video=name, method=method)
            for name, method, manifest in self._holdings
            if manifest.objects
        ]
        joined = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()
        return joined.reindex(columns=["video", *COLUMNS, "method"])

    def masks(self, video: str, method: str | None = None) -> Masks:
        """``method`` is needed only if the video has results of several."""
        if video not in self._holdings.sequences:
            raise UserError(f"{video}: no such video in {self.folder}; videos.csv lists their names")
        method = self._holdings.choose_method(video, method)
        footage = join([part.footage for part in self._holdings.sequences[video][method].parts])
        return Masks(open_masks(self.folder / places(method, video)["png"]), footage.names, footage.times)


def _read(file: Path) -> pd.DataFrame:
    """A video may be called 007 or NA."""
    try:
        return pd.read_csv(
            file, converters=dict.fromkeys(_TEXT, uncell), keep_default_na=False, na_values=_UNKNOWN
        )
    except FileNotFoundError as error:
        raise UserError(f"{file}: no such table; `uvos run` writes it") from error
