"""One method's score files, gathered by sequence."""

import csv
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path
from statistics import fmean

from uvos.io.text import cell

_HEADLINES = {"cdnet": ("f_measure", "F-measure"), "mot": ("hota", "HOTA")}


class MethodScores:
    """Figures are in per cent, and averaged over a sequence's objects."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.summary = next(read_rows(folder / "summary.csv"))
        cdnet = self.summary["protocol"] == "cdnet"
        column, self.headline_label = _HEADLINES.get(self.summary["protocol"], ("jf_mean", "J&F"))
        categories = folder / "categories.csv"
        self.categories = list(read_rows(categories)) if cdnet and categories.exists() else []
        self._headlines = defaultdict(list)
        for row in read_rows(folder / "sequences.csv"):
            if row[column]:
                self._headlines[row["sequence"]].append(float(row[column]))

    def headline(self, sequence: str) -> float | None:
        values = self._headlines.get(cell(sequence))
        return fmean(values) if values else None

    def j_by_frame(self, sequences: Collection[str]) -> dict[str, dict[str, float]]:
        """By sequence, then by the frame's name as it stands in a CSV file."""
        found: dict[str, dict[str, list[float]]] = {cell(sequence): {} for sequence in sequences}
        for row in read_rows(self._folder / "frames.csv"):
            if row["sequence"] in found:
                found[row["sequence"]].setdefault(row["frame"], []).append(float(row["j"]))
        return {name: {frame: fmean(j) for frame, j in found[cell(name)].items()} for name in sequences}


def read_rows(file: Path) -> Iterator[dict[str, str]]:
    with file.open(newline="", encoding="utf-8") as lines:
        yield from csv.DictReader(lines)
