from typing import Literal, Self

from pydantic import Field, model_validator

from uvos.outputs.kinds import Kind
from uvos.stage import Section

Export = Literal[
    "cvat",
    "coco",
    "yolo",
    "youtube_vis",
    "mot",
    "mot_challenge",
    "mots",
    "movement",
    "matte",
    "subject",
    "cutouts",
]


class EventSettings(Section):
    """How activity is cut into the rows of events.csv."""

    gap: float = Field(default=2, ge=0)
    """So many seconds without activity end an event."""
    rest: float = Field(default=30, ge=0)
    """An object in view may stand still for so many seconds, and count as active."""
    margin: float = Field(default=1, ge=0)
    """Seconds of footage before and after the event in its clip."""
    clips: bool = True
    """Whether to cut a clip of each event."""


class FilterSettings(Section):
    """Which objects are kept, by their columns in tracks.csv. The others leave every output."""

    kinds: tuple[Kind, ...] = ()
    """Any of person, vehicle, animal and other; none means all."""
    min_size: float = Field(default=0, ge=0)
    """In pixels, or in outputs.unit if there is a scale."""
    max_size: float | None = Field(default=None, gt=0)
    """Likewise; null sets no limit."""
    min_duration: float = Field(default=0, ge=0)
    """Seconds from the object's first frame to its last."""
    min_confidence: float = Field(default=0, ge=0, le=1)
    """From 0 to 1."""

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.max_size is not None and self.max_size < self.min_size:
            raise ValueError("max_size must not be below min_size")
        return self


class OutputSettings(Section):
    """What is written for each video."""

    masks: Literal["png", "zip"] = "png"
    """png: a file for each frame. zip: the same files in one archive for each video, for file quotas."""
    overlays: bool = True
    """Whether to write a video with the objects drawn in."""
    exports: tuple[Export, ...] = ()
    """Any of cvat, coco, yolo, youtube_vis, mot, mot_challenge, mots, movement, matte, subject, cutouts."""
    every: int = Field(default=10, ge=1)
    """coco and yolo take every nth of the frames that show an object."""
    scale: float | None = Field(default=None, gt=0)
    """How many of the input's pixels make one unit, for tracks.csv. null leaves it in pixels."""
    unit: str = Field(default="mm", min_length=1)
    """The name of that unit."""
    events: EventSettings = EventSettings()
    filters: FilterSettings = FilterSettings()
