"""The settings of Li et al.'s method, and how its stages hang together."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from pydantic import Field

from uvos.cues.settings import LONGEST_STRIDE
from uvos.cues.stages import Cues
from uvos.stage import Section, Stage


class BackgroundSettings(Section):
    """The bilateral network, which spreads "background" from stuff to whatever moves like it."""

    reach: int = Field(default=2, ge=1, le=10)
    """Frames over which motion is measured, before and after. Longer finds slower objects."""


class SeedSettings(Section):
    """The pixels that become the graph's vertices."""

    count: int = Field(default=100, ge=2, le=1000)
    """Seeds in a frame. Dense temporal edges grow with its square, so lower cut.weight if you raise it."""


class CutSettings(Section):
    """The embedding graph and its cut (equations 8 to 12, tables 4 and 5)."""

    weight: float = Field(default=0.1, ge=0)
    """Lambda: the weight of the pairwise cost."""
    embedding_weight: float = Field(default=1.0, ge=0)
    """The weight of embedding similarity; 0 leaves it out."""
    motion_weight: float = Field(default=0.3, ge=0)
    """Alpha: the weight of motion similarity; 0 leaves it out."""
    embedding_variance: float = Field(default=1.0, gt=0)
    """Sigma_e squared."""
    motion_variance: float = Field(default=10.0, gt=0)
    """Sigma_m squared, in square pixels of a 480p frame."""
    temporal_edges: Literal["none", "sparse", "dense"] = "dense"
    """Which seeds of consecutive frames are linked: none, those whose regions overlap, or all."""
    window: int = Field(default=5, ge=0)
    """W: the frames on either side of a frame that join its graph."""
    causal: bool = False
    """Whether the window holds earlier frames only."""
    solver: Literal["scipy", "pygco"] = "scipy"
    """Both are exact. pygco needs the gco-wrapper package, whose core is for research only."""


class MaskSettings(Section):
    """From the cut to pixels (equations 13 and 14, tables 3 to 5)."""

    source: Literal["background", "objectness", "cut"] = "cut"
    """background is the paper's BNN baseline, objectness its Obj-BNN, and cut the whole method."""
    seed_frames: Literal["current", "previous", "following"] = "following"
    """Whose seeds label a pixel: its own frame's, the previous one's too, or the following one's as well."""
    refinement: Literal["none", "binned", "crf"] = "binned"
    """crf is the paper's dense CRF and needs the pydensecrf2 package; binned approximates it in NumPy."""


class BnnSettings(Section):
    """Li et al.'s method: one foreground mask."""

    background: BackgroundSettings = BackgroundSettings()
    seeds: SeedSettings = SeedSettings()
    cut: CutSettings = CutSettings()
    masks: MaskSettings = MaskSettings()


def stages(cues: Cues, settings: BnnSettings, weights: Mapping[str, Path]) -> Stage:
    embeddings = Stage(
        "embeddings",
        "uvos.bnn.background:run",
        settings.background,
        needs=(cues.flow, cues.frames, cues.features),
        overlap=settings.background.reach * LONGEST_STRIDE,
        weights={name: weights[name] for name in ("embeddings", "bnn")},
        gpu=True,
        retention="while_needed",
    )
    needs: tuple[Stage, ...] = (cues.frames, cues.flow, embeddings)
    if settings.masks.source == "cut":
        seeds = Stage(
            "seeds",
            "uvos.bnn.seeds:run",
            settings.seeds,
            needs=(cues.flow, embeddings),
            overlap=LONGEST_STRIDE,
        )
        cut = Stage(
            "cut", "uvos.bnn.graph:run", settings.cut, needs=(cues.flow, seeds), overlap=settings.cut.window
        )
        needs += (seeds, cut)
    return Stage("foreground", "uvos.bnn.foreground:run", settings.masks, needs=needs, overlap=1)
