"""CDnet's layout: ``<category>/<video>/`` holds ``input``, ``groundtruth`` and two regions of interest."""

import os
from pathlib import Path

from uvos.errors import UserError
from uvos.io.clips import distinct_names, find_clips, natural_order

FRAMES = "input"
LABELS = "groundtruth"
REGION = "ROI.bmp"
SPAN = "temporalROI.txt"
CATEGORIES_OF_2014 = {
    *("badWeather", "baseline", "cameraJitter", "dynamicBackground", "intermittentObjectMotion"),
    *("lowFramerate", "nightVideos", "PTZ", "shadow", "thermal", "turbulence"),
}


def find_videos(root: Path) -> dict[str, Path]:
    """The videos' folders by name. ``root`` is one video, a category, the dataset or its unpacked archive."""
    root = _absolute(root)
    for depth in ("", "[!.]*/", "[!.]*/[!.]*/", "dataset/[!.]*/[!.]*/"):
        if any(root.glob(depth + SPAN)):
            # Any of these marks a video, so that a damaged one is reported rather than passed over.
            found = {path.parent for part in (LABELS, REGION, SPAN) for path in root.glob(depth + part)}
            videos = sorted(found, key=lambda video: natural_order(video.as_posix()))
            full = [f"{video.parent.name}_{video.name}" for video in videos]
            return dict(zip(distinct_names([video.name for video in videos], full), videos, strict=True))
    return {}


def holds_other_footage(root: Path, videos: dict[str, Path]) -> bool:
    folders = set(videos.values())
    return any(folders.isdisjoint([clip.path, *clip.path.parents]) for clip in find_clips(root))


def check_video(video: Path, needs_frames: bool) -> None:
    for part in [FRAMES] * needs_frames + [LABELS, REGION, SPAN]:
        if not (video / part).exists():
            raise UserError(f"{video / part}: missing, and every video in CDnet's layout needs it")


def video_of(truth: Path) -> Path | None:
    """The video whose ground truth this folder is, or None if it is no part of a CDnet layout."""
    truth = _absolute(truth)
    return truth.parent if truth.name == LABELS and (truth.parent / SPAN).exists() else None


def category_of(truth: Path) -> str:
    """Empty outside a CDnet layout."""
    return video.parent.name if (video := video_of(truth)) else ""


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (resolve would trade a link's name for its target's)
