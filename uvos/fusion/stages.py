"""fusion's settings and stages: motion, detections, link, outlines, lines, verdict."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from uvos.activity.stretches import PROBE_REACH
from uvos.cues.settings import LONGEST_STRIDE, FeatureSettings
from uvos.cues.stages import Cues
from uvos.io.footage import FrameSettings
from uvos.models import SAM2_TINY
from uvos.stage import Section, Stage
from uvos.tracking.settings import UNKNOWN, ObjectSettings, link_stage

Quality = Literal["fast", "balanced", "best"]
LINES_REACH = 16
"""Frames each way over which an object must keep its lines."""
SPECK_REACH = 12
"""Frames each way over which a speck must travel."""


class MotionSettings(Section):
    """The network that finds what moves."""

    reach: int = Field(default=3, ge=1, le=60)
    """Frames over which flow is summed each way. Raise it for things that creep; above 8, none is skipped."""
    pooling: int = Field(default=16, ge=0, le=64)
    """Each patch also hears from its matches in frames up to this far away; 0 judges every frame alone."""


class MemorySettings(Section):
    """The tracker."""

    pauses: bool = True
    """Mask an object that moves at some time also before it starts and while it pauses."""
    riders: bool = True
    """Give a person an id apart from the vehicle or animal that carries them."""


Sensitivity = Annotated[float, Field(ge=0.01, le=0.9)]


class ProbeSettings(Section):
    """How the ``activity`` stage shows frames to the motion network."""

    frames: FrameSettings
    features: FeatureSettings


class VerdictSettings(Section):
    least_confidence: float


class FusionSettings(Section):
    """The default method. Its level of detail is the top-level setting `quality`."""

    sensitivity: Sensitivity = 0.5
    """Higher misses less and raises more false alarms: an object needs a confidence of 1 minus this."""
    key_interval: int = Field(default=4, ge=1, le=16)
    """SAM sees every nth frame and DINOv2 half as many, and both whatever flow cannot carry. 1 is all."""
    motion: MotionSettings = MotionSettings()
    memory: MemorySettings = MemorySettings()
    lines: bool = False
    """Add the ropes, poles and other thin parts that move with an object. Never at quality fast."""


class KeyFeatureSettings(FeatureSettings):
    key_interval: int


class OutlineSettings(Section):
    """What a quality level means."""

    side: int = 0
    """The pixels to which SAM's crops are stretched lengthwise. With 0 it is not run."""
    short_side: int = 0
    """Likewise across, and both ways for a small object."""
    windows: int = 1
    """Objects share crops so that a frame has no more than this many."""
    key_interval: int = 1


LEVELS = {
    "fast": OutlineSettings(),
    "balanced": OutlineSettings(side=672, short_side=448),
    "best": OutlineSettings(side=896, short_side=896, windows=3),
}


def _features(cues: Cues, key_interval: int) -> Stage:
    if key_interval == 1:
        return cues.features
    key_interval *= 2  # Features change more slowly than outlines do.
    return replace(
        cues.features,
        run="uvos.fusion.features:run",
        settings=KeyFeatureSettings(**cues.features.settings.model_dump(), key_interval=key_interval),
        needs=(cues.frames, cues.scan, cues.flow),
        overlap=key_interval - 1,
    )


def tracker(cues: Cues, settings: FusionSettings, weights: Mapping[str, Path]) -> tuple[Stage, Stage, Stage]:
    """The stages ``features``, ``motion`` and ``detections``."""
    features = _features(cues, settings.key_interval)
    motion = Stage(
        "motion",
        "uvos.fusion.motion:run",
        settings.motion,
        (cues.frames, cues.scan, cues.flow, features),
        overlap=max(
            settings.motion.reach * LONGEST_STRIDE + settings.motion.pooling, SPECK_REACH + LONGEST_STRIDE
        ),
        models=features.models,
        weights={"fusion": weights["fusion"]},
        gpu=True,
        retention="while_needed",
    )
    return (
        features,
        motion,
        Stage(
            "detections",
            "uvos.fusion.detections:run",
            settings.memory,
            (cues.frames, cues.flow, features, motion),
            overlap=LONGEST_STRIDE + 1,
            weights={name: weights[name] for name in ("affinity", "riders")},
        ),
    )


def stages(
    cues: Cues,
    settings: FusionSettings,
    weights: Mapping[str, Path],
    quality: Quality,
    objects: ObjectSettings = UNKNOWN,
) -> Stage:
    features, motion, detections = tracker(cues, settings, weights)
    layers = {name: weights[name] for name in ("verdict", "kinds")}
    linked = link_stage("uvos.fusion.link:run", detections, objects, layers)
    level = LEVELS[quality]
    if quality == "balanced":
        level = level.model_copy(update={"key_interval": settings.key_interval})
    outlined = Stage(
        "outlines",
        "uvos.fusion.outlines:run",
        level,
        (cues.frames, cues.flow, features, motion, detections, linked),
        overlap=level.key_interval - 1,
        weights={name: weights[name] for name in ["riders", *["outlines"] * bool(level.side)]},
        models=(SAM2_TINY,) if level.side else (),
        gpu=bool(level.side),
        originals=bool(level.side),
    )
    if level.side and settings.lines:
        outlined = Stage(
            "lines",
            "uvos.fusion.lines:run",
            needs=(cues.frames, cues.flow, outlined),
            overlap=LINES_REACH + LONGEST_STRIDE,
            weights={"lines": weights["lines"]},
            gpu=True,
        )
    verdict = VerdictSettings(least_confidence=0 if objects.proposals else 1 - settings.sensitivity)
    activity = Stage(
        "activity",
        "uvos.fusion.activity:run",
        ProbeSettings.model_validate({"frames": cues.frames.settings, "features": cues.features.settings}),
        weights={"fusion": weights["fusion"]},
        models=cues.features.models,
    )
    needs = motion, detections, linked, outlined
    return Stage(
        "verdict",
        "uvos.fusion.verdict:run",
        verdict,
        needs,
        activity=activity if settings.motion.reach <= PROBE_REACH else None,
    )
