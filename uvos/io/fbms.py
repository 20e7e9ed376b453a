"""FBMS-59's layout: ``<split>/<sequence>/`` holds the frames and ``GroundTruth``."""

from collections.abc import Collection
from pathlib import Path

from uvos.errors import UserError
from uvos.io.splits import Dataset, Protocol, Sequence, choose, pick_split, title_of

_SPLITS = {"test": "Testset", "train": "Trainingset"}


def find_splits(root: Path) -> dict[str, Path]:
    """``root`` may hold the splits' folders, or be one of them."""
    folders = {split: root if root.name == name else root / name for split, name in _SPLITS.items()}
    return {split: folder for split, folder in folders.items() if any(folder.glob("*/GroundTruth"))}


def open_split(
    root: Path, splits: dict[str, Path], split: str, wanted: Collection[str], protocol: Protocol | None
) -> Dataset:
    if protocol not in (None, "fbms"):
        raise UserError(f"{root}: FBMS cannot be scored with protocol {protocol}")
    if split == "val":  # FBMS has none. Papers report on test; take train only where it is all there is.
        split = "test" if "test" in splits else "train"
    folder = pick_split(splits, split, root)
    names = choose(sorted(path.name for path in folder.glob("[!.]*") if path.is_dir()), wanted, folder)
    found = tuple(Sequence(name, folder / name, folder / name / "GroundTruth") for name in names)
    return Dataset(title_of(f"FBMS-59 {split}", len(found), bool(wanted)), "fbms", found)
