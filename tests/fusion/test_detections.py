"""The ``detections`` stage on drawn logits."""

import numpy as np

from tests.clips import WEIGHTS
from uvos.cues.fields import pack_flow
from uvos.fusion import detections
from uvos.fusion.evidence import LOGIT_STEP
from uvos.fusion.stages import MemorySettings
from uvos.io.frames import write_frame, write_time
from uvos.io.memory import Memory
from uvos.stage import Job
from uvos.tracking.detections import MEASURES

PERSON, CAR = np.s_[10:50, 10:26], np.s_[10:50, 26:70]


def detected(motion, *objects):
    """The cells and the logit of each detection."""
    logits = np.full((3, 64, 96), -8.0)
    logits[0] = motion
    for each in objects:
        logits[1][each] = 6
    inputs, out = {name: Memory() for name in ("frames", "flow", "features", "motion")}, Memory()
    write_frame(inputs["frames"], 0, np.zeros((64, 96, 3), np.uint8))
    write_time(inputs["frames"], 0, 0)
    for field in ("forward", "backward"):
        inputs["flow"].put(field, 0, pack_flow(np.zeros((32, 48, 2))))
    inputs["flow"].put("continues", 0, [False, False])
    inputs["features"].put("features", 0, np.ones((8, 12, 768), np.int8))
    inputs["motion"].put("logits", 0, np.int8(logits / LOGIT_STEP))
    inputs["motion"].put("embedding", 0, np.zeros((16, 24, 6), np.int8))
    detections.run(Job(range(1), 1, inputs, out, WEIGHTS), MemorySettings(riders=False))
    cells = np.bincount(out.get("detections", 0).ravel())[1:]
    return list(zip(cells.tolist(), out.get("measures", 0).view(MEASURES)["logit"].tolist(), strict=True))


def test_someone_who_moves_only_in_patches_is_one_detection():
    motion = np.full((64, 96), -8.0)
    motion[PERSON] = -1
    motion[10:18, 10:26] = 1
    assert detected(motion, PERSON) == [(20 * 8, -1)]
    motion[40:50, 10:26] = 1
    assert detected(motion, PERSON) == [(20 * 8, 1)]


def test_a_clear_mover_stays_apart_from_the_parked_car_beside_it():
    motion = np.full((64, 96), -8.0)
    motion[PERSON] = 7
    assert detected(motion, PERSON, CAR) == [(20 * 8, 7), (20 * 21, -8)]
