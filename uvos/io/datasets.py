"""Telling which dataset or labels a folder holds. It imports nothing heavy."""

from collections.abc import Collection
from pathlib import Path

from uvos.errors import UserError
from uvos.io import cdnet, davis, fbms, mot
from uvos.io.clips import holds_other_footage
from uvos.io.labels import holds_own_boxes, open_own, own_protocol, own_truth, truth_files
from uvos.io.splits import OWN_LABELS, Dataset, Protocol, Sequence, choose

__all__ = [
    "OWN_LABELS",
    "Dataset",
    "Protocol",
    "Sequence",
    "choose",
    "is_dataset",
    "open_dataset",
    "open_labelled",
    "own_protocol",
    "own_truth",
    "truth_files",
]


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
    if davis_root := davis.find_root(root):
        return davis.open_split(davis_root, split, sequences, protocol, needs_frames)
    if splits := fbms.find_splits(root):
        return fbms.open_split(root, splits, split, sequences, protocol)
    # Among other clips, CDnet's and MOTChallenge's are footage like the rest, unless the protocol asks.
    videos = cdnet.find_videos(root)
    if videos and (protocol == "cdnet" or not holds_other_footage(root, videos.values())):
        return cdnet.open_videos(root, videos, sequences, protocol, needs_frames)
    found = mot.find_splits(root)
    frames = mot.frame_folders(found)
    is_mot_footage = frames and needs_frames and (protocol == "mot" or not holds_other_footage(root, frames))
    if found and (is_mot_footage or not needs_frames):
        return mot.open_split(root, found, split, sequences, protocol, needs_frames)
    return None


def is_dataset(root: Path) -> bool:
    """Whether a download is there, frames and all."""
    davis_root = davis.find_root(root)
    return bool((davis_root and (davis_root / "JPEGImages").is_dir()) or fbms.find_splits(root))


def open_labelled(
    root: Path, split: str, sequences: Collection[str], protocol: Protocol | None
) -> tuple[str, Protocol, dict[str, Path]]:
    """The title, protocol and ground truth by sequence of a dataset, or of a plain folder of labels."""
    if not protocol and cdnet.find_videos(root):
        protocol = "cdnet"
    if not holds_own_boxes(root) and (
        dataset := open_dataset(root, split, sequences, protocol, needs_frames=False)
    ):
        truths = {sequence.name: sequence.truth for sequence in dataset.sequences if sequence.truth}
        if not truths:
            raise UserError(f"{root}: split {split} has no public ground truth; its masks are for submitting")
        return dataset.title, dataset.protocol, truths
    if protocol == "fbms":
        raise UserError(f"{root}: not an FBMS root, which holds Trainingset or Testset")
    return OWN_LABELS, *open_own(root, sequences, protocol)
