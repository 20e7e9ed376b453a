"""The record of one method's results for one sequence. It imports nothing heavy.

It says which frames of which footage they are for, so that a run replaces them only with newer ones for the
same; and it lists each file with its checksum, so that a user's edits are known. It lies outside the cache,
so that deleting the cache does not disown the results.
"""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel

from uvos.io.clips import MANIFESTS
from uvos.io.fingerprints import Snapshot
from uvos.io.footage import Footage, FrameSettings
from uvos.outputs.draft import Listing, is_present

_BY_FRAME = ("names", "times", "positions")
_SPARSE = 25
"""A stride at which any recording is within the limit on a run's frames."""
_PLACES = {
    "png": "masks/{}/{}",
    "zip": "masks/{}/{}.zip",
    "objects": "objects/{}/{}.csv",
    "overlay": "overlays/{}/{}.mp4",
    "mot": "exports/mot/{}/{}.txt",
    "youtube_vis": "exports/youtube_vis/{}/{}.json",
    "cutouts": "exports/cutouts/{}/{}",
}


class Part(BaseModel):
    """The frames that one run wrote, less those that later runs have replaced."""

    key: str = ""
    """The fingerprint of all that made them. Empty once they are not as that run left them."""
    footage: Footage
    doubtful: list[tuple[str, float]] = []
    """For each track that fell just short of being an object: its likeliest frame, and how likely."""
    benchmarks: list[str] = []
    strip: str = ""
    """Like ``benchmarks``, a path below the results that may have been deleted since."""


class Score(BaseModel):
    key: str = ""
    title: str
    """Of the sequences that were scored in one run with it."""
    among: int
    """How many those were."""
    sequence: str
    """Its name in the dataset."""
    truth: Snapshot | None = None
    date: float = 0
    figures: dict[str, Any]
    """The fields of a ``SequenceScore``."""


class Manifest(BaseModel):
    format: Literal[2] = 2
    source: Snapshot
    results: Path
    """Where the folder lay, so that footage that has moved along with it is found."""
    former_name: str = ""
    """The name that these results gave up when other footage took their file's place."""
    parts: list[Part]
    objects: int
    seconds: float = 0
    """What the jobs took, if their benchmarks are not known."""
    scores: dict[str, Score] = {}
    """By the dataset and protocol."""
    files: Listing = {}

    @classmethod
    def read(cls, results: Path, method: str, sequence: str) -> Self | None:
        """None if there is none, or if the user has deleted all that it lists."""
        file = results / manifest_file(method, sequence)
        manifest = cls.model_validate(json.loads(file.read_bytes())) if file.exists() else None
        return manifest if manifest and any((results / name).exists() for name in manifest.files) else None

    def job_keys(self) -> list[str]:
        """Of the jobs whose work stands."""
        return [*(part.key for part in self.parts), *(score.key for score in self.scores.values())]

    def text(self) -> str:
        # Not pydantic's JSON, which refuses file names that are not UTF-8.
        return json.dumps(self.model_dump(), default=str)


def places(method: str, sequence: str) -> dict[str, str]:
    """The file or folder of each kind of output, below the results."""
    return {kind: pattern.format(method, sequence) for kind, pattern in _PLACES.items()}


def files_in(listed: Iterable[str], place: str) -> list[str]:
    return [name for name in listed if name == place or name.startswith(f"{place}/")]


def manifest_file(method: str, sequence: str) -> Path:
    return Path(MANIFESTS, method, f"{sequence}.json")


def table_copy(method: str, sequence: str) -> Path:
    """The table of objects as it was written. Later parts add to it, whatever has become of the user's."""
    return Path(MANIFESTS, method, f"{sequence}.csv")


def listed_files(results: Path, method: str, sequence: str) -> Listing:
    """Of a manifest of either format: in the first, this is all that there is. Empty if it is unreadable."""
    try:
        stored = json.loads((results / manifest_file(method, sequence)).read_bytes())
    except FileNotFoundError, ValueError:
        return {}
    return stored.get("files", stored) if isinstance(stored, dict) else {}


def is_published(results: Path, method: str, sequence: str) -> bool:
    listed = listed_files(results, method, sequence)
    return bool(listed) and all(is_present(results / name, summed) for name, summed in listed.items())


def pick(footage: Footage, frames: Iterable[int]) -> Footage:
    """Some of its frames, and only what a manifest keeps of them: nothing of how they are decoded."""
    return _gather([(footage, frame) for frame in frames], footage.size, footage.notes)


def join(parts: Sequence[Footage]) -> Footage:
    """Each of their frames once, in the clip's order."""
    frames = {name: (part, frame) for part in parts for frame, name in enumerate(part.names)}
    notes = dict.fromkeys(note for part in parts for note in part.notes)
    return _gather(sorted(frames.values(), key=lambda each: each[0].positions[each[1]]), parts[0].size, notes)


def reopen(path: Path, recorded: Footage) -> Footage:
    """The frames that a manifest records, ready to be decoded again."""
    from uvos.io.decode import probe

    found = probe(path, FrameSettings(stride=_SPARSE))
    return found.model_copy(update={field: getattr(recorded, field) for field in _BY_FRAME})


def _gather(frames: Sequence[tuple[Footage, int]], size: tuple[int, int], notes: Iterable[str]) -> Footage:
    lists: dict[str, Any] = {
        field: [getattr(part, field)[frame] for part, frame in frames] for field in _BY_FRAME
    }
    return Footage(size=size, notes=list(notes), **lists)
