"""Other people's figures, in per cent, to show beside ours. It imports nothing heavy."""

from uvos.io.datasets import Protocol

Figures = dict[str, str | float]

_LI = "Li et al., ECCV 2018"
_TMNET = "Muthu et al., TMNet"
_LEADERBOARD = "DAVIS leaderboard"
_DAVIS = ("method", "source", "jf_mean", "j_mean", "f_mean")
_FBMS = ("method", "source", "merged_j", "merged_f_measure")

_FIGURES: dict[tuple[str, Protocol], list[tuple[str | float, ...]]] = {
    ("DAVIS 2016 val", "davis2016"): [
        ("Bilateral networks", _LI, 79.5, 80.4, 78.5),
        ("TMNet", _TMNET, 79.8, 80.3, 79.4),
        ("AnDiff", _LEADERBOARD, 81.1, 81.7, 80.5),
        ("MATNet", _LEADERBOARD, 81.6, 82.4, 80.7),
        ("SegAnyMo", "arXiv 2503.22268", 90.9),
        ("MovSAM", "arXiv 2504.06863", 92.5),
    ],
    ("DAVIS 2017 val", "davis2017"): [
        ("RVOS", _TMNET, 41.2, 36.8, 45.7),
        ("TMNet", _TMNET, 46.1, 42.7, 49.6),
        ("MATNet", _TMNET, 58.6, 56.7, 60.4),
        ("STEm-Seg", _TMNET, 64.7, 61.5, 67.8),
        ("UnOVOST", _TMNET, 67.9, 66.4, 69.3),
        ("DEVA", "Cheng et al., ICCV 2023", 73.4),
    ],
    ("FBMS-59 test", "fbms"): [("IET", _LI, 71.9, 82.8), ("Bilateral networks", _LI, 73.9, 83.2)],
}


def comparable(title: str, protocol: Protocol) -> list[Figures]:
    """Figures on just this whole split and protocol, keyed as in summary.csv. A subset has none."""
    columns = _FBMS if protocol == "fbms" else _DAVIS
    return [dict(zip(columns, row, strict=False)) for row in _FIGURES.get((title, protocol), [])]
