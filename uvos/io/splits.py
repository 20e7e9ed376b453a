"""What any dataset's layout is read into: the title, protocol and sequences of one split."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from uvos.errors import UserError

Protocol = Literal["davis2016", "davis2017", "davis2017-semi", "fbms", "cdnet", "mot", "own"]

OWN_LABELS = "Own labels"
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
"""In sequences."""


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


def choose(names: Iterable[str], wanted: Collection[str], source: Path) -> list[str]:
    """``names``, each once, narrowed to ``wanted`` if there are any."""
    listed = list(dict.fromkeys(names))
    if not listed:
        raise UserError(f"{source}: holds no sequences")
    if unknown := [name for name in wanted if name not in listed]:
        raise UserError(f"{source}: no sequence {', '.join(unknown)}; it has {', '.join(listed)}")
    return [name for name in listed if not wanted or name in wanted]


def pick_split[T](splits: Mapping[str, T], split: str, root: Path) -> T:
    if split not in splits:
        raise UserError(f"{root}: no split {split}; it has {', '.join(splits) or 'none'}")
    return splits[split]


def title_of(split: str, count: int, narrowed: bool) -> str:
    whole = _OFFICIAL_SIZES.get(split, None if narrowed else count)
    return split if count == whole else f"{split}, {count}-sequence subset"
