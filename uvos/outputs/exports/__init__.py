"""Formats that other tools read."""

from collections.abc import Callable
from pathlib import Path

from uvos.outputs.exports import cvat, detectors, editors, movement, trackers, youtube_vis
from uvos.outputs.exports.request import Request

WRITERS: dict[str, Callable[[Path, Request], None]] = {
    "cvat": cvat.write,
    "coco": detectors.write_coco,
    "yolo": detectors.write_yolo,
    "youtube_vis": youtube_vis.write,
    "mot": trackers.write_mot,
    "mot_challenge": trackers.write_mot,
    "mots": trackers.write_mots,
    "movement": movement.write,
    "matte": editors.write_matte,
    "subject": editors.write_subject,
    "cutouts": editors.write_cutouts,
}
"""Each writes the file or folder that ``manifest.places`` gives it."""
