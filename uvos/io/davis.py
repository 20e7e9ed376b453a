"""DAVIS's layout: ``ImageSets`` lists each split's sequences, and two trees hold frames and labels."""

from collections.abc import Collection
from pathlib import Path

from uvos.errors import UserError
from uvos.io.splits import Dataset, Protocol, Sequence, choose, pick_split, title_of
from uvos.io.text import read_lines

_PARTS = ("JPEGImages", "Annotations", "Annotations_unsupervised")
_SIZES = ("480p", "Full-Resolution", "1080p")


def find_root(root: Path) -> Path | None:
    for folder in (root, root / "DAVIS"):  # Each DAVIS archive holds one folder of that name.
        if (folder / "ImageSets").is_dir() and any((folder / part).is_dir() for part in _PARTS):
            return folder
    return None


def open_split(
    root: Path, split: str, wanted: Collection[str], protocol: Protocol | None, needs_frames: bool
) -> Dataset:
    if protocol in ("fbms", "cdnet", "mot"):
        raise UserError(f"{root}: a DAVIS root cannot be scored with protocol {protocol}")
    listing = _listing(root, split, protocol)
    year = "2016" if listing.parent.name in ("480p", "1080p", "2016") else "2017"
    protocol = protocol or ("davis2016" if year == "2016" else "davis2017")
    # The 2016 archive lists "/JPEGImages/480p/bear/00000.jpg /Annotations/...", the later ones just "bear".
    listed = (line.split("/")[-2] if "/" in line else line for line in read_lines(listing))
    names = choose(listed, wanted, listing)

    unsupervised = root / "Annotations_unsupervised"
    wants_unsupervised = protocol == "davis2017" or (protocol != "davis2017-semi" and unsupervised.is_dir())
    labels = unsupervised if wants_unsupervised and year == "2017" else root / "Annotations"
    labelled = not split.startswith("test")
    if labelled and labels == unsupervised and not labels.is_dir():
        raise UserError(
            f"{labels}: missing; download DAVIS 2017's unsupervised archive, "
            "or score against the semi-supervised labels with protocol davis2017-semi"
        )
    size = max(_SIZES, key=lambda size: ((labels / size).is_dir(), (root / "JPEGImages" / size).is_dir()))
    found = tuple(
        Sequence(name, root / "JPEGImages" / size / name, labels / size / name if labelled else None)
        for name in names
    )
    for sequence in found:
        _check_sequence(sequence, listing, needs_frames)
    title = title_of(f"DAVIS {year} {split}", len(found), bool(wanted))
    if listing.parent.name == "2016" and (root / "ImageSets" / "2017").is_dir():
        title += ", with 2017's labels"  # Merging those need not give the 2016 masks.
    return Dataset(title, protocol, found)


def _listing(root: Path, split: str, protocol: Protocol | None) -> Path:
    """The 2017 archives also list the 2016 sequences, and keep the unsupervised test splits under 2019."""
    years = ["2019", "2017", "480p", "1080p", "2016"]
    if protocol == "davis2016":
        years = ["480p", "1080p", "2016", "2019", "2017"]
    lists = [path for year in years for path in sorted((root / "ImageSets" / year).glob("[!.]*.txt"))]
    first_by_split = {path.stem: path for path in reversed(lists)}
    return pick_split(dict(sorted(first_by_split.items())), split, root / "ImageSets")


def _check_sequence(sequence: Sequence, listing: Path, needs_frames: bool) -> None:
    """DAVIS labels every frame, so a gap is a damaged copy, which would score differently."""
    if needs_frames and not sequence.frames.is_dir():
        raise UserError(f"{sequence.frames}: missing, but listed in {listing}")
    if sequence.truth:
        labelled = {path.stem for path in sequence.truth.glob("[!.]*.png")}
        frames = {path.stem for path in sequence.frames.glob("[!.]*.jpg")}
        if labelled - frames and all(len(name) == 5 and name.isdecimal() for name in labelled):
            frames |= {f"{number:05}" for number in range(int(max(labelled)))}  # The numbers show gaps too.
        if gaps := frames - labelled:
            raise UserError(f"{sequence.truth / min(gaps)}.png: missing from the ground truth")
