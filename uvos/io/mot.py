"""MOTChallenge's layout: ``<split>/<sequence>/`` holds ``img1``, ``gt/gt.txt`` and ``seqinfo.ini``."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from uvos.io.clips import natural_order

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
    root = _absolute(root)
    if _is_sequence(root):
        return {_split_of(root.parent): {root.name: root}}
    if sequences := _sequences(root):
        return {_split_of(root): sequences}
    return {split: sequences for split in SPLITS if (sequences := _sequences(root / split))}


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
    found = {
        official[1]
        if (official := re.match(r"(MOT(?:16|17|20))-\d\d", name))
        else "MOT15" * (name in _MOT15_TRAIN)
        for name in names
    }
    return found.pop() if len(found) == 1 else ""


def labels_file(truth: Path) -> Path | None:
    """One sequence's boxes. ``truth`` is that file, the sequence's folder, or its ``gt``."""
    files = [truth] * (truth.suffix.lower() == ".txt") + [truth / LABELS, truth / Path(LABELS).name]
    return next(filter(Path.is_file, files), None)


def sequence_of(labels: Path) -> Path | None:
    """The sequence's folder, or None if this file is no part of such a layout."""
    labels = _absolute(labels)
    return labels.parents[1] if labels.match(LABELS) else None


def name_of(labels: Path) -> str:
    return sequence.name if (sequence := sequence_of(labels)) else labels.stem


def info_file(labels: Path) -> Path | None:
    sequence = sequence_of(labels)
    return sequence / INFO if sequence and (sequence / INFO).is_file() else None


def clip_truth(folder: Path, name: str) -> Path | None:
    """``folder/<name>`` if that holds a clip's boxes, or else ``folder/<name>.txt``."""
    return next(filter(labels_file, (folder / name, folder / f"{name}.txt")), None)


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (resolve would trade a link's name for its target's)
