"""What the page's scripts know of each video: its clock, and each method's events, objects and pictures."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from uvos.io.footage import Footage
from uvos.outputs.encoding import LONGEST_GAP
from uvos.report.answers import Answers, Record, as_typed, link
from uvos.report.paths import read_trajectories
from uvos.report.run import Video
from uvos.report.strip import read_strip

_SHORTEST_ABSENCE = 1  # seconds; an object that is back sooner keeps one bar and one path
_ABSENT_STEPS = 1.5  # Where frames are further apart, it is absent once it misses one.
_MOST_J_POINTS = 300


@dataclass(frozen=True)
class Records:
    results: Path
    answers: Answers
    j: Mapping[str, Mapping[str, Mapping[int, float]]]
    """By video, method and frame."""
    embedded: Collection[tuple[str, str]]
    """The videos and methods whose strips the page holds. It loads the others when they are opened."""
    points: int
    """For the paths of one method in one video."""

    def of(self, video: Video) -> Record:
        record = {"name": printable(video.clip.name), "error": video.error, "notes": video.notes, "runs": {}}
        if not video.footage:
            return record
        times = np.array(video.footage.times)
        step = float(np.median(np.diff(times))) if len(times) > 1 else 1
        return record | {
            "size": video.footage.size,
            "start": times[0],
            "end": times[-1] + step,
            "step": step,
            "clock": _overlay_clock(times),
            "runs": {method: self._run(video, video.footage, method, step) for method in video.objects},
        }

    def _run(self, video: Video, footage: Footage, method: str, step: float) -> Record:
        name, strip = video.clip.name, video.strips.get(method)
        return {
            "verdict": video.verdict(method),
            "overlay": overlay_link(self.results, method, name),
            "events": self.answers.events(name, method),
            "objects": self._objects(name, method, step) if video.objects[method] else [],
            "j": _binned(self.j.get(name, {}).get(method, {}), footage.times),
            "strip": strip and self._strip(strip, (name, method) in self.embedded),
        }

    def _objects(self, name: str, method: str, step: float) -> list[Record]:
        table = self.results / "objects" / method / f"{name}.csv"
        tracks = self.answers.tracks(name, method)
        objects: dict[int, Record] = {track["id"]: track | {"paths": []} for track in tracks}
        gap = max(_SHORTEST_ABSENCE, _ABSENT_STEPS * step)
        for id_, trajectory in read_trajectories(table, self.points, gap).items():
            confidence = round(trajectory.summed_confidence / trajectory.frames, 3)
            fallback = {"id": id_, "kind": as_typed(trajectory.kind), "confidence": confidence}
            objects[id_] = objects.get(id_, fallback) | {
                "spans": [(stretch[0][0], stretch[-1][0]) for stretch in trajectory.stretches],
                "paths": [[(round(time, 3), x, y) for time, x, y in each] for each in trajectory.stretches],
            }
        return sorted(objects.values(), key=lambda each: (each["spans"][0][0], each["id"]))

    def _strip(self, file: Path, embed: bool) -> Record | str | None:
        if embed:
            return read_strip(file)
        is_there = file.is_relative_to(self.results) and file.is_file()
        return link(file.relative_to(self.results).as_posix()) if is_there else None


def overlay_link(results: Path, method: str, sequence: str) -> str | None:
    overlay = f"overlays/{method}/{sequence}.mp4"
    return link(overlay) if (results / overlay).exists() else None


def printable(text: str) -> str:
    return text.encode(errors="replace").decode()


def _overlay_clock(times: np.ndarray) -> list[list[float]]:
    """Pairs of the recording's time and the overlay's: at the start, and after each shortened gap."""
    cut = (np.diff(times, prepend=times[0]) - LONGEST_GAP).clip(0)
    frames = [0, *np.flatnonzero(cut)]
    return np.column_stack([times[frames], times[frames] - times[0] - cut[frames].cumsum()]).tolist()


def _binned(j: Mapping[int, float], times: Sequence[float]) -> list[tuple[float, float]]:
    """Seconds and J. Those of a long clip are averaged in bins."""
    if not j:
        return []
    points = np.array([(times[frame], value) for frame, value in j.items()])
    bins = np.array_split(points, _MOST_J_POINTS) if len(j) > _MOST_J_POINTS else points[:, None]
    return [(round(time, 3), round(value, 1)) for time, value in (each.mean(0).tolist() for each in bins)]
