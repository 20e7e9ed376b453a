"""What moved and when: the rows of tracks.csv and events.csv. It imports nothing heavy."""

from pydantic import BaseModel


class Track(BaseModel):
    """Times are in seconds and lengths in ``unit``. Motion is None where the camera's is not known."""

    object: int
    kind: str
    confidence: float
    first_time: float
    last_time: float
    moving_time: float | None = None
    path_length: float | None = None
    mean_speed: float | None = None
    top_speed: float | None = None
    size: float
    unit: str


class Event(BaseModel):
    start: float
    end: float
    ids: list[int]
    """Of the objects that are active in it."""
    telling_time: float
    """Of the frame that shows them best."""
    clock: str = ""
    clip: str = ""
    """Like ``picture``, a path below the results."""
    picture: str = ""


class Answers(BaseModel):
    tracks: list[Track]
    events: list[Event]
