"""The score of one sequence under each protocol. The workflow, ``uvos score`` and the API all come here."""

import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from uvos.errors import UserError
from uvos.io.cdnet import category_of
from uvos.io.datasets import Protocol
from uvos.io.masks import open_masks, read_mask
from uvos.scoring.cdnet import Confusion, holds_binaries, read_binary
from uvos.scoring.fbms import official_measures
from uvos.scoring.matching import Matching, score_objects
from uvos.scoring.measures import boundary_f, jaccard
from uvos.scoring.mot import compare_boxes, mask_names
from uvos.scoring.mot_truth import MotTruth
from uvos.scoring.stability import UNSTABLE, Instability
from uvos.scoring.tracking import Detections, TrackCounts, score_tracks
from uvos.scoring.truth import CdnetTruth, FbmsTruth, Truth, read_truth

Masks = Path | zipfile.Path


@dataclass(frozen=True)
class ObjectScore:
    label: int
    matched: int
    """The predicted id, or 0 for none."""
    j: list[float]
    """By scored frame, in 0..1."""
    f: list[float]
    id_switches: int | None = None


@dataclass(frozen=True)
class SequenceScore:
    name: str
    protocol: Protocol
    frames: list[str]
    """The scored frames' names."""
    objects: list[ObjectScore]
    measures: dict[str, float] = field(default_factory=dict)
    """Those of the sequence as a whole: counts, or shares in 0..1."""
    category: str = ""
    pixels: list[Confusion] = field(default_factory=list)
    """By scored frame, under cdnet."""
    tracks: TrackCounts | None = None
    """Under mot."""
    left_out: int = 0
    """Labelled frames that were not scored, since only a part of the clip has masks."""

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> Self:
        """The reverse of ``dataclasses.asdict``."""
        objects = [ObjectScore(**scores) for scores in fields["objects"]]
        pixels = [Confusion(*counts) for counts in fields.get("pixels", ())]
        if tracks := fields.get("tracks"):
            tracks = TrackCounts(**tracks | {"frames": [Detections(*counts) for counts in tracks["frames"]]})
        return replace(cls(**fields), objects=objects, pixels=pixels, tracks=tracks)


def score_sequence(
    masks: Path,
    truth: Path,
    protocol: Protocol,
    name: str,
    stability: bool = True,
    positions: Mapping[str, int] | None = None,
    is_part: bool = False,
) -> SequenceScore:
    """Score the folder ``masks``, or the zip file of that name, against the labels at ``truth``.

    ``stability`` adds DAVIS 2016's T, which costs several times what J and F do.
    ``positions`` gives each mask's place in the clip, from 0. Without it, mot goes by the masks' names.
    ``is_part`` says that these are not all the clip's frames. Otherwise a label without a mask is an error,
    as it may mean that all are numbered differently.
    """
    source, part = open_masks(masks), positions if is_part else None
    if protocol == "mot":
        return _score_mot(source, MotTruth(truth), name, positions, is_part)
    labels = read_truth(truth, protocol)
    labelled = labels.frames[1:-1] if protocol == "davis2016" else labels.frames
    if not labelled:
        raise UserError(f"{truth}: davis2016 drops the first and last frames, leaving none; use protocol own")
    frames = [frame for frame in labelled if part is None or frame in part]
    if not frames:
        raise UserError(f"{truth}: no labelled frame is among those run; they begin with {labelled[0]}")
    if protocol == "cdnet":
        score = _score_cdnet(source, labels, frames, name, truth)
    elif protocol == "davis2016":
        # T compares each mask with the next, which a part may lack.
        with_t = stability and name not in UNSTABLE and frames == labelled
        score = _score_davis2016(source, labels, frames, name, with_t)
    elif protocol in ("davis2017", "davis2017-semi"):
        score = _score_davis2017(source, labels, frames, name, protocol)
    else:
        score = _score_tracks(source, labels, frames, name, protocol)
    return replace(score, left_out=len(labelled) - len(frames))


def _score_davis2016(
    masks: Masks, truth: Truth, frames: list[str], name: str, stability: bool
) -> SequenceScore:
    j, f, instability = [], [], Instability()
    for true, predicted in _pairs(masks, truth, frames):
        j.append(jaccard(true, predicted))
        f.append(boundary_f(true, predicted))
        if stability:
            instability.add(predicted > 0)
    scores = ObjectScore(1, int(any(j)), j, f)
    return SequenceScore(name, "davis2016", frames, [scores], {"t_mean": instability.mean})


def _score_davis2017(
    masks: Masks, truth: Truth, frames: list[str], name: str, protocol: Protocol
) -> SequenceScore:
    matching = score_objects(_pairs(masks, truth, frames), davis2017=True)
    if not len(matching.objects):
        raise UserError(f"{truth.files[frames[0]]}: DAVIS 2017 needs the objects in the first frame")
    return SequenceScore(name, protocol, frames, _objects(matching), {"proposals": matching.proposals})


def _score_cdnet(masks: Masks, truth: Truth, frames: list[str], name: str, folder: Path) -> SequenceScore:
    binaries = isinstance(truth, CdnetTruth) and holds_binaries(masks)
    pixels = {}
    for frame in frames:
        true, void = truth.read_with_void(frame)
        scored = np.ones(true.shape, bool) if void is None else ~void
        if scored.any():  # CDnet withholds some of its labels, as frames that are all grey.
            path = masks / (f"bin{frame.removeprefix('in')}.png" if binaries else f"{frame}.png")
            found = read_binary(path) if binaries else read_mask(path, crisp=True) > 0
            _check_size(path, found, truth.files[frame], true)
            pixels[frame] = Confusion.of_masks(true > 0, found, scored)
    if not pixels:
        raise UserError(f"{folder}: no pixel to score; all are unknown or outside the region of interest")
    return SequenceScore(
        name, "cdnet", list(pixels), [], category=category_of(folder), pixels=list(pixels.values())
    )


def _score_mot(
    masks: Masks, truth: MotTruth, name: str, positions: Mapping[str, int] | None, is_part: bool
) -> SequenceScore:
    names, length = mask_names(masks, truth, positions, is_part)
    tracks = score_tracks(compare_boxes(masks, names, truth))
    return SequenceScore(name, "mot", list(names.values()), [], tracks=tracks, left_out=length - len(names))


def _score_tracks(
    masks: Masks, truth: Truth, frames: list[str], name: str, protocol: Protocol
) -> SequenceScore:
    """Each object's J and F and how well ids hold, then the same with objects merged."""
    merged = []

    def pairs() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for pair in _pairs(masks, truth, frames):
            merged.append((jaccard(*pair), boundary_f(*pair)))
            yield pair

    matching = score_objects(pairs())
    merged_j, merged_f = np.mean(merged, axis=0).tolist()
    measures = {"merged_j": merged_j, "merged_f": merged_f, "spurious_ids": matching.spurious}
    if isinstance(truth, FbmsTruth):
        weighted = zip(_pairs(masks, truth, frames), map(truth.weights, frames), strict=True)
        measures |= official_measures((*pair, weights) for pair, weights in weighted)
    return SequenceScore(name, protocol, frames, _objects(matching, switches=True), measures)


def _objects(matching: Matching, switches: bool = False) -> list[ObjectScore]:
    columns = [matching.objects, matching.matched, matching.j, matching.f, *[matching.switches] * switches]
    return [ObjectScore(*row) for row in zip(*(column.tolist() for column in columns), strict=True)]


def _pairs(masks: Masks, truth: Truth, frames: list[str]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """(true ids, predicted ids) by frame, with void pixels taken out of both."""
    for frame in frames:
        true, void = truth.read_with_void(frame)
        path = masks / f"{frame}.png"
        predicted = read_mask(path, crisp=True)
        _check_size(path, predicted, truth.files[frame], true)
        yield true, predicted if void is None else predicted * ~void


def _check_size(mask: Masks, predicted: np.ndarray, label: Path, true: np.ndarray) -> None:
    if predicted.shape != true.shape:
        ours, theirs = ("{1}x{0}".format(*ids.shape) for ids in (predicted, true))
        raise UserError(f"{mask}: is {ours}, but {label} is {theirs}")
