"""The tables of Li et al. and of TMNet: each published figure, and the variant that reruns it.

It imports nothing heavy.
"""

from dataclasses import dataclass
from typing import Any

from uvos.io.datasets import Protocol


@dataclass(frozen=True)
class Variant:
    name: str
    settings: dict[str, Any]
    """As under ``variants:`` in the config."""


@dataclass(frozen=True)
class Cell:
    variant: Variant
    measure: str
    """A column of summary.csv."""
    published: float


@dataclass(frozen=True)
class Table:
    title: str
    protocols: tuple[Protocol, ...]
    """The paper's, then any that may stand in for it."""
    headings: list[str]
    rows: dict[str, list[Cell]]
    note: str = ""


def _li(name: str, cut: dict[str, Any] | None = None, refined: bool = False, **masks: str) -> Variant:
    """The paper's full model but for the changes. A refined one keeps the configured refinement."""
    full = {
        "embedding_weight": 1,
        "temporal_edges": "dense",
        "window": 1,
        "causal": False,
    }
    masks = (
        {"source": "cut", "seed_frames": "following"} | masks | ({} if refined else {"refinement": "none"})
    )
    settings: dict[str, Any] = {"method": "bnn", "bnn": {"cut": full | (cut or {}), "masks": masks}}
    if name != "full" or not refined:  # Only table 1 shows T, which is slow.
        settings["stability"] = False
    return Variant(f"li-{name}-refined" if refined else f"li-{name}", settings)


def _tmnet(name: str, **network: bool) -> Variant:
    network = {"heads": False, "attention": True, "refinement": True} | network
    return Variant(f"tmnet-{name}", {"method": "tmnet", "stability": False, "tmnet": {"network": network}})


def _row(variant: Variant, measures: dict[str, str], *figures: float) -> list[Cell]:
    return [Cell(variant, measure, figure) for measure, figure in zip(measures, figures, strict=True)]


def _columns(*measures: str) -> dict[str, str]:
    """Headings by measure: j_mean is "J mean"."""
    return {name: name.capitalize().replace("_", " ").replace("Jf mean", "J&F") for name in measures}


_ONE_FRAME = {"temporal_edges": "none", "window": 0}


def _both_ways(name: str, cut: dict[str, Any], plain: float, refined: float, **masks: str) -> list[Cell]:
    """A row of table 4: J before and after refinement."""
    return [
        Cell(_li(name, cut, False, **masks), "j_mean", plain),
        Cell(_li(name, cut, True, **masks), "j_mean", refined),
    ]


def _windows(seed_frames: str, *figures: float) -> list[Cell]:
    """A row of table 5. In its last row, two cells are variants of table 4."""
    cuts = {"spatial": _ONE_FRAME}
    cuts |= {f"causal{window}": {"causal": True, "window": window} for window in (1, 5, 10)}
    cuts |= {"full": {}, "centred5": {"window": 5}, "centred10": {"window": 10}}
    suffix = "" if seed_frames == "following" else f"-{seed_frames}"
    return [
        Cell(_li(name + suffix, cut, seed_frames=seed_frames), "j_mean", figure)
        for (name, cut), figure in zip(cuts.items(), figures, strict=True)
    ]


_FULL = _li("full", refined=True)
_LI_1 = _columns("j_mean", "j_recall", "j_decay", "f_mean", "f_recall", "f_decay", "t_mean")
_LI_2 = {"merged_j": "J mean", "merged_f_measure": "F-score"}
_LI_3 = _columns("j_mean", "f_mean")
_TMNET_I = _columns("jf_mean", "j_mean", "j_recall", "f_mean", "f_recall")
_TMNET_III = _columns("jf_mean", "j_mean", "f_mean", "f_decay")
_TMNET_FULL = _row(_tmnet("full"), _TMNET_I, 79.8, 80.3, 94.9, 79.4, 88.4)

TABLES = (
    Table(
        "Li et al., table 1: DAVIS 2016 val",
        ("davis2016",),
        [*_LI_1.values()],
        {"Full method": _row(_FULL, _LI_1, 80.4, 93.2, 4.8, 78.5, 88.6, 4.4, 27.8)},
    ),
    Table(
        "Li et al., table 2: FBMS-59 test",
        ("fbms",),
        [*_LI_2.values()],
        {"Full method": _row(Variant("li-fbms", _FULL.settings), _LI_2, 73.9, 83.2)},
        "Objects are merged, as in the paper.",
    ),
    Table(
        "Li et al., table 3: the bilateral network alone",
        ("davis2016",),
        [*_LI_3.values()],
        {
            "BNN": _row(_li("bnn", source="background"), _LI_3, 53.8, 50.1),
            "Obj-BNN": _row(_li("obj-bnn", source="objectness"), _LI_3, 74.7, 70.9),
        },
    ),
    Table(
        "Li et al., table 4: pairwise costs and seed linking",
        ("davis2016",),
        ["J mean", "J mean, refined"],
        {
            "Obj-BNN": _both_ways("obj-bnn", {}, 74.7, 77.6, source="objectness"),
            "Embedding": _both_ways("embedding", _ONE_FRAME | {"motion_weight": 0}, 74.3, 78.0),
            "Motion": _both_ways("motion", _ONE_FRAME | {"embedding_weight": 0}, 74.8, 77.5),
            "Both": _both_ways("spatial", _ONE_FRAME, 75.7, 78.9),
            "Both, sparse links": _both_ways("sparse", {"temporal_edges": "sparse"}, 76.2, 79.8),
            "Both, dense links": _both_ways("full", {}, 77.3, 80.4),
        },
        "The paper refines with a dense CRF, and we with bnn.masks.refinement, here and in tables 1 and 2.",
    ),
    Table(
        "Li et al., table 5: J mean by graph window, unrefined",
        ("davis2016",),
        [*(f"Causal, W = {w}" for w in (0, 1, 5, 10)), *(f"Centred, W = {w}" for w in (1, 5, 10))],
        {
            "Current frame's seeds": _windows("current", 75.3, 76.8, 76.9, 76.9, 77.0, 76.9, 76.8),
            "+ previous": _windows("previous", 75.4, 77.0, 77.0, 77.1, 77.2, 77.0, 77.0),
            "+ following": _windows("following", 75.7, 77.3, 77.2, 77.3, 77.3, 77.2, 77.2),
        },
    ),
    Table(
        "TMNet, table I: ablations on DAVIS 2016 val",
        ("davis2016",),
        [*_TMNET_I.values()],
        {
            "No temporal attention": _row(
                _tmnet("no-attention", attention=False), _TMNET_I, 75.8, 77.4, 92.3, 74.2, 84.4
            ),
            "No edge refinement": _row(
                _tmnet("no-refinement", refinement=False), _TMNET_I, 77.9, 79.2, 94.8, 76.6, 88.0
            ),
            "Full model": _TMNET_FULL,
        },
    ),
    Table(
        "TMNet, table II: DAVIS 2016 val", ("davis2016",), [*_TMNET_I.values()], {"Full model": _TMNET_FULL}
    ),
    Table(
        "TMNet, table III: DAVIS 2017 val",
        ("davis2017", "davis2017-semi"),
        [*_TMNET_III.values()],
        {"Full model": _row(_tmnet("davis2017"), _TMNET_III, 46.1, 42.7, 49.6, 3.0)},
        "The paper prints decay as 0.03, in a column that mixes units; we read it as a fraction.",
    ),
)
