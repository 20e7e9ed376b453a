"""The tracker's settings and its ``link`` stage, which every method declares alike."""

from collections.abc import Mapping
from pathlib import Path

from pydantic import Field

from uvos.stage import Section, Stage


class ObjectSettings(Section):
    """What is known of the objects beforehand. For fusion and tmnet."""

    count: int | None = Field(default=None, ge=1)
    """How many animals a closed arena holds. Each shot then has at most this many ids."""
    proposals: bool | None = None
    """Also give ids to doubtful, still and carried objects. null does so only under protocol davis2017."""


UNKNOWN = ObjectSettings()


def link_stage(run: str, detections: Stage, settings: ObjectSettings, weights: Mapping[str, Path]) -> Stage:
    return Stage("link", run, settings, (detections,), whole_clip=True, weights=weights)
