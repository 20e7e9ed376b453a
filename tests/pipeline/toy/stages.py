"""A method that needs no network, for testing the workflow. The tests add it to a copy of the repository."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from uvos.cues.stages import Cues
from uvos.stage import Section, Stage


class TrackSettings(Section):
    threshold: float = 0.4
    """The speed above which a pixel moves."""
    doubt: float = 0
    """If above 0, the probability with which what moves is doubted instead of labelled."""
    wait_for: str = ""
    """A file that must exist before a range other than the first ends, so that tests can interrupt one."""


class ToySettings(Section):
    """Whatever moves faster than the median."""

    skips: bool = False
    """Whether it skips idle frames."""
    tracks: TrackSettings = TrackSettings()


def stages(cues: Cues, settings: ToySettings, weights: Mapping[str, Path]) -> Stage:
    gain = {"gain": Path(__file__).with_name("gain.safetensors")}
    flow = replace(cues.flow, gpu=False)  # So that stages without a GPU come both before and after one with.
    speed = Stage("speed", "uvos.toy.speed:run", needs=(flow,), overlap=2, weights=gain, gpu=True)
    activity = Stage("activity", "uvos.toy.activity:run", cues.frames.settings) if settings.skips else None
    return Stage(
        "tracks",
        "uvos.toy.tracks:run",
        settings.tracks,
        needs=(cues.frames, speed),
        carry="forward",
        activity=activity,
    )
