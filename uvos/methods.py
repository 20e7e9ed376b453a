"""Where methods are registered."""

import inspect
from collections.abc import Mapping
from pathlib import Path

from uvos.bnn.stages import BnnSettings
from uvos.cues.stages import Cues
from uvos.fusion.stages import FusionSettings
from uvos.stage import Section, Stage
from uvos.tmnet.stages import TmnetSettings
from uvos.tracking.settings import UNKNOWN, ObjectSettings


class Methods(Section):
    """One line a method. The module that defines its settings also defines its ``stages``."""

    fusion: FusionSettings = FusionSettings()
    bnn: BnnSettings = BnnSettings()
    tmnet: TmnetSettings = TmnetSettings()


def last_stage(
    cues: Cues,
    settings: Section,
    weights: Mapping[str, Path],
    quality: str,
    objects: ObjectSettings = UNKNOWN,
) -> Stage:
    """``quality`` and ``objects`` go to the methods that take them."""
    stages = inspect.getmodule(settings).stages  # type: ignore[union-attr]
    shared, taken = {"quality": quality, "objects": objects}, inspect.signature(stages).parameters
    return stages(cues, settings, weights, **{name: shared[name] for name in shared if name in taken})
