"""What DAVIS 2017 counts beyond the movers."""

import numpy as np
import pytest

from tests.clips import WEIGHTS, cues, labels_of
from uvos.demo.scene import Actor, Scene, line
from uvos.fusion.riders import is_laden, is_ridden
from uvos.fusion.stages import FusionSettings, stages
from uvos.scoring.matching import score_objects
from uvos.settings import parse
from uvos.tracking.settings import ObjectSettings


def test_a_parked_car_is_proposed_with_no_confidence_and_the_mover_is_unchanged():
    actors = [
        Actor("car", 0.3, line((0.2, 0.76), (0.3, 0.76), 6), label=1),
        Actor("car", 0.3, (0.72, 0.66), label=2),
    ]
    (frames, truth), done = Scene(actors, 6, (270, 480)).clip(), {}
    plain = np.array(labels_of(stages(cues(), FusionSettings(), WEIGHTS, "fast"), frames, done))
    done = {name: done[name] for name in ("frames", "flow", "features", "motion", "detections")}
    method = stages(cues(), FusionSettings(), WEIGHTS, "fast", ObjectSettings(proposals=True))
    proposed = np.array(labels_of(method, frames, done))
    matching = score_objects(zip(truth, proposed, strict=True), davis2017=True)
    assert plain.max() == 1 and np.array_equal(proposed == 1, plain == 1)
    assert matching.j.min() > 0.7
    assert dict(done["verdict"].get("confidence", 3).tolist())[matching.matched[1]] == 0


@pytest.mark.parametrize(
    ("asked", "protocol", "expected"),
    [(None, "davis2017", True), (None, "davis2016", False), (False, "davis2017", False), (True, "own", True)],
)
def test_the_protocol_decides_unless_the_user_has(asked, protocol, expected):
    settings = parse({"objects": {"proposals": asked}, "variants": {"other": {"method": "tmnet"}}})
    assert settings.under(protocol).chosen()["other"][1].objects.proposals is expected


def test_a_person_with_a_load_is_no_rider():
    other, person, mount = 5 * np.eye(3)
    assert is_laden(laden := np.array([person] * 8 + [other] * 2)) and not is_ridden(laden)
    assert is_ridden(np.array([person, mount])) and not is_laden(np.array([person] * 30 + [other]))
