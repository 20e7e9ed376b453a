"""The cue stages, from which each method takes those that it needs."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from uvos.cues.settings import (
    LONGEST_STRIDE,
    SCAN_BLOCK,
    SCAN_REACH,
    EdgeSettings,
    FeatureSettings,
    FlowSettings,
)
from uvos.models import DINOV2_SMALL
from uvos.stage import Stage


@dataclass(frozen=True)
class Cues:
    frames: Stage
    scan: Stage
    flow: Stage
    features: Stage
    edges: Stage


def build_cues(
    frames: Stage,
    flow: FlowSettings,
    features: FeatureSettings,
    edges: EdgeSettings,
    weights: Mapping[str, Path],
) -> Cues:
    def given(name: str) -> dict[str, Path]:
        return {name: weights[name]} if name in weights else {}

    scan_stage = Stage(
        "scan",
        "uvos.cues.scan:run",
        needs=(frames,),
        overlap=SCAN_REACH + SCAN_BLOCK,
        retention="while_needed",
    )
    flow_stage = Stage(
        "flow",
        "uvos.cues.flow:run",
        flow,
        (frames,),
        overlap=1,
        weights=given(flow.model),
        gpu=True,
        retention="until_link",
    )
    feature_stage = Stage(
        "features",
        "uvos.cues.features:run",
        features,
        (frames,),
        models=(DINOV2_SMALL,),
        gpu=True,
        retention="until_link",
    )
    edge_weights = given("rcf" if edges.model == "compact" else "rcf_vgg16")
    edge_stage = Stage(
        "edges",
        "uvos.cues.edges:run",
        edges,
        (frames, flow_stage),
        overlap=LONGEST_STRIDE,
        weights=edge_weights,
        gpu=True,
        retention="while_needed",
    )
    return Cues(frames, scan_stage, flow_stage, feature_stage, edge_stage)
