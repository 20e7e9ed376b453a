"""What the summary says of each video. It imports nothing heavy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from uvos.io.clips import Clip
from uvos.io.footage import Footage


@dataclass(frozen=True)
class Video:
    clip: Clip
    footage: Footage | None = None
    """None if the clip could not be read."""
    objects: Mapping[str, int] = field(default_factory=dict)
    """How many each method found, for the methods that finished."""
    strips: Mapping[str, Path] = field(default_factory=dict)
    """By method: the file that ``save_strip`` wrote."""
    truth: Path | None = None
    """None too if the footage or its labels are no longer as they were when it was scored."""
    error: str = ""
    doubtful: Mapping[str, Sequence[float]] = field(default_factory=dict)
    """By method: the probability of each track that fell just short of being an object."""
    length: int = 0
    seconds: float = 0
    former_name: str = ""
    camera_motion: str | None = None

    def verdict(self, method: str) -> str:
        if count := self.objects[method]:
            return f"{count:,} object{'s' * (count > 1)}"
        if doubts := self.doubtful.get(method):
            return (
                f"doubtful: {len(doubts):,} possible object{'s' * (len(doubts) > 1)}, with a probability of "
                f"{'at best ' * (len(doubts) > 1)}{max(doubts):.2f}; a higher fusion.sensitivity shows them"
            )
        return "no moving object"

    @property
    def is_doubtful(self) -> bool:
        return not any(self.objects.values()) and any(self.doubtful.values())

    @property
    def is_empty(self) -> bool:
        return bool(self.objects) and not any(self.objects.values()) and not self.is_doubtful

    @property
    def notes(self) -> list[str]:
        """What a user should know of it that the counts do not say."""
        doubts = [
            self.verdict(method) + f" ({method})" * (len(self.objects) > 1)
            for method, count in self.objects.items()
            if not count and self.doubtful.get(method)
        ]
        aside = [f"was {self.former_name}, until other footage took its file's place"] * bool(
            self.former_name
        )
        return [*doubts, *(self.footage.notes if self.footage else ()), *aside]


@dataclass(frozen=True)
class Cost:
    """Of one job."""

    stage: str
    seconds: float
    peak_mb: float


@dataclass(frozen=True)
class ScoreLink:
    method: str
    on: str
    """The dataset and the protocol."""
    folder: str
    """Below the results."""
