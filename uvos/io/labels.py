"""A user's own labels, as masks or as MOTChallenge's boxes, and the files of any ground truth."""

from collections.abc import Collection
from pathlib import Path

from uvos.errors import UserError
from uvos.io import cdnet, mot
from uvos.io.clips import natural_order
from uvos.io.splits import Protocol, choose


def holds_own_boxes(root: Path) -> bool:
    """Unlike a benchmark's, they may mix both of MOTChallenge's forms, or lie beside masks."""
    files = [*root.glob(mot.LABELS), *root.glob(f"[!.]*/{mot.LABELS}")]
    return bool(files) and not mot.benchmark_of(map(mot.name_of, files))


def open_own(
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
