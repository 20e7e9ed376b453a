"""TMNet's settings and its stages: affinities, multicut, link and tracks."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from pydantic import Field

from uvos.cues.settings import LONGEST_STRIDE
from uvos.cues.stages import Cues
from uvos.stage import Section, Stage
from uvos.tracking.settings import UNKNOWN, ObjectSettings, link_stage
from uvos.weights import shipped

FLOWS = 3
"""The paper's delta: how many frames away the motion stream looks."""
POOLING = {"dinov2": 16, "resnet": 0}
"""By backbone: from how many frames away the foreground is pooled between patches that look alike."""
STEADYING = 2
"""From how many frames away it is then averaged along the flow."""

Aggregation = Literal["mean", "max", "min", "median"]
Solver = Literal["bioimage", "nifty"]


class NetworkSettings(Section):
    """The network. Weights ship for dinov2: with heads, and without them whole or less one part."""

    backbone: Literal["dinov2", "resnet"] = "dinov2"
    """dinov2 is frozen and shared with the other methods; resnet is the paper's, and wants a GPU."""
    attention: bool = True
    """Temporal motion attention. false, without heads, is the first row of the paper's table I."""
    aggregation: Aggregation = "mean"
    """How the attention tables of the three flows are combined: mean, max, min or median."""
    refinement: bool = True
    """Refinement by image and flow edges. false, without heads, is the second row of the paper's table I."""
    heads: bool = True
    """Foreground and identity heads. false is the paper's form, with affinities alone."""


class MulticutSettings(Section):
    """From affinities to objects."""

    graph: Literal["superpixels", "pixels"] = "superpixels"
    """What is clustered. pixels is the paper's grid, and much slower."""
    solver: Solver = "bioimage"
    """Whose GAEC and Kernighan-Lin to run. nifty comes from conda-forge, not from PyPI."""
    cut_below: float = Field(default=0.5, gt=0, lt=1)
    """The affinity under which an edge favours a cut. Raise it to split touching objects more readily."""


class TmnetSettings(Section):
    """Muthu et al.: temporal motion attention, affinities, edge refinement, multicut."""

    network: NetworkSettings = NetworkSettings()
    multicut: MulticutSettings = MulticutSettings()


def _weights(network: NetworkSettings, chosen: Path) -> Path:
    """Unless the user gave weights, the paper's form and its ablations take those trained for them."""
    if chosen != shipped("tmnet") or network.heads:
        return chosen
    if network.attention == network.refinement:
        return shipped("tmnet_paper")
    return shipped("tmnet_paper_no_refinement" if network.attention else "tmnet_paper_no_attention")


def stages(
    cues: Cues, settings: TmnetSettings, weights: Mapping[str, Path], objects: ObjectSettings = UNKNOWN
) -> Stage:
    network = settings.network
    features = [cues.features] if network.backbone == "dinov2" else []
    edges = [cues.edges] if network.refinement else []
    affinities = Stage(
        "affinities",
        "uvos.tmnet.affinities:run",
        network,
        needs=(cues.frames, cues.flow, *features, *edges),
        overlap=FLOWS * LONGEST_STRIDE + POOLING[network.backbone],
        weights={"tmnet": _weights(network, weights["tmnet"])},
        gpu=True,
        retention="while_needed",
    )
    detections = Stage(
        "multicut",
        "uvos.tmnet.objects:run",
        settings.multicut,
        needs=(cues.frames, cues.flow, cues.features, affinities),
        overlap=STEADYING + 1,
    )
    linked = link_stage("uvos.tmnet.link:run", detections, objects, {"kinds": weights["kinds"]})
    return Stage("tracks", "uvos.tmnet.tracks:run", objects, needs=(cues.frames, detections, linked))
