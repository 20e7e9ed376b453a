"""fusion's ``activity`` stage. Where a change leaves it in doubt, the motion network looks at one frame."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from uvos.activity.watching import watch
from uvos.fusion.stages import ProbeSettings
from uvos.io.footage import Footage
from uvos.stage import Job

if TYPE_CHECKING:
    from uvos.fusion.probe import MotionProbe


def run(job: Job, settings: ProbeSettings, path: Path, footage: Footage, threads: int = 1) -> None:
    @cache
    def probe() -> MotionProbe:
        from uvos.fusion.probe import MotionProbe  # A quiet recording never pays for PyTorch.

        return MotionProbe(settings.features, job.weights["fusion"])

    watch(job, path, footage, settings.frames.resolution, lambda doubt: probe()(doubt), threads)
