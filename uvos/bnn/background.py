"""bnn's ``embeddings`` stage: stuff votes for its own motion, and whatever moves like it is background.

It runs the embedding head too. A job of its own would take longer to import PyTorch than to filter.
"""

from collections.abc import Iterable

import cv2
import numpy as np

from uvos.bnn import bilateral
from uvos.bnn.stages import BackgroundSettings
from uvos.cues.camera import residual
from uvos.cues.embeddings import embedder, write_embeddings
from uvos.cues.fields import flows_around
from uvos.cues.instances import objectness_of
from uvos.cues.views import VIEW_EVERY
from uvos.io.frames import resize
from uvos.nn import devices
from uvos.stage import Job

STUFF_OBJECTNESS = 0.02
"""The probability under which a pixel is surely no object, and so votes for background."""
OBJECT_CLEARANCE = 7
"""The side, in cells, of the window that must be free of objects: flow bleeds across outlines."""
LEAST_STUFF = 0.12
"""The share of a frame that votes however many objects fill it: the paper's 50,000 pixels at 480p."""
LEAST_SPAN = 3.0
"""Of the grid's flow axes, in cells of the flow field."""


def find_stuff(objectness: np.ndarray) -> np.ndarray:
    """(h, w) bool: the initial background. It keeps clear of objects."""
    nearby = cv2.dilate(objectness, np.ones((OBJECT_CLEARANCE,) * 2, np.uint8))
    return nearby <= max(STUFF_OBJECTNESS, float(np.quantile(nearby, LEAST_STUFF)))


def bilateral_space(
    before: np.ndarray, after: np.ndarray, objectness: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's vertex in the bilateral grid, and its vote for background (equation 4), both (h * w,).

    The camera's motion is taken out first: under a zoom, no stuff moves like a still object in the middle.
    """
    motion = resize(residual((after - before) / 2), objectness.shape)
    return bilateral.vertices(motion, LEAST_SPAN).ravel(), (find_stuff(objectness) * (1 - objectness)).ravel()


def run(job: Job, settings: BackgroundSettings) -> None:
    embed, filters = embedder(job), bilateral.load_filters(job.weights["bnn"])

    def space_of(frame: int, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        before, after = flows_around(job, frame, settings.reach)
        return bilateral_space(before[-1], after[-1], objectness_of(logits))

    def predict(frames: list[int]) -> Iterable[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        embeddings, logits = zip(*embed(frames), strict=True)
        spaces = map(space_of, frames, logits, strict=False)
        vertices, votes = (devices.tensor(np.stack(each)) for each in zip(*spaces, strict=True))
        background = (255 * bilateral.background_probability(vertices, votes, filters)).round().byte()
        return zip(embeddings, logits, devices.array(background).reshape(-1, *logits[0].shape), strict=True)

    for frame, (embeddings, logits, background) in devices.batched(predict, job.progress()):
        write_embeddings(job.out, frame, embeddings, logits)
        job.out.put("background", frame, background)
        if frame % VIEW_EVERY == 0:
            job.out.put("view_background", frame, background)
