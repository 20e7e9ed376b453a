"""CDnet's layout: ``<category>/<video>/`` holds ``input``, ``groundtruth`` and two regions of interest."""

from collections.abc import Collection
from pathlib import Path

from uvos.errors import UserError
from uvos.io.clips import absolute, distinct_names, natural_order
from uvos.io.splits import OWN_LABELS, Dataset, Protocol, Sequence, choose, title_of

FRAMES = "input"
LABELS = "groundtruth"
REGION = "ROI.bmp"
SPAN = "temporalROI.txt"
_CATEGORIES_OF_2014 = {
    *("badWeather", "baseline", "cameraJitter", "dynamicBackground", "intermittentObjectMotion"),
    *("lowFramerate", "nightVideos", "PTZ", "shadow", "thermal", "turbulence"),
}


def find_videos(root: Path) -> dict[str, Path]:
    """The videos' folders by name. ``root`` is one video, a category, the dataset or its unpacked archive."""
    root = absolute(root)
    for depth in ("", "[!.]*/", "[!.]*/[!.]*/", "dataset/[!.]*/[!.]*/"):
        if any(root.glob(depth + SPAN)):
            # Any of these marks a video, so that a damaged one is reported rather than passed over.
            found = {path.parent for part in (LABELS, REGION, SPAN) for path in root.glob(depth + part)}
            videos = sorted(found, key=lambda video: natural_order(video.as_posix()))
            full = [f"{video.parent.name}_{video.name}" for video in videos]
            return dict(zip(distinct_names([video.name for video in videos], full), videos, strict=True))
    return {}


def open_videos(
    root: Path,
    videos: dict[str, Path],
    wanted: Collection[str],
    protocol: Protocol | None,
    needs_frames: bool,
) -> Dataset:
    if protocol not in (None, "cdnet"):
        raise UserError(f"{root}: CDnet cannot be scored with protocol {protocol}")
    chosen = {name: videos[name] for name in choose(videos, wanted, root)}
    for video in chosen.values():
        _check_video(video, needs_frames)
    found = tuple(Sequence(name, video / FRAMES, video / LABELS) for name, video in chosen.items())
    official = {video.parent.name for video in chosen.values()} <= _CATEGORIES_OF_2014
    return Dataset(
        title_of("CDnet 2014", len(found), bool(wanted)) if official else OWN_LABELS, "cdnet", found
    )


def _check_video(video: Path, needs_frames: bool) -> None:
    for part in [FRAMES] * needs_frames + [LABELS, REGION, SPAN]:
        if not (video / part).exists():
            raise UserError(f"{video / part}: missing, and every video in CDnet's layout needs it")


def video_of(truth: Path) -> Path | None:
    """The video whose ground truth this folder is, or None if it is no part of a CDnet layout."""
    truth = absolute(truth)
    return truth.parent if truth.name == LABELS and (truth.parent / SPAN).exists() else None


def category_of(truth: Path) -> str:
    """Empty outside a CDnet layout."""
    return video.parent.name if (video := video_of(truth)) else ""
