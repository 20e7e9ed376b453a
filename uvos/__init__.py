"""Finds, outlines and tracks the moving objects in a video, with no clicks.

Its functions are imported on first use, since every job imports this module.
"""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from uvos.api import segment, track
    from uvos.pipeline.loading import load
    from uvos.scoring.summary import score

__all__ = ["load", "score", "segment", "track"]
__version__ = "0.1.0"

_HOMES = {
    "load": "uvos.pipeline.loading",
    "segment": "uvos.api",
    "track": "uvos.api",
    "score": "uvos.scoring.summary",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'uvos' has no attribute {name!r}")
    return resolve_name(f"{_HOMES[name]}:{name}")
