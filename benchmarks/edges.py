"""Score RCF against tuned Sobel and Canny detectors on the BSDS500 test images.

    python benchmarks/edges.py path/to/BSDS500

One rule serves all: a detected pixel is right if anyone drew a boundary within 0.75% of the diagonal, and a
drawn pixel is found if a detection lies that close. The official benchmark also matches pixels one to one, so
these figures run higher than published ones and cannot be set beside them.
"""

import argparse
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from pathlib import Path

import cv2
import numpy as np

from uvos.cues.edges import EdgeDetector
from uvos.cues.fields import pull
from uvos.cues.settings import EdgeSettings
from uvos.training.data.datasets.bsds import Photograph, photographs
from uvos.weights import shipped

TOLERANCE = 0.0075
Detector = Callable[[np.ndarray], np.ndarray]
"""An RGB picture to thin edges, whose uint8 value is the highest threshold that they survive."""


def thin(strength: np.ndarray) -> np.ndarray:
    """Keep the crests of a map in 0..1: the pixels that top both neighbours along the sharpest curvature."""
    smooth = cv2.GaussianBlur(strength, (0, 0), 2)
    xx, xy, yy = (cv2.Sobel(smooth, cv2.CV_32F, *order) for order in ((2, 0), (1, 1), (0, 2)))
    angle = np.arctan2(-2 * xy, yy - xx) / 2
    across = cv2.merge([np.cos(angle), np.sin(angle)])
    crest = strength >= np.maximum(pull(strength, across), pull(strength, -across))
    return cv2.convertScaleAbs(strength * crest, alpha=255)


def gradients(image: np.ndarray, blur: float, chroma: float) -> tuple[np.ndarray, np.ndarray]:
    """Sobel derivatives of the blurred Lab picture, (H, W, 3) each, in much the same range at any setting."""
    lab = cv2.GaussianBlur(cv2.cvtColor(image, cv2.COLOR_RGB2Lab).astype(np.float32), (0, 0), blur)
    lab = cv2.transform(lab, np.diag([1, chroma, chroma]) * blur / chroma**0.5)
    return cv2.Sobel(lab, cv2.CV_32F, 1, 0), cv2.Sobel(lab, cv2.CV_32F, 0, 1)


def sobel(image: np.ndarray, blur: float, chroma: float) -> np.ndarray:
    along_x, along_y = gradients(image, blur, chroma)
    return thin(np.sqrt(cv2.transform(along_x**2 + along_y**2, np.ones((1, 3)))) / 500)


def canny(image: np.ndarray, blur: float, chroma: float, hysteresis: float) -> np.ndarray:
    along_x, along_y = (np.rint(8 * part).astype(np.int16) for part in gradients(image, blur, chroma))
    edges = np.zeros(image.shape[:2], np.uint8)
    for level in np.geomspace(8, 64, 20):
        found = cv2.Canny(along_x, along_y, 32 * level * hysteresis, 32 * level, L2gradient=True)
        edges[found > 0] = level
    return edges


def counts(edges: np.ndarray, boundaries: np.ndarray) -> np.ndarray:
    """(4, 255): at each threshold from 1, the pixels that are right, detected, found and drawn."""
    radius = TOLERANCE * np.hypot(*edges.shape)
    offsets = np.arange(-int(radius), int(radius) + 1)
    disc = (np.hypot(offsets, offsets[:, None]) <= radius).astype(np.uint8)
    near_truth = cv2.dilate(boundaries.any(0).astype(np.uint8), disc) > 0
    best_nearby = np.broadcast_to(cv2.dilate(edges, disc), boundaries.shape)[boundaries]
    right, detected, found = (
        np.bincount(values, minlength=256)[::-1].cumsum()[::-1][1:]
        for values in (edges[near_truth], edges.ravel(), best_nearby)
    )
    return np.stack([right, detected, found, np.full(255, len(best_nearby))])


def f_measure(tally: np.ndarray) -> np.ndarray:
    right, detected, found, drawn = tally
    precision, recall = right / np.maximum(detected, 1), found / drawn
    return 2 * precision * recall / np.maximum(precision + recall, 1e-9)


def score(detect: Detector, photos: Sequence[Photograph]) -> tuple[float, float]:
    """F with the best threshold for the data set (ODS), and with the best for each image (OIS)."""
    tallies = [counts(detect(photo.image), photo.boundaries) for photo in photos]
    each_at_its_best = sum(tally[:, f_measure(tally).argmax()] for tally in tallies)
    return float(f_measure(sum(tallies)).max()), float(f_measure(each_at_its_best))


def tuned(
    detect: Callable[..., np.ndarray], photos: Sequence[Photograph], **grid: Sequence[float]
) -> partial:
    candidates = [
        partial(detect, **dict(zip(grid, values, strict=True))) for values in product(*grid.values())
    ]
    return max(candidates, key=lambda candidate: score(candidate, photos)[0])


def learned(detector: EdgeDetector) -> Detector:
    return lambda image: thin(detector.of_pictures(image[None])[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("bsds", type=Path, help="the BSDS500 folder")
    parser.add_argument("--rcf", type=Path, default=shipped("rcf"), help="weights of the compact RCF")
    parser.add_argument("--vgg16", type=Path, help="the official checkpoint, to score it too")
    arguments = parser.parse_args()

    tuning = list(photographs(arguments.bsds, "val"))[::2]
    best_sobel = tuned(sobel, tuning, blur=(2, 3, 4, 6), chroma=(3, 6, 12))
    chroma = best_sobel.keywords["chroma"]
    best_canny = tuned(canny, tuning, blur=(3, 4, 6), chroma=(chroma,), hysteresis=(0.4, 0.6, 0.8, 1))
    files = {"rcf": arguments.rcf, "rcf_vgg16": arguments.vgg16}
    detectors: dict[str, Detector] = {
        f"Sobel {best_sobel.keywords}": best_sobel,
        f"Canny {best_canny.keywords}": best_canny,
        "RCF, compact": learned(EdgeDetector(EdgeSettings(), files)),
    }
    if arguments.vgg16:
        detectors["RCF, VGG16"] = learned(EdgeDetector(EdgeSettings(model="vgg16"), files))

    test = list(photographs(arguments.bsds, "test"))
    for name, detect in detectors.items():
        print("ODS {:.3f}  OIS {:.3f} ".format(*score(detect, test)), name, flush=True)


if __name__ == "__main__":
    main()
