"""The record of what belongs to no one sequence: the summary's files, and the videos that failed."""

import json
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from uvos.io.clips import MANIFESTS
from uvos.outputs.draft import Draft, Listing, checksum
from uvos.outputs.manifest import listed_files
from uvos.pipeline.plan import Rename
from uvos.pipeline.videos_table import read_videos

LEDGER = Path(MANIFESTS, ".summary.json")
SCORES_MANIFEST = ".scores"
"""Format 1 had no ledger, but listed each method's scores as if they were a sequence of this name."""


class Failure(BaseModel):
    path: Path
    error: str
    frames: int = 0


class Ledger(BaseModel):
    files: Listing = {}
    describes: str = ""
    """The fingerprint of the holdings that the summary is of."""
    failures: dict[str, Failure] = {}
    """By name, the videos whose latest run failed."""
    renames: list[Rename] = []
    """Those since videos.csv was written, which the user's notes in it have yet to follow."""
    methods: list[str] = []
    """The last run's. With what it was ``scored_on`` and its ``note``, they shape the summary."""
    scored_on: str | None = None
    note: str = ""

    @classmethod
    def read(cls, results: Path) -> Self:
        try:
            return cls.model_validate(json.loads((results / LEDGER).read_bytes()))
        except FileNotFoundError, ValueError:
            return cls._recover(results)

    def save(self, draft: Draft) -> None:
        draft.record(LEDGER, json.dumps(self.model_dump(), default=str))

    @classmethod
    def _recover(cls, results: Path) -> Self:
        files: dict[str, int | None] = {}
        for manifest in (results / MANIFESTS).glob(f"*/{SCORES_MANIFEST}.json"):
            listed = listed_files(results, manifest.parent.name, manifest.stem)
            if all(checksum(results / name) == summed for name, summed in listed.items()):
                files |= listed
        failures = {
            name: Failure(path=Path(row["path"]), error=row.get("error", ""))
            for name, row in read_videos(results).items()
            if row.get("status") == "failed" and row.get("path")
        }
        return cls(files=files, failures=failures)
