"""Gathering a method's scores, from whichever runs, into tables. It imports nothing heavy.

Only scores on one dataset and under one protocol can be averaged, so each such set has tables of its own.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from uvos.io.datasets import OWN_LABELS
from uvos.io.text import cell
from uvos.outputs.draft import Listing, checksum
from uvos.outputs.manifest import Manifest, Score
from uvos.report.run import ScoreLink
from uvos.report.scores import read_rows

SCORE_FILES = ("summary.csv", "sequences.csv", "frames.csv")
_SUBSET = re.compile(r", \d+-sequence subset")
_EARLIER = ", earlier footage"


@dataclass(frozen=True)
class ScoreSet(ScoreLink):
    scores: Mapping[str, Score]
    """By the sequence's name."""

    @property
    def title(self) -> str:
        """It must not pass for the whole of a benchmark unless it is."""
        widest, count = max(self.scores.values(), key=lambda score: score.among), len(self.scores)
        title = widest.title
        if count > widest.among:
            title = _SUBSET.sub(f", {count}-sequence subset", title)
        elif count < widest.among:
            title += f", only {count} of {widest.among} sequences"
        return title + _EARLIER * self.on.endswith(_EARLIER)

    def unchanged(self, results: Path, listed: Listing) -> list[str]:
        """The files that these very scores were recovered from. Written again, they would round twice."""
        files = [f"{self.folder}/{file}" for file in SCORE_FILES]
        if any(score.key for score in self.scores.values()):
            return []
        if any(checksum(results / file) != listed.get(file, -1) for file in files):
            return []
        tabled = {row["sequence"] for row in read_rows(results / self.folder / "sequences.csv")}
        return files if tabled == set(map(cell, self.scores)) else []

    def write(self, results: Path) -> str:
        """Returns the figures for the console."""
        from uvos.scoring.sequence import SequenceScore
        from uvos.scoring.summary import combine

        figures = (
            SequenceScore.from_fields(each.figures | {"name": name}) for name, each in self.scores.items()
        )
        scores = combine(figures, self.title)
        scores.write(results / self.folder)
        return f"{self.method} on {scores}"


def scored_on(title: str, protocol: str) -> str:
    return f"{_SUBSET.sub('', title)}, protocol {protocol}"


def gather(method: str, manifests: Mapping[str, Manifest], first: str | None) -> Iterator[ScoreSet]:
    """``scores/<method>/`` has the set ``first``, or else the latest. The others have folders within it."""
    sets: dict[str, dict[str, Score]] = defaultdict(dict)
    for on in {on for manifest in manifests.values() for on in manifest.scores}:
        own = {name: manifest.scores[on] for name, manifest in manifests.items() if on in manifest.scores}
        newest = {each.sequence: name for name, each in sorted(own.items(), key=lambda item: item[1].date)}
        for name, score in own.items():
            # Two clips of a user's may share a name. Two of a dataset's, or of unknown footage, are one.
            twice = newest[score.sequence] != name and (score.title != OWN_LABELS or not score.key)
            sets[on + _EARLIER * (twice or bool(manifests[name].former_name))][name] = score

    def precedence(on: str) -> tuple[bool, bool, float, str]:
        return on != first, on.endswith(_EARLIER), -max(score.date for score in sets[on].values()), on

    for index, on in enumerate(sorted(sets, key=precedence)):
        inner = "/" + re.sub(r"\W+", "-", on.lower()) if index or on.endswith(_EARLIER) else ""
        yield ScoreSet(method, on, f"scores/{method}{inner}", sets[on])
