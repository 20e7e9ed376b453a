"""A manifest from what else the folder holds, for one that is of format 1 or was lost in a power cut.

Format 1 lists only files and their checksums. Which footage they are of, the cache can tell. Where it
cannot, the footage stays unknown, so that no run takes those results for its own and replaces them.
"""

import json
import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from re import fullmatch
from typing import Any

from uvos.errors import UserError
from uvos.io.clips import natural_order
from uvos.io.fingerprints import UNKNOWN, Snapshot, digest
from uvos.io.footage import Footage, FrameSettings
from uvos.io.text import cell
from uvos.outputs.draft import Listing, checksum, is_present
from uvos.outputs.manifest import Manifest, Part, Score, files_in, listed_files, pick, places, records
from uvos.pipeline.gathering import SCORE_FILES, scored_on
from uvos.pipeline.ledger import Ledger
from uvos.pipeline.videos_table import Rows, read_videos, uncell
from uvos.report.scores import read_rows

_COUNTS = ("spurious_ids", "extracted", "proposals")
_SHARES = ("t_mean", "merged_j", "merged_f", "precision", "recall", "merged_precision", "merged_recall")
"""Between them, the measures of a whole sequence in format 1's scores."""


class Recovery:
    def __init__(self, results: Path, ledger: Ledger) -> None:
        self._results, self._ledger = results, ledger
        self._scores: dict[str, dict[str, Score]] = {}

    def manifest(self, method: str, sequence: str) -> Manifest | None:
        """None if the user has deleted all of its files."""
        results, place = self._results, places(method, sequence)
        files = listed_files(results, method, sequence) or dict.fromkeys(self._found(place))
        if not any((results / name).exists() for name in files):
            return None
        names, size = self._masks(place, files)
        tabled = self._table([records(method, sequence).table, Path(place["objects"])], files)
        ids, times = tabled or (self._ids_in_masks(place, names), {})
        row = self._videos.get(sequence, {})
        source, parts = (tabled and self._from_cache(method, sequence, names)) or (
            Snapshot(path=Path(row.get("path") or UNKNOWN)),
            [Part(footage=_plain_footage(names, size, times))],
        )
        score = self._method_scores(method).get(cell(sequence))
        seconds = row.get("seconds", "")
        return Manifest(
            source=source,
            results=results,
            parts=parts,
            objects=len(ids),
            seconds=float(seconds) if fullmatch(r"\d+(\.\d+)?", seconds) else 0,
            scores={scored_on(score.title, score.figures["protocol"]): score} if score else {},
            files=files,
        )

    def _found(self, place: dict[str, str]) -> Iterator[str]:
        for path in (self._results / each for each in place.values()):
            for file in (
                sorted(filter(_is_output, path.rglob("*"))) if path.is_dir() else filter(Path.exists, [path])
            ):
                yield str(file.relative_to(self._results))

    def _masks(self, place: dict[str, str], files: Listing) -> tuple[list[str], tuple[int, int]]:
        """Their names, and their size."""
        from uvos.io.masks import open_masks, read_mask

        names, size = [Path(name).stem for name in files_in(files, place["png"])], (0, 0)
        with suppress(UserError, StopIteration):
            masks = open_masks(self._results / place["png"])
            present = [mask for mask in masks.iterdir() if mask.suffix == ".png"]
            names = names or [mask.stem for mask in present]
            size = read_mask(next(iter(present))).shape
        return sorted(names, key=natural_order), size

    def _table(self, copies: list[Path], files: Listing) -> tuple[set[int], dict[str, float]] | None:
        """The ids and the frames' times, from a table of objects that is as it was written."""
        from uvos.outputs.table import read_table

        summed = files.get(str(copies[-1]))
        for table in (self._results / copy for copy in copies):
            if is_present(table) and summed in (None, checksum(table)):
                with suppress(ValueError):
                    ids, times = set[int](), {}
                    for name, time, objects in read_table(table):
                        ids.update(region.id for region, _ in objects)
                        times[name] = time
                    return ids, times
        return None

    def _ids_in_masks(self, place: dict[str, str], names: list[str]) -> set[int]:
        from uvos.io.masks import open_masks, read_mask
        from uvos.outputs.objects import regions

        ids: set[int] = set()
        with suppress(UserError):
            masks = open_masks(self._results / place["png"])
            for name in names:
                with suppress(UserError):
                    ids.update(region.id for region in regions(read_mask(masks / f"{name}.png")))
        return ids

    def _from_cache(self, method: str, sequence: str, names: list[str]) -> tuple[Snapshot, list[Part]] | None:
        """The footage and the parts, if the runs that the cache knows of account for every mask."""
        left, sources, parts = set(names), [], []
        for _, video, steps in sorted(self._published[method, sequence], key=lambda each: -each[0]):
            own = f"{video['id']}/{video['content']}"
            with suppress(OSError, ValueError):
                stored = self._results / f"cache/frames/{next(iter(steps))}/{own}.json"
                footage = Footage.model_validate_json(stored.read_bytes())
                if frames := [frame for frame, name in enumerate(footage.names) if name in left]:
                    left -= set(footage.names)
                    sources.append(video.get("source") or video)
                    parts.append(Part(footage=pick(footage, frames)))
        return (Snapshot.model_validate(sources[0]), parts[::-1]) if parts and not left else None

    @cached_property
    def _published(self) -> dict[tuple[str, str], list[tuple[int, dict[str, Any], dict[str, Any]]]]:
        """By method and sequence: the date of each ``publish`` job, and its plan's video and steps.

        A job is known by its strip, which stays as long as its masks do. Its receipt may go sooner.
        """
        found = defaultdict(list)
        for file in (self._results / "cache/plans").glob("*.json"):
            with suppress(ValueError):
                plan = json.loads(file.read_bytes())
                for video in plan["videos"].values():
                    for method, variant in plan["variants"].items():
                        name = f"{video['id']}/{digest(variant['key'], video['content'])}.strip"
                        if (strip := self._results / "cache/publish" / method / name).exists():
                            found[method, video["name"]].append(
                                (strip.stat().st_mtime_ns, video, plan.get("stages") or plan["steps"])
                            )
        return found

    @cached_property
    def _videos(self) -> Rows:
        return read_videos(self._results)

    def _method_scores(self, method: str) -> dict[str, Score]:
        if method not in self._scores:
            names = [f"scores/{method}/{file}" for file in SCORE_FILES]
            intact = all(checksum(self._results / name) == self._ledger.files.get(name, -1) for name in names)
            self._scores[method] = _read_scores(*(self._results / name for name in names)) if intact else {}
        return self._scores[method]


def _is_output(file: Path) -> bool:
    """In a folder of masks, whatever is no PNG is the user's."""
    return file.is_file() and (file.suffix == ".png" or file.parents[2].name != "masks")


def _plain_footage(names: list[str], size: tuple[int, int], times: dict[str, float]) -> Footage:
    """Enough for the report. Frames without an object have no recorded time, and take one in between."""
    import numpy as np

    frames = range(len(names))
    known = {frame: times[cell(name)] for frame, name in enumerate(names) if cell(name) in times}
    if len(known) < 2:
        known = {0: 0.0, 1: 1 / FrameSettings().rate}
    (first, *_, last), seconds = list(known), list(known.values())
    step = (seconds[-1] - seconds[0]) / max(1, last - first)
    beyond = step * (np.array(frames) - np.clip(frames, first, last))
    estimated = np.interp(frames, list(known), seconds) + beyond
    return Footage(size=size, names=names, times=estimated.tolist(), positions=list(frames))


def _read_scores(summary: Path, sequences: Path, frames: Path) -> dict[str, Score]:
    """By the sequence's name as it stands in the tables, which hold all that a score is made of."""
    (total,) = read_rows(summary)
    if total["protocol"] in ("cdnet", "mot"):  # Not so under these.
        return {}
    title = fullmatch(
        r"(.*?)(?:, only \d+ of (\d+) sequences)?(?:, semi-supervised labels)?", total["dataset"]
    )
    assert title
    by_frame: dict[tuple[str, str], list[dict[str, str]]] = defaultdict(list)
    for row in read_rows(frames):
        by_frame[row["sequence"], row["object"]].append(row)
    scores: dict[str, Score] = {}
    for row in read_rows(sequences):
        name, own = row["sequence"], by_frame[row["sequence"], row["object"]]
        measures: dict[str, float] = {
            column: int(value) if column in _COUNTS else float(value or math.nan) / 100
            for column, value in row.items()
            if column in _COUNTS + _SHARES
        }
        figures: dict[str, Any] = {
            "name": name,
            "protocol": total["protocol"],
            "objects": [],
            "measures": measures,
        }
        figures["frames"] = [uncell(each["frame"]) for each in own]
        among = int(title[2] or total["sequences"])
        score = scores.setdefault(
            name, Score(title=title[1], among=among, sequence=uncell(name), figures=figures)
        )
        if own:  # A clip in which nothing moves has a row, but no object.
            shares = {measure: [float(each[measure]) / 100 for each in own] for measure in "jf"}
            switches = int(row["id_switches"]) if row.get("id_switches") else None
            ids = {"label": int(row["object"]), "matched": int(row["matched"]), "id_switches": switches}
            score.figures["objects"].append(ids | shares)
    return scores
