"""The record of one method's results for one sequence. It imports nothing heavy.

It says which frames of which footage they are for, so that a run replaces them only with newer ones for the
same; and it lists each file with its checksum, so that a user's edits are known. It lies outside the cache,
so that deleting the cache does not disown the results.
"""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from pydantic import BaseModel

from uvos.io.clips import MANIFESTS
from uvos.io.fingerprints import Snapshot
from uvos.io.footage import Footage, FrameSettings
from uvos.outputs.answers import Answers
from uvos.outputs.draft import Listing, is_present

_BY_FRAME = ("names", "times", "positions")
_SPARSE = 25
"""A stride at which any recording is within the limit on a run's frames."""
_PLACES = {
    "png": "masks/{}/{}",
    "zip": "masks/{}/{}.zip",
    "objects": "objects/{}/{}.csv",
    "overlay": "overlays/{}/{}.mp4",
    "events": "events/{}/{}",
    "cvat": "exports/cvat/{}/{}.zip",
    "coco": "exports/coco/{}/{}",
    "yolo": "exports/yolo/{}/{}",
    "mot": "exports/mot/{}/{}.txt",
    "youtube_vis": "exports/youtube_vis/{}/{}.json",
    "youtube_vis_frames": "exports/youtube_vis/{}/{}",
    "mot_challenge": "exports/mot_challenge/{}/data/{}.txt",
    "mots": "exports/mots/{}/data/{}.txt",
    "movement": "exports/movement/{}/{}.csv",
    "matte": "exports/matte/{}/{}.mov",
    "subject": "exports/subject/{}/{}.mov",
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
    skipped: list[tuple[int, int]] = []
    """The first and last position of each run of idle frames that have no picture in the overlay."""
    knows_camera: bool = False
    """Whether the camera's motion was measured."""
    camera_motion: str | None = None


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
    outputs: dict[str, Any] | None = None
    """The settings of the latest run. Like all that follows, they are missing from older manifests."""
    working_shape: tuple[int, int] | None = None
    answers: Answers | None = None
    found_table: int | None = None
    """The checksum of the table of objects before corrections and filters."""
    relabelled: bool = False
    """Whether those changed any mask."""
    corrections: str = ""
    """The fingerprint of this method's corrections, when it was last written."""
    applied: list[str] = []
    """Those corrections, as text."""
    notes: list[str] = []
    """On the ones that could not be applied."""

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
    folder = f"{place}/"
    return [name for name in listed if name == place or name.startswith(folder)]


def manifest_file(method: str, sequence: str) -> Path:
    return Path(MANIFESTS, method, f"{sequence}.json")


class Records(NamedTuple):
    """What later parts and corrections start from, whatever has become of the cache and the user's files."""

    table: Path
    """Of the objects as they were found."""
    masks: Path
    """As they were found, of the frames that corrections or filters have changed."""
    camera: Path


def records(method: str, sequence: str) -> Records:
    return Records(*(Path(MANIFESTS, method, f"{sequence}.{suffix}") for suffix in ("csv", "zip", "npy")))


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


def as_recorded(footage: Footage, notes: Iterable[str]) -> Footage:
    """What a manifest keeps of it, which is nothing of how it is decoded; with more ``notes``."""
    return footage.model_copy(update={"index": None, "levels": None, "notes": [*footage.notes, *notes]})


def pick(footage: Footage, frames: Iterable[int]) -> Footage:
    """Some of its frames, as a manifest keeps them."""
    return _gather([(footage, frame) for frame in frames], footage, footage.notes)


def join(parts: Sequence[Footage]) -> Footage:
    """Each of their frames once, in the clip's order."""
    frames = {name: (part, frame) for part in parts for frame, name in enumerate(part.names)}
    notes = dict.fromkeys(note for part in parts for note in part.notes)
    return _gather(sorted(frames.values(), key=lambda each: each[0].positions[each[1]]), parts[0], notes)


def reopen(path: Path, recorded: Footage) -> Footage:
    """The frames that a manifest records, ready to be decoded again."""
    from uvos.io.decode import probe

    return with_frames(probe(path, FrameSettings(stride=_SPARSE)), recorded)


def with_frames(decodable: Footage, chosen: Footage) -> Footage:
    return decodable.model_copy(update={field: getattr(chosen, field) for field in _BY_FRAME})


def _gather(frames: Sequence[tuple[Footage, int]], like: Footage, notes: Iterable[str]) -> Footage:
    lists: dict[str, Any] = {
        field: [getattr(part, field)[frame] for part, frame in frames] for field in _BY_FRAME
    }
    return Footage(size=like.size, ignore=like.ignore, watch=like.watch, notes=list(notes), **lists)
