"""One sequence's boxes from a MOTChallenge file, and which of them count, as TrackEval has it."""

import configparser
import math
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from uvos.errors import UserError
from uvos.io import mot
from uvos.io.text import read_text

_FRAME, _ID, _BOX, _FLAG, _CLASS = 0, 1, slice(2, 6), 6, 7
_COLUMNS = "frame, id, left, top, width, height"
_COLUMNS_WITH_CLASSES = (8, 9)  # MOT15 has ten, of which the last three are world coordinates.
_NO_CLASS, _PEDESTRIAN, _LAST_CLASS = -1, 1, 13
_DISTRACTORS = (2, 7, 8, 12)  # A person on a vehicle, a static person, a distractor, a reflection.
_NON_MOTORISED_VEHICLE = 6  # A distractor in MOT20 alone.


class MotTruth:
    """Each array has a row for each line of the file. Frames and pixels count from 1."""

    length: int | None
    """In frames. Like the frames' height and width, it is known only from ``seqinfo.ini``."""
    size: tuple[int, int] | None

    def __init__(self, truth: Path) -> None:
        if not (file := mot.labels_file(truth)):
            raise UserError(f"{truth / mot.LABELS}: missing from the ground truth")
        self.file, self.info = file, mot.info_file(file)
        self.length, self.size = _read_info(self.info) if self.info else (None, None)
        lines = dict(_read_rows(file, self.length))
        table = np.array(list(lines.values())) if lines else np.empty((0, _BOX.stop))
        self._frames, self.ids = table[:, _FRAME].astype(int), table[:, _ID].astype(int)
        self.boxes = table[:, _BOX]
        self.last_frame = int(self._frames.max(initial=0))
        self.scored = table[:, _FLAG] != 0 if table.shape[1] > _FLAG else np.ones(len(table), bool)
        self.distractor = np.zeros(len(table), bool)
        if table.shape[1] in _COLUMNS_WITH_CLASSES and (table[:, _CLASS] != _NO_CLASS).any():
            self._heed_classes(table[:, _CLASS], list(lines))

    def _heed_classes(self, classes: np.ndarray, lines: list[int]) -> None:
        advice = f"to score every box, set its class to {_PEDESTRIAN}"
        if len(unknown := np.flatnonzero(~np.isin(classes, range(_PEDESTRIAN, _LAST_CLASS + 1)))):
            line, value = lines[unknown[0]], classes[unknown[0]]
            raise UserError(f"{self.file}: line {line}: MOTChallenge has no class {value:g}; {advice}")
        if _PEDESTRIAN not in classes:
            raise UserError(f"{self.file}: has no pedestrian, the one class that counts; {advice}")
        mot20 = mot.benchmark_of([mot.name_of(self.file)]) == "MOT20"
        self.scored &= classes == _PEDESTRIAN
        self.distractor = np.isin(classes, _DISTRACTORS + (_NON_MOTORISED_VEHICLE,) * mot20)

    def rows(self, frame: int) -> np.ndarray:
        return np.flatnonzero(self._frames == frame)

    def draw(self, frame: int, size: tuple[int, int]) -> np.ndarray:
        """(H, W) ids from 1: the boxes that count, filled, with the smaller in front."""
        ids, rows = np.zeros(size, np.int32), self.rows(frame)
        distinct = np.unique(self.ids[self.scored])
        for row in sorted(rows[self.scored[rows]], key=lambda row: -self.boxes[row, 2:].prod()):
            start, extent = self.boxes[row, :2] - 1, self.boxes[row, 2:]
            (left, top), (right, bottom) = np.rint([start, start + extent]).clip(0).astype(int)
            ids[top:bottom, left:right] = distinct.searchsorted(self.ids[row]) + 1
        return ids


def _read_rows(file: Path, length: int | None) -> Iterator[tuple[int, list[float]]]:
    """Each line's number and values. Like TrackEval, it takes commas, semicolons, tabs or spaces."""
    seen, columns = set(), 0
    for number, line in enumerate(read_text(file).splitlines(), 1):
        if not (line := line.replace('"', "").strip().rstrip(",; \t")):
            continue
        separator = next((each for each in ";," if each in line), r"\s+")
        try:
            row = [float(value) for value in re.split(separator, line)]
        except ValueError:
            row = []
        columns = columns or len(row)
        if len(row) < _BOX.stop or not all(map(math.isfinite, row)):
            fault = f"expected numbers that begin with {_COLUMNS}, not {line[:60]!r}"
        elif len(row) != columns:
            fault = f"has {len(row)} columns, but the lines above have {columns}"
        elif (row[_FRAME], row[_ID]) in seen:
            fault = f"id {row[_ID]:g} is in frame {row[_FRAME]:g} twice"
        else:
            fault = _fault_in(row, length)
        if fault:
            raise UserError(f"{file}: line {number}: {fault}")
        seen.add((row[_FRAME], row[_ID]))
        yield number, row


def _fault_in(row: list[float], length: int | None) -> str:
    frame, id_, rest = row[_FRAME], row[_ID], row[_FLAG:]
    if not frame.is_integer() or not id_.is_integer():
        return f"frame {frame:g} and id {id_:g} must be whole numbers"
    if frame < 1:
        return f"frame {frame:g}, but MOTChallenge's frames count from 1"
    if length and frame > length:
        return f"frame {frame:g}, but {mot.INFO} gives {length} frames"
    if rest and 0 < abs(rest[0]) < 1:  # TrackEval would round it down, and so drop the box unannounced.
        return f"confidence {rest[0]:g}, but in ground truth it is 1 to score a box or 0 to ignore it"
    return ""


def _read_info(file: Path) -> tuple[int, tuple[int, int] | None]:
    """The number of frames, and their height and width if it gives them."""
    parser = configparser.ConfigParser()
    try:
        parser.read_string(read_text(file))
        length = parser.getint("Sequence", "seqLength")
        height, width = (parser.getint("Sequence", key, fallback=0) for key in ("imHeight", "imWidth"))
    except (configparser.Error, ValueError) as error:
        raise UserError(
            f"{file}: expected [Sequence], with whole numbers for seqLength and the size"
        ) from error
    return length, (height, width) if height and width else None
