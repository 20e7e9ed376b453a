"""MOTChallenge's layout: ``<split>/<sequence>/`` holds ``img1``, ``gt/gt.txt`` and ``seqinfo.ini``."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path

from uvos.errors import UserError
from uvos.io.clips import absolute, natural_order
from uvos.io.splits import OWN_LABELS, Dataset, Protocol, Sequence, choose, pick_split, title_of

FRAMES = "img1"
LABELS = "gt/gt.txt"
INFO = "seqinfo.ini"
SPLITS = ("val", "train", "test")
"""In the order in which they stand in for val, which MOTChallenge itself lacks."""
_MOT15_TRAIN = {
    *("ADL-Rundle-6", "ADL-Rundle-8", "ETH-Bahnhof", "ETH-Pedcross2", "ETH-Sunnyday", "KITTI-13"),
    *("KITTI-17", "PETS09-S2L1", "TUD-Campus", "TUD-Stadtmitte", "Venice-2"),
}


def find_splits(root: Path) -> dict[str, dict[str, Path]]:
    """The sequences' folders by split and name. ``root`` is a sequence, a folder of them, or of splits."""
    root = absolute(root)
    if _is_sequence(root):
        return {_split_of(root.parent): {root.name: root}}
    if sequences := _sequences(root):
        return {_split_of(root): sequences}
    return {split: sequences for split in SPLITS if (sequences := _sequences(root / split))}


def frame_folders(splits: dict[str, dict[str, Path]]) -> list[Path]:
    folders = (folder / FRAMES for sequences in splits.values() for folder in sequences.values())
    return list(filter(Path.is_dir, folders))


def open_split(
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
    sequences = pick_split(splits, split, root)
    chosen = {name: sequences[name] for name in choose(sequences, wanted, root)}
    benchmark = benchmark_of(chosen)
    labelled = {name for name, folder in chosen.items() if (folder / LABELS).is_file()}
    for name, folder in chosen.items():
        if needs_frames and not (folder / FRAMES).is_dir():
            raise UserError(f"{folder / FRAMES}: missing, and a run needs the frames")
        if benchmark and labelled and name not in labelled:
            raise UserError(f"{folder / LABELS}: missing from the ground truth")
    found = tuple(
        Sequence(name, folder / FRAMES, folder if name in labelled else None)
        for name, folder in chosen.items()
    )
    return Dataset(
        title_of(f"{benchmark} {split}", len(found), bool(wanted)) if benchmark else OWN_LABELS, "mot", found
    )


def _sequences(folder: Path) -> dict[str, Path]:
    found = sorted(filter(_is_sequence, folder.glob("[!.]*/")), key=lambda path: natural_order(path.name))
    return {path.name: path for path in found}


def _is_sequence(folder: Path) -> bool:
    return (folder / LABELS).is_file() or (folder / INFO).is_file()


def _split_of(folder: Path) -> str:
    """TrackEval's own copies are named as in ``MOT17-train``."""
    return next((split for split in SPLITS if folder.name.rpartition("-")[2] == split), "train")


def benchmark_of(names: Iterable[str]) -> str:
    """Such as "MOT17", if all these sequences are named as that benchmark's; or else empty."""
    found = set(map(_benchmark, names))
    return found.pop() if len(found) == 1 else ""


def _benchmark(name: str) -> str:
    if official := re.match(r"(MOT(?:16|17|20))-\d\d", name):
        return official[1]
    return "MOT15" if name in _MOT15_TRAIN else ""


def labels_file(truth: Path) -> Path | None:
    """One sequence's boxes. ``truth`` is that file, the sequence's folder, or its ``gt``."""
    files = [truth] * (truth.suffix.lower() == ".txt") + [truth / LABELS, truth / Path(LABELS).name]
    return next(filter(Path.is_file, files), None)


def sequence_of(labels: Path) -> Path | None:
    """The sequence's folder, or None if this file is no part of such a layout."""
    labels = absolute(labels)
    return labels.parents[1] if labels.match(LABELS) else None


def name_of(labels: Path) -> str:
    return sequence.name if (sequence := sequence_of(labels)) else labels.stem


def info_file(labels: Path) -> Path | None:
    sequence = sequence_of(labels)
    return sequence / INFO if sequence and (sequence / INFO).is_file() else None


def clip_truth(folder: Path, name: str) -> Path | None:
    """``folder/<name>`` if that holds a clip's boxes, or else ``folder/<name>.txt``."""
    return next(filter(labels_file, (folder / name, folder / f"{name}.txt")), None)
