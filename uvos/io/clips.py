"""Finding the clips under a path. It runs at every start, so it opens files only where names cannot tell."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from uvos.errors import UserError

VIDEO_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".gif"),
    *(".mts", ".m2ts", ".m2t", ".ts", ".mpg", ".mpeg", ".vob", ".wmv", ".asf", ".flv", ".ogv", ".mxf"),
    *(".h264", ".264", ".h265", ".265", ".hevc", ".m2v", ".y4m", ".dav"),
}
TIFF_SUFFIXES = {".tif", ".tiff"}
FRAME_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".webp", ".pgm", ".ppm", ".pnm", *TIFF_SUFFIXES}
FRAME_FORMATS = "JPEG, PNG, BMP, TIFF, WebP, PGM or PPM"
MANIFESTS = ".manifests"
"""The folder that records what was published, and so marks a results folder."""

_WRITTEN = {
    "masks",
    "objects",
    "overlays",
    "exports",
    "scores",
    "cache",
    "logs",
    "benchmarks",
    "kept",
    "events",
    "corrections",
}
_LITTER = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found"}
_THUMBNAILS_A_CLIP = 2  # Cameras and file managers leave up to so many pictures beside each clip.
_NAME_BYTES = 180  # File systems allow 255, and the names of logs add to a sequence's.


@dataclass(frozen=True)
class Clip:
    name: str
    """Unique in a run, and fit to be a file name."""
    path: Path
    """A video, a TIFF stack, or a folder of frames."""

    def files(self) -> list[Path]:
        return frame_files(self.path) if self.path.is_dir() else [self.path]


def natural_order(name: str) -> tuple[list[str | int], str]:
    """A sort key that puts frame_2 before frame_10."""
    parts = re.split(r"(\d+)", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (resolve would trade a link's name for its target's)


def frame_files(folder: Path) -> list[Path]:
    entries = _entries(folder)
    return _frames(entries, _stacks(entries))


def find_clips(root: Path, results: Path | None = None) -> list[Clip]:
    """Every video and folder of frames at or below ``root``, leaving out what runs have written."""
    if not root.exists():
        raise UserError(f"{root}: no such file or folder")
    root = absolute(root)
    paths = list(_search(root, results and results.resolve(), set())) if root.is_dir() else [root]
    if not paths:
        raise UserError(f"{root}: holds no video and no frames ({FRAME_FORMATS})")
    places = [Path(path.name or "frames") if path == root else path.relative_to(root) for path in paths]
    full = ["_".join(place.parts) for place in places]
    short = [name if path.is_dir() else Path(name).stem for name, path in zip(full, paths, strict=True)]
    return [Clip(name, path) for name, path in zip(distinct_names(short, full), paths, strict=True)]


def find_clips_in_all(roots: Sequence[Path], results: Path | None = None) -> list[Clip]:
    """Each clip once. Where names collide, that of the folder goes before them."""
    found: dict[Path, tuple[Clip, Path]] = {}
    for root in roots:
        if roots[1:] and root.suffix.lower() in FRAME_SUFFIXES - TIFF_SUFFIXES:
            raise UserError(f"{root}: one frame is no clip; give the folder that holds the frames")
        for clip in find_clips(root, results):
            found.setdefault(clip.path, (clip, root.parent if clip.path == root else root))
    short = [clip.name for clip, _ in found.values()]
    full = [f"{folder.name}_{clip.name}" for clip, folder in found.values()]
    return [Clip(name, path) for name, path in zip(distinct_names(short, full), found, strict=True)]


def holds_other_footage(root: Path, folders: Iterable[Path]) -> bool:
    """Whether any clip below ``root`` lies outside ``folders``."""
    known = set(folders)
    return any(known.isdisjoint([clip.path, *clip.path.parents]) for clip in find_clips(root))


def distinct_names(short: list[str], full: list[str]) -> list[str]:
    """The short names, but the full ones where those collide, and a number where even they do.

    Names that differ only in case collide too, since they would on macOS and Windows.
    """
    uses = Counter(name.casefold() for name in short)
    names: dict[str, str] = {}
    for brief, whole in zip(short, full, strict=True):
        name = wanted = _printable(brief if uses[brief.casefold()] == 1 else whole)
        copy = 1
        while name.casefold() in names:
            copy += 1
            name = f"{wanted}_{copy}"
        names[name.casefold()] = name
    return list(names.values())


def _printable(name: str) -> str:
    """Without control characters or bytes that are not UTF-8, and short enough."""
    name = re.sub(r"[\x00-\x1f\x7f\ud800-\udfff]", "_", name)
    return name.encode()[-_NAME_BYTES:].decode(errors="ignore")


def _search(folder: Path, results: Path | None, above: set[Path]) -> Iterator[Path]:
    real = folder.resolve()
    if real in above:  # a link back up the tree
        return
    entries = _entries(folder)
    if real == results or (folder / MANIFESTS).is_dir():
        entries = [entry for entry in entries if entry.name not in _WRITTEN]
    stacks = _stacks(entries)
    inside: list[Path] = []
    for entry in entries:
        if _is_a(entry, VIDEO_SUFFIXES) or entry.name in stacks:
            inside.append(folder / entry.name)
        elif _is_folder(entry) and os.access(entry, os.R_OK | os.X_OK):
            inside += _search(folder / entry.name, results, above | {real})
    if _are_a_clip(_frames(entries, stacks), len(inside)):
        yield folder
    yield from inside


def _frames(entries: list[os.DirEntry[str]], stacks: set[str]) -> list[Path]:
    return [Path(entry) for entry in entries if _is_a(entry, FRAME_SUFFIXES) and entry.name not in stacks]


def _stacks(entries: list[os.DirEntry[str]]) -> set[str]:
    """The names of the TIFFs that are clips in themselves."""
    if not (tiffs := [Path(entry) for entry in entries if _is_a(entry, TIFF_SUFFIXES)]):
        return set()
    from uvos.io.stills import stacks_among

    return {file.name for file in stacks_among(tiffs)}


def _are_a_clip(pictures: list[Path], other_clips: int) -> bool:
    """Beside other clips, a picture or two for each are thumbnails, and more may be photographs."""
    if len(pictures) <= _THUMBNAILS_A_CLIP * other_clips:
        return False
    if not other_clips:
        return True
    from uvos.io.stills import are_unrelated

    return not are_unrelated(pictures)


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        entries = [
            entry for entry in os.scandir(folder) if entry.name[0] != "." and entry.name not in _LITTER
        ]
    except OSError as error:
        raise UserError(f"{folder}: {error.strerror}") from error
    return sorted(entries, key=lambda entry: natural_order(entry.name))


def _is_a(entry: os.DirEntry[str], suffixes: set[str]) -> bool:
    """A broken link counts, so that it is reported rather than passed over."""
    suffix = entry.name[entry.name.rfind(".") :].lower()
    return suffix in suffixes and not _is_folder(entry)


def _is_folder(entry: os.DirEntry[str]) -> bool:
    return Path(entry).is_dir() if entry.is_symlink() else entry.is_dir()  # the latter raises on a loop
