"""Everything that one method's work on one clip puts in the results folder."""

import csv
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO
from zipfile import ZipFile, ZipInfo

from uvos.io.clips import Clip
from uvos.io.decode import read_frames
from uvos.io.footage import Footage
from uvos.io.frames import unpack_image
from uvos.io.masks import mask_path, write_mask
from uvos.io.text import cell
from uvos.outputs.exports import write_cutouts, write_mot, write_youtube_vis
from uvos.outputs.manifest import publishing
from uvos.outputs.overlay import draw_objects, write_video
from uvos.outputs.result import Result
from uvos.outputs.settings import OutputSettings
from uvos.stage import Reader

_COLUMNS = "frame,time,object,left,top,width,height,centroid_x,centroid_y,area,confidence"


def publish(
    results: Path,
    method: str,
    clip: Clip,
    footage: Footage,
    tracks: Reader,
    frames: Reader,
    settings: OutputSettings,
    threads: int = 1,
) -> int:
    """Returns the number of objects. ``tracks`` reads the method's last stage, ``frames`` the first."""
    result, every_frame = Result(tracks, footage), range(len(footage))
    with publishing(results, method, clip.name) as draft:

        def place(kind: str, suffix: str = "") -> Path:
            (draft / kind / method).mkdir(parents=True, exist_ok=True)
            return draft / kind / method / f"{clip.name}{suffix}"

        store = _in_zip(place("masks", ".zip")) if settings.masks == "zip" else _in_folder(place("masks"))
        with store as create:
            _write_masks_and_objects(create, place("objects", ".csv"), result)
        if settings.overlays:
            drawn = (
                draw_objects(unpack_image(frames.get("image", t)), result.working(t)[0]) for t in every_frame
            )
            write_video(place("overlays", ".mp4"), drawn, footage.times, threads)
        if "mot" in settings.exports:
            write_mot(place("exports/mot", ".txt"), result)
        if "youtube_vis" in settings.exports:
            write_youtube_vis(place("exports/youtube_vis", ".json"), result, clip.name)
        if "cutouts" in settings.exports:
            pictures = read_frames(clip.path, footage, every_frame, footage.size, threads)
            write_cutouts(place("exports/cutouts"), result, pictures)
    return result.count


def _write_masks_and_objects(create: Callable[[str], IO[bytes]], table: Path, result: Result) -> None:
    with table.open("w", newline="", encoding="utf-8") as out:
        rows = csv.writer(out, lineterminator="\n")
        rows.writerow(_COLUMNS.split(","))
        for mask in result:
            name, time = result.footage.names[mask.frame], result.footage.times[mask.frame]
            with create(name) as file:
                write_mask(file, mask.labels, result.count)
            for region, confidence in mask.objects:
                box = region.left, region.top, region.width, region.height
                x, y = (round(value, 2) for value in region.centroid)
                rows.writerow(
                    [cell(name), round(time, 6), region.id, *box, x, y, region.area, round(confidence, 3)]
                )


@contextmanager
def _in_folder(folder: Path) -> Iterator[Callable[[str], IO[bytes]]]:
    folder.mkdir()
    yield lambda name: mask_path(folder, name).open("wb")


@contextmanager
def _in_zip(file: Path) -> Iterator[Callable[[str], IO[bytes]]]:
    with ZipFile(file, "w") as archive:
        yield lambda name: archive.open(ZipInfo(f"{name}.png"), "w")
