"""Running stages in memory on generated clips."""

from pkgutil import resolve_name
from typing import get_args

import numpy as np

from uvos.cues.settings import EdgeSettings, FeatureSettings, FlowSettings
from uvos.cues.stages import build_cues
from uvos.io.footage import FrameSettings, frames_stage
from uvos.io.frames import write_frame, write_time
from uvos.io.memory import Memory
from uvos.settings import Network
from uvos.stage import Job
from uvos.weights import shipped

WEIGHTS = {name: shipped(name) for name in get_args(Network)}


def cues(patches=858):
    return build_cues(
        frames_stage(FrameSettings()),
        FlowSettings(),
        FeatureSettings(patches=patches),
        EdgeSettings(),
        WEIGHTS,
    )


def run_stages(stage, frames, done=None, chunk=None):
    """Run ``stage`` on RGB ``frames``, in ranges of ``chunk`` frames that see only their stated overlap.

    ``done`` collects every stage's output by name; stages that are already in it do not run.
    """
    done = {} if done is None else done
    if stage.name in done:
        return done[stage.name]
    out, length, state = Memory(), len(frames), {}
    if stage.name == "frames":
        for index, rgb in enumerate(frames):
            write_frame(out, index, rgb)
            write_time(out, index, index / 24)
    else:
        inputs = {need.name: run_stages(need, frames, done, chunk) for need in stage.needs}
        ranges = [
            range(length)[start : start + (chunk or length)] for start in range(0, length, chunk or length)
        ]
        ranges = [range(length)] if stage.whole_clip else ranges
        for part in ranges[::-1] if stage.carry == "backward" else ranges:
            job = Job(part, length, {}, out, stage.weights, state if stage.carry else {})
            visible = job.around(stage.overlap)
            job.inputs = {
                name: Memory({key: value for key, value in stored.items() if key[1] in visible})
                for name, stored in inputs.items()
            }
            resolve_name(stage.run)(job, stage.settings)
            state = {name: np.array(value) for name, value in job.state.items()}
    done[stage.name] = out
    return out


def labels_of(stage, frames, done=None, chunk=None):
    out = run_stages(stage, frames, done, chunk)
    return [out.get("labels", index) for index in range(len(frames))]
