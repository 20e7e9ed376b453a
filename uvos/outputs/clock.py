"""The date and time that a recording itself gives."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

from PIL import ExifTags

from uvos.errors import UserError
from uvos.io.clips import frame_files
from uvos.io.container import open_video
from uvos.io.stills import open_picture

_TAGS = ("com.apple.quicktime.creationdate", "creation_time")
"""The first is in the phone's own time zone."""
_UNSET_YEAR = 1970
"""A camera whose clock was never set gives this year or an earlier one."""


def clocks(path: Path, moments: Sequence[tuple[int, float]]) -> Iterator[str]:
    """For frames, each given by its position and its time. Empty where the footage does not say."""
    if path.is_dir():
        files = frame_files(path)
        dates = [_taken(files[position]) for position, _ in moments]
    else:
        start = _began(path)
        dates = [start and start + timedelta(seconds=time) for _, time in moments]
    return (date.isoformat(" ", "seconds") if date and date.year > _UNSET_YEAR else "" for date in dates)


def _began(video: Path) -> datetime | None:
    with suppress(UserError), open_video(video) as (container, _):  # It may be a TIFF stack.
        for tag in _TAGS:
            with suppress(KeyError, ValueError):
                return datetime.fromisoformat(container.metadata[tag])
    return None


def _taken(photograph: Path) -> datetime | None:
    with open_picture(photograph) as image, suppress(KeyError, ValueError, TypeError):
        text = image.getexif().get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal]
        return datetime.strptime(text, "%Y:%m:%d %H:%M:%S")
    return None
