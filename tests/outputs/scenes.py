"""Footage with exact tracks, published as a method's would be."""

import argparse
from collections import defaultdict
from itertools import pairwise, starmap

import cv2
import numpy as np

from tests.io.samples import encode
from uvos.io.decode import probe
from uvos.io.footage import FrameSettings
from uvos.io.frames import pack_image
from uvos.outputs.camera import with_camera
from uvos.outputs.drawing import Drawn, draw
from uvos.outputs.manifest import Part
from uvos.outputs.measures import Measures, measure
from uvos.outputs.publish import as_only_part, publish
from uvos.outputs.result import Result
from uvos.outputs.settings import OutputSettings
from uvos.pipeline import editing
from uvos.pipeline.content import Contents
from uvos.pipeline.loading import load
from uvos.pipeline.summary import refresh
from uvos.tracking.kinds import KINDS

SIZE, RATE = (72, 96), 25


class Cache(defaultdict):
    def __init__(self):
        super().__init__(dict)

    def get(self, field, frame):
        return self[frame][field]

    def put(self, field, frame, value):
        self[frame][field] = value

    def fields(self, frame):
        return list(self[frame])


def texture(size, seed=0):
    noise = cv2.GaussianBlur(np.random.default_rng(seed).normal(0, 1, (*size, 3)), (0, 0), 1.5)
    return (100 + 30 * noise / noise.std()).clip(0, 255).astype(np.uint8)


def squares(length, *paths, side=10):
    """Each path is an id, its frames, its first (x, y) and its step in a frame."""
    labels = np.zeros((length, *SIZE), np.uint16)
    for id_, frames, start, step in paths:
        for count, frame in enumerate(frames):
            x, y = np.rint(np.add(start, np.multiply(step, count))).astype(int)
            labels[frame, y : y + side, x : x + side] = id_
    return labels


def filmed(labels):
    return np.where(labels[..., None] > 0, np.uint8([250, 220, 40]), texture(labels.shape[1:]))


class Scene:
    def __init__(self, folder, labels, pictures=None, source=None, name="cam", **encoding):
        self.labels, self.pictures = labels, filmed(labels) if pictures is None else pictures
        self.source = source or encode(folder / "in.mp4", self.pictures, **encoding)
        self.results, self.name = folder / "results", name

    def run(self, labels=None, kinds=None, confidence=None, idle=(), frames=None, cuts=(), **settings):
        """Most ``idle`` frames have no picture, and the empty ones no fields. ``cuts`` divide it in spans."""
        footage, tracks, pictures = probe(self.source, FrameSettings(**frames or {})), Cache(), Cache()
        for frame, position in enumerate(footage.positions):
            own = (self.labels if labels is None else labels)[position]
            ids = np.unique(own[own > 0]).tolist()
            if position not in idle or frame % RATE == 0:
                pictures[frame]["image"] = pack_image(self.pictures[position])
            if position not in idle or ids:
                rows = [
                    (i, (confidence or {}).get(i, 0.9), KINDS.index((kinds or {}).get(i, "other")))
                    for i in ids
                ]
                table = np.reshape(rows, (-1, 3))
                tracks[frame] = {"labels": own, "confidence": table[:, :2], "kinds": table[:, ::2]}
        source = Contents(self.results / "none").snapshot(self.source, sorted(self.source.glob("*")) or None)
        outputs = OutputSettings(**settings)
        which, done_apart = (self.results, "m", self.name, source), {}
        if cuts:
            spans, stored = list(starmap(range, pairwise([0, *cuts, len(footage)]))), Cache()
            sources = [(tracks, pictures, footage, span) for span in spans]
            measures = Measures.join(with_camera(measure(*each), *each) for each in sources)
            for span in spans:
                draw(
                    stored,
                    as_only_part(*which, Result(tracks, footage, measures), pictures, outputs),
                    span,
                    True,
                )
            done_apart = {"measures": measures, "drawn": Drawn(stored, spans)}
        publish(*which, Part(footage=footage), tracks, pictures, outputs, **done_apart)
        refresh(self.results)
        return load(self.results)

    def edit(self, words):
        editing.add_arguments(parser := argparse.ArgumentParser())
        editing.main(parser.parse_args([self.name, *words.split(), "--results", str(self.results)]))
        return load(self.results)

    def masks(self):
        return np.array(list(load(self.results).masks(self.name)))
