"""Results folders for the report to describe, of drawn clips and made-up tables."""

import csv

import numpy as np
from PIL import Image

from uvos.cues.fields import pack_flow
from uvos.demo.scene import Actor, Scene, line
from uvos.io.cache import CacheReader, writing
from uvos.io.clips import Clip
from uvos.io.decode import probe
from uvos.io.footage import Footage, FrameSettings
from uvos.io.frames import write_frame
from uvos.io.masks import write_mask
from uvos.io.text import cell
from uvos.outputs.encoding import H264, write_video
from uvos.outputs.manifest import Part
from uvos.outputs.publish import publish
from uvos.outputs.settings import OutputSettings
from uvos.pipeline.content import Contents
from uvos.report.run import Video
from uvos.report.strip import save_strip
from uvos.scoring.sequence import score_sequence
from uvos.scoring.summary import combine

ODD_NAME = "=<img src=x onerror=alert(1)> \"#?%'{{7}} $(id) <!--<script>"
_OBJECTS = "frame,time,object,left,top,width,height,centroid_x,centroid_y,area,confidence,kind"
_EVENTS = "video,event,start,end,clock,objects,kinds,clip,picture,method,ids,confidence"
_TRACKS = (
    "video,object,kind,confidence,first_time,last_time,moving_time,path_length,mean_speed,top_speed,size,"
    "unit,method"
)


def scored_run(root):
    """Two clips that a made-up method gets right, but for frame 1 of the second; and one that failed."""
    scene = Scene([Actor("car", 0.4, line((0.3, 0.7), (0.6, 0.7), 6), label=1)], 6, (90, 160))
    (pictures, masks), videos = scene.clip(), []
    for index, name in enumerate(["plain", ODD_NAME]):
        clip, truth, cache = Clip(name, root / f"in{index}"), root / f"truth{index}", root / f"{index}.h5"
        clip.path.mkdir(), truth.mkdir()
        with writing(cache) as out:
            for t, (rgb, labels) in enumerate(zip(pictures, masks, strict=True)):
                Image.fromarray(rgb).save(clip.path / f"{t}.png")
                write_mask(truth / f"{t}.png", labels, 1)
                write_frame(out, t, rgb)
                out.put("forward", t, pack_flow(np.dstack([labels, labels])[::2, ::2]))
                out.put("view_objectness", t, (255 * labels[::4, ::4]).astype(np.uint8))
                out.put("labels", t, labels * ((index, t) != (1, 1)))
                out.put("confidence", t, np.array([[1, 0.9]], np.float32))
        reader, footage = CacheReader({range(6): cache}), probe(clip.path, FrameSettings())
        source = Contents(root / "none").snapshot(clip.path, clip.files())
        outputs = OutputSettings(masks=["png", "zip"][index])
        found = publish(root, "m", name, source, Part(footage=footage), reader, reader, outputs).objects
        save_strip(root / f"{index}.strip", {"frames": reader}, footage.names)
        cache.unlink()
        videos.append(Video(clip, footage, {"m": found}, {"m": root / f"{index}.strip"}, truth, length=6))
    scores = [score_sequence(root / "masks/m" / v.clip.name, v.truth, "own", v.clip.name) for v in videos]
    combine(scores, "own labels").write(root / "scores/m")
    return [*videos, Video(Clip("broken", root / "broken.mp4"), error="broken.mp4: <truncated>")]


def made_up(root, name, times, visits, methods=("m",), overlay=False, strip=None):
    """Each visit is an object and an event: (start, end, kind, confidence). It crosses the frame rightwards.

    The overlay's frame n is of the grey level 4 n.
    """
    names = [f"{frame:05d}" for frame in range(len(times))]
    footage = Footage(size=(90, 160), names=names, times=list(times), positions=list(range(len(times))))
    seen = []
    for id_, (start, end, kind, confidence) in enumerate(visits, 1):
        for frame in range(np.searchsorted(times, start), np.searchsorted(times, end, "right")):
            centre = 10 + 140 * (times[frame] - start) / (end - start), 10 + 17 * id_ % 70
            seen.append([names[frame], times[frame], id_, 0, 0, 4, 4, *centre, 16, confidence, kind])
    for method in methods:
        for folder in ("objects", "overlays"):
            (root / folder / method).mkdir(parents=True, exist_ok=True)
        _append(root / "objects" / method / f"{name}.csv", _OBJECTS, sorted(seen, key=lambda row: row[1]))
        if overlay:
            greys = (np.full((90, 160, 3), 4 * frame, np.uint8) for frame in range(len(times)))
            write_video(root / "overlays" / method / f"{name}.mp4", greys, times, H264)
        events, tracks = [], []
        for id_, (start, end, kind, confidence) in enumerate(visits, 1):
            events.append(
                [cell(name), id_, start, end, "", 1, kind, "", "event.png", method, id_, confidence]
            )
            tracks.append([cell(name), id_, kind, confidence, start, end, 1.5, 140, 35, 70, 4, "px", method])
        _append(root / "events.csv", _EVENTS, events)
        _append(root / "tracks.csv", _TRACKS, tracks)
    if not (root / "event.png").exists():
        Image.new("RGB", (160, 90), "teal").save(root / "event.png")
    strips = dict.fromkeys(methods, strip) if strip else {}
    return Video(
        Clip(name, root / name), footage, dict.fromkeys(methods, len(visits)), strips, length=len(times)
    )


def _append(table, header, rows):
    with table.open("a", newline="", encoding="utf-8") as out:
        csv.writer(out).writerows([header.split(",")] * (not out.tell()) + rows)
