"""The contract between the stages and whatever schedules them. It imports nothing heavy."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Protocol, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationInfo, field_validator

if TYPE_CHECKING:
    import numpy as np

    from uvos.models import HubModel


class Section(BaseModel):
    """A group of settings. Unknown keys are refused; each field's docstring is its comment in config.yaml."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _read_as_meant(cls, value: object, info: ValidationInfo) -> object:
        """A bare section or list is empty, a list may be text with commas, and true is not the number 1."""
        kind = cls.model_fields[str(info.field_name)].annotation
        if isinstance(value, bool) and bool not in (kind, *get_args(kind)):
            raise ValueError(f"is not a switch, and cannot be {value}")
        if get_origin(kind) is tuple and isinstance(value, str | None):
            return [item.strip() for item in (value or "").split(",") if item.strip()]
        is_section = get_origin(kind) is dict or (isinstance(kind, type) and issubclass(kind, Section))
        return {} if is_section and value is None else value


type Retention = Literal["always", "while_needed", "until_link"]
"""What ``cache.limit_gb`` may drop: nothing; a file that no job waits for; or even one that jobs after a
``whole_clip`` stage will read, which make it again. Otherwise a clip's would all pile up until then."""


@dataclass(frozen=True)
class Stage:
    """One cached step. Everything that can change its output is named here, and makes up its cache key."""

    name: str
    run: str
    """``module:function``, called as ``function(job, settings)`` and imported only inside the job."""
    settings: Section = field(default_factory=Section)
    needs: tuple[Stage, ...] = ()
    overlap: int = 0
    """How many frames beyond either end of its range the stage reads from ``needs``."""
    carry: Literal["forward", "backward"] | None = None
    """For trackers: the direction in which state passes from one range to the next."""
    whole_clip: bool = False
    """Whether one job takes all the frames, however many ranges the clip has."""
    weights: Mapping[str, Path] = field(default_factory=dict)
    models: tuple[HubModel, ...] = ()
    gpu: bool = False
    """Whether the stage runs a network, and so gains from a GPU."""
    originals: bool = False
    """Whether it reads ``Job.originals``."""
    retention: Retention = "always"
    activity: Stage | None = None
    """On a method's last stage: the stage that finds a long clip's idle frames, which the method skips."""


class Reader(Protocol):
    def get(self, field: str, frame: int) -> np.ndarray: ...

    def fields(self, frame: int) -> list[str]: ...


class Writer(Protocol):
    def put(self, field: str, frame: int, value: np.ndarray) -> None:
        """Store one frame's array. Shapes may differ from frame to frame, and may be empty."""


@dataclass
class Job:
    """One stage's work on one range of one clip. Frames are numbered from the start of the clip."""

    frames: range
    length: int
    """Frames in the whole clip."""
    inputs: Mapping[str, Reader]
    """By stage name."""
    out: Writer
    weights: Mapping[str, Path] = field(default_factory=dict)
    state: dict[str, np.ndarray] = field(default_factory=dict)
    """With ``Stage.carry``: what the range before left here (nothing, in the first), updated in place."""
    originals: Iterable[np.ndarray] | None = None
    """With ``Stage.originals``: its frames and overlap as RGB of up to 1080p, if that is any larger."""
    stretches: Sequence[range] = ()
    """The active parts of a clip whose other frames are skipped. Each starts and ends as a clip does."""
    report: Callable[[float], None] = lambda share: None

    @property
    def stretch(self) -> range:
        """The one that the job's frames lie in, or else the whole clip."""
        return next((each for each in self.stretches if self.frames.start in each), range(self.length))

    def around(self, margin: int) -> range:
        """The job's frames and ``margin`` more on either side, as far as its stretch goes."""
        return widened(self.frames, margin, self.stretch)

    def progress(self, frames: Sequence[int] | None = None) -> Iterable[int]:
        """Iterate over ``frames``, the job's own by default, and ``report`` how far that has got."""
        frames = self.frames if frames is None else frames
        for done, frame in enumerate(frames):
            self.report(done / len(frames))
            yield frame


def widened(frames: range, margin: int, within: range) -> range:
    return range(max(within.start, frames.start - margin), min(within.stop, frames.stop + margin))
