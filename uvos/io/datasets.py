"""Where the datasets and a user's own labels keep frames and ground truth. It imports nothing heavy."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from uvos.errors import UserError
from uvos.io import cdnet, mot
from uvos.io.clips import natural_order

Protocol = Literal["davis2016", "davis2017", "davis2017-semi", "fbms", "cdnet", "mot", "own"]

OWN_LABELS = "Own labels"
_DAVIS_PARTS = ("JPEGImages", "Annotations", "Annotations_unsupervised")
_DAVIS_SIZES = ("480p", "Full-Resolution", "1080p")
_FBMS_SPLITS = {"test": "Testset", "train": "Trainingset"}


@dataclass(frozen=True)
class Sequence:
    name: str
    frames: Path
    truth: Path | None
    """The folder or file of its ground truth, or None in an unlabelled split."""


@dataclass(frozen=True)
class Dataset:
    title: str
    """Such as "DAVIS 2016 val". Anything less than the official split says that it is a subset."""
    protocol: Protocol
    sequences: tuple[Sequence, ...]


_OFFICIAL_SIZES = {
    "DAVIS 2016 train": 30,
    "DAVIS 2016 val": 20,
    "DAVIS 2016 trainval": 50,
    "DAVIS 2017 train": 60,
    "DAVIS 2017 val": 30,
    "FBMS-59 train": 29,
    "FBMS-59 test": 30,
    "CDnet 2014": 53,
    "MOT15 train": 11,
    "MOT16 train": 7,
    "MOT17 train": 21,
    "MOT20 train": 4,
}


def open_dataset(
    root: Path,
    split: str = "val",
    sequences: Collection[str] = (),
    protocol: Protocol | None = None,
    needs_frames: bool = True,
) -> Dataset | None:
    """The DAVIS, FBMS or MOTChallenge split or the CDnet videos at ``root``, or None for other footage.

    ``sequences`` picks a subset, and ``protocol`` replaces the one that the layout implies.
    """
    if davis := _davis_root(root):
        return _open_davis(davis, split, sequences, protocol, needs_frames)
    if splits := _fbms_splits(root):
        return _open_fbms(root, splits, split, sequences, protocol)
    # Among other clips, CDnet's are footage like the rest, unless the protocol asks for them.
    videos = cdnet.find_videos(root)
    if videos and (protocol == "cdnet" or not cdnet.holds_other_footage(root, videos)):
        return _open_cdnet(root, videos, sequences, protocol, needs_frames)
    if (found := mot.find_splits(root)) and (not needs_frames or _is_mot_footage(root, found, protocol)):
        return _open_mot(root, found, split, sequences, protocol, needs_frames)
    return None


def is_dataset(root: Path) -> bool:
    """Whether a download is there, frames and all."""
    davis = _davis_root(root)
    return bool((davis and (davis / "JPEGImages").is_dir()) or _fbms_splits(root))


def open_labelled(
    root: Path, split: str, sequences: Collection[str], protocol: Protocol | None
) -> tuple[str, Protocol, dict[str, Path]]:
    """The title, protocol and ground truth by sequence of a dataset, or of a plain folder of labels."""
    if not protocol and cdnet.find_videos(root):
        protocol = "cdnet"
    if not _holds_own_boxes(root) and (
        dataset := open_dataset(root, split, sequences, protocol, needs_frames=False)
    ):
        truths = {sequence.name: sequence.truth for sequence in dataset.sequences if sequence.truth}
        if not truths:
            raise UserError(f"{root}: split {split} has no public ground truth; its masks are for submitting")
        return dataset.title, dataset.protocol, truths
    if protocol == "fbms":
        raise UserError(f"{root}: not an FBMS root, which holds Trainingset or Testset")
    return OWN_LABELS, *_open_own(root, sequences, protocol)


def _holds_own_boxes(root: Path) -> bool:
    """Unlike a benchmark's, they may mix both of MOTChallenge's forms, or lie beside masks."""
    files = [*root.glob(mot.LABELS), *root.glob(f"[!.]*/{mot.LABELS}")]
    return bool(files) and not mot.benchmark_of(map(mot.name_of, files))


def _open_own(
    root: Path, wanted: Collection[str], protocol: Protocol | None
) -> tuple[Protocol, dict[str, Path]]:
    clips = sorted(
        {path.stem if path.is_file() else path.name for path in root.glob("[!.]*")}, key=natural_order
    )
    protocol = protocol or own_protocol(root, clips)
    if protocol == "mot":
        names = [] if mot.labels_file(root) else [name for name in clips if mot.clip_truth(root, name)]
    else:
        names = [name for name in clips if mask_files(root / name)]
    if names:
        return protocol, own_truth(root, choose(names, wanted, root), protocol)
    if mot.labels_file(root) if protocol == "mot" else mask_files(root):
        return protocol, {next(iter(wanted), clip_name(root)): root}
    forms = "<sequence>/gt/gt.txt or <sequence>.txt" if protocol == "mot" else "<sequence>/<frame>.png"
    raise UserError(f"{root}: not a DAVIS, FBMS, CDnet or MOT root, nor a folder of labels as {forms}")


def clip_name(truth: Path) -> str:
    """What one clip's labels call it."""
    return mot.name_of(file) if (file := mot.labels_file(truth)) else truth.resolve().name


def own_protocol(folder: Path, names: Collection[str]) -> Protocol:
    """The one for the labels that ``folder`` has of these clips. Masks come before boxes."""
    if any(mask_files(folder / name) for name in names):
        return "own"
    if any(mot.clip_truth(folder, name) for name in names) or mot.labels_file(folder):
        return "own" if mask_files(folder) else "mot"
    return "own"


def own_truth(folder: Path, names: Collection[str], protocol: Protocol = "own") -> dict[str, Path]:
    """The labels of each clip in ``names`` that has some: ``folder/<clip>``, or ``folder`` itself."""
    if boxes := protocol == "mot":
        found = {name: truth for name in names if (truth := mot.clip_truth(folder, name))}
    else:
        found = {name: folder / name for name in names if mask_files(folder / name)}
    if not found and len(names) == 1 and (mot.labels_file(folder) if boxes else mask_files(folder)):
        return dict.fromkeys(names, folder)
    if not found:
        example = folder / next(iter(names), "<sequence>") / (mot.LABELS if boxes else "<frame>.png")
        raise UserError(f"{folder}: no ground truth for any clip; expected files such as {example}")
    return found


def truth_files(truth: Path) -> list[Path]:
    """Every file in one sequence's ground truth, with numbers in natural order."""
    regions = [video / cdnet.REGION, video / cdnet.SPAN] if (video := cdnet.video_of(truth)) else []
    boxes = [file, mot.info_file(file) or file] if (file := mot.labels_file(truth)) else []
    files = {path for path in [*truth.glob("[!.]*"), *regions, *boxes] if path.is_file()}
    return sorted(sorted(files), key=lambda path: natural_order(path.name))


def mask_files(folder: Path) -> list[Path]:
    return [path for path in truth_files(folder) if path.suffix.lower() == ".png"]


def read_lines(path: Path) -> list[str]:
    """The lines that are not blank, stripped."""
    return [line.strip() for line in read_text(path).splitlines() if line.strip()]


def read_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise UserError(f"{path}: not readable as UTF-8 text ({error})") from error


def choose(names: Iterable[str], wanted: Collection[str], source: Path) -> list[str]:
    """``names``, each once, narrowed to ``wanted`` if there are any."""
    listed = list(dict.fromkeys(names))
    if not listed:
        raise UserError(f"{source}: holds no sequences")
    if unknown := [name for name in wanted if name not in listed]:
        raise UserError(f"{source}: no sequence {', '.join(unknown)}; it has {', '.join(listed)}")
    return [name for name in listed if not wanted or name in wanted]


def _title(split: str, count: int, narrowed: bool) -> str:
    whole = _OFFICIAL_SIZES.get(split, None if narrowed else count)
    return split if count == whole else f"{split}, {count}-sequence subset"


def _davis_root(root: Path) -> Path | None:
    for folder in (root, root / "DAVIS"):  # Each DAVIS archive holds one folder of that name.
        if (folder / "ImageSets").is_dir() and any((folder / part).is_dir() for part in _DAVIS_PARTS):
            return folder
    return None


def _open_davis(
    root: Path, split: str, wanted: Collection[str], protocol: Protocol | None, needs_frames: bool
) -> Dataset:
    if protocol in ("fbms", "cdnet", "mot"):
        raise UserError(f"{root}: a DAVIS root cannot be scored with protocol {protocol}")
    listing = _davis_listing(root, split, protocol)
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
    size = max(
        _DAVIS_SIZES, key=lambda size: ((labels / size).is_dir(), (root / "JPEGImages" / size).is_dir())
    )
    found = tuple(
        Sequence(name, root / "JPEGImages" / size / name, labels / size / name if labelled else None)
        for name in names
    )
    for sequence in found:
        _check_davis_sequence(sequence, listing, needs_frames)
    title = _title(f"DAVIS {year} {split}", len(found), bool(wanted))
    if listing.parent.name == "2016" and (root / "ImageSets" / "2017").is_dir():
        title += ", with 2017's labels"  # Merging those need not give the 2016 masks.
    return Dataset(title, protocol, found)


def _davis_listing(root: Path, split: str, protocol: Protocol | None) -> Path:
    """The 2017 archives also list the 2016 sequences, and keep the unsupervised test splits under 2019."""
    years = ["2019", "2017", "480p", "1080p", "2016"]
    if protocol == "davis2016":
        years = ["480p", "1080p", "2016", "2019", "2017"]
    lists = [path for year in years for path in sorted((root / "ImageSets" / year).glob("[!.]*.txt"))]
    for path in lists:
        if path.stem == split:
            return path
    splits = ", ".join(sorted({path.stem for path in lists})) or "none"
    raise UserError(f"{root / 'ImageSets'}: no split {split}; it has {splits}")


def _check_davis_sequence(sequence: Sequence, listing: Path, needs_frames: bool) -> None:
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


def _fbms_splits(root: Path) -> dict[str, Path]:
    """``root`` may hold the splits' folders, or be one of them."""
    folders = {split: root if root.name == name else root / name for split, name in _FBMS_SPLITS.items()}
    return {split: folder for split, folder in folders.items() if any(folder.glob("*/GroundTruth"))}


def _open_fbms(
    root: Path, splits: dict[str, Path], split: str, wanted: Collection[str], protocol: Protocol | None
) -> Dataset:
    if protocol not in (None, "fbms"):
        raise UserError(f"{root}: FBMS cannot be scored with protocol {protocol}")
    if split == "val":  # FBMS has none. Papers report on test; take train only where it is all there is.
        split = "test" if "test" in splits else "train"
    if split not in splits:
        raise UserError(f"{root}: no split {split}; it has {', '.join(splits)}")
    folder = splits[split]
    names = choose(sorted(path.name for path in folder.glob("[!.]*") if path.is_dir()), wanted, folder)
    found = tuple(Sequence(name, folder / name, folder / name / "GroundTruth") for name in names)
    return Dataset(_title(f"FBMS-59 {split}", len(found), bool(wanted)), "fbms", found)


def _open_cdnet(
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
        cdnet.check_video(video, needs_frames)
    found = tuple(
        Sequence(name, video / cdnet.FRAMES, video / cdnet.LABELS) for name, video in chosen.items()
    )
    official = {video.parent.name for video in chosen.values()} <= cdnet.CATEGORIES_OF_2014
    return Dataset(_title("CDnet 2014", len(found), bool(wanted)) if official else OWN_LABELS, "cdnet", found)


def _is_mot_footage(root: Path, splits: dict[str, dict[str, Path]], protocol: Protocol | None) -> bool:
    """Among other clips they are footage like the rest, unless the protocol asks for them, as CDnet's are."""
    frames = {str(folder): folder / mot.FRAMES for each in splits.values() for folder in each.values()}
    if not any(folder.is_dir() for folder in frames.values()):
        return False
    return protocol == "mot" or not cdnet.holds_other_footage(root, frames)


def _open_mot(
    root: Path,
    splits: dict[str, dict[str, Path]],
    split: str,
    wanted: Collection[str],
    protocol: Protocol | None,
    needs_frames: bool,
) -> Dataset:
    if protocol not in (None, "mot"):
        raise UserError(f"{root}: MOTChallenge cannot be scored with protocol {protocol}")
    split = next(iter(splits)) if split == "val" else split
    if split not in splits:
        raise UserError(f"{root}: no split {split}; it has {', '.join(splits)}")
    chosen = {name: splits[split][name] for name in choose(splits[split], wanted, root)}
    benchmark = mot.benchmark_of(chosen)
    labelled = {name for name, folder in chosen.items() if (folder / mot.LABELS).is_file()}
    for name, folder in chosen.items():
        if needs_frames and not (folder / mot.FRAMES).is_dir():
            raise UserError(f"{folder / mot.FRAMES}: missing, and a run needs the frames")
        if benchmark and labelled and name not in labelled:
            raise UserError(f"{folder / mot.LABELS}: missing from the ground truth")
    found = tuple(
        Sequence(name, folder / mot.FRAMES, folder if name in labelled else None)
        for name, folder in chosen.items()
    )
    return Dataset(
        _title(f"{benchmark} {split}", len(found), bool(wanted)) if benchmark else OWN_LABELS, "mot", found
    )
