"""events.csv and tracks.csv, for all that a results folder holds."""

import csv
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from uvos.io.text import cell
from uvos.outputs.answers import Answers, Track
from uvos.outputs.manifest import Manifest, join, places
from uvos.outputs.settings import OutputSettings
from uvos.pipeline.holdings import Holdings

EVENTS, TRACKS = "events.csv", "tracks.csv"
_COLUMNS = {
    EVENTS: "video,event,start,end,clock,objects,kinds,clip,picture,method,ids,confidence".split(","),  # noqa: SIM905
    TRACKS: ["video", *Track.model_fields, "method"],
}


def write_answers(folder: Path, holdings: Holdings, methods: Sequence[str]) -> None:
    answers = [
        (name, method, each)
        for name, own in holdings.sequences.items()
        for method in methods
        if method in own
        and (each := own[method].answers or _from_table(holdings.results, name, method, own[method]))
    ]
    for file, rows_of in ((EVENTS, _events), (TRACKS, _tracks)):
        with (folder / file).open("w", newline="", encoding="utf-8", errors="replace") as out:
            rows = csv.DictWriter(out, _COLUMNS[file], extrasaction="ignore", lineterminator="\n")
            rows.writeheader()
            for name, method, each in answers:
                for row in rows_of(each):
                    whole = row | {"video": name, "method": method}
                    rows.writerow({key: cell(v) if isinstance(v, str) else v for key, v in whole.items()})


def _tracks(answers: Answers) -> Iterator[dict[str, Any]]:
    return (track.model_dump() for track in answers.tracks)


def _events(answers: Answers) -> Iterator[dict[str, Any]]:
    tracks = {track.object: track for track in answers.tracks}
    for number, event in enumerate(answers.events, 1):
        yield event.model_dump() | {
            "event": number,
            "objects": len(event.ids),
            "kinds": " ".join(sorted({tracks[id_].kind for id_ in event.ids} - {""})),
            "ids": " ".join(map(str, event.ids)),
            "confidence": max(tracks[id_].confidence for id_ in event.ids),
        }


def _from_table(results: Path, name: str, method: str, manifest: Manifest) -> Answers | None:
    """For results that are older than these tables, as far as their table of objects tells."""
    from uvos.outputs.summarising import answer

    with suppress(OSError, ValueError):
        footage = join([part.footage for part in manifest.parts])
        return answer(results / places(method, name)["objects"], footage, None, OutputSettings())
    return None
