import numpy as np

from tests.clips import WEIGHTS, cues, labels_of
from uvos.demo.scene import Actor, Camera, Scene, line
from uvos.fusion.stages import FusionSettings, stages
from uvos.io.cache import writing
from uvos.scoring.measures import jaccard


def test_the_caches_of_a_480p_frame_take_under_one_and_a_half_megabytes(tmp_path):
    scene = Scene(
        [Actor("car", 0.3, line((0.3, 0.7), (0.36, 0.7), 4), label=1)], 4, camera=Camera((0.01, 0.002))
    )
    done = {}
    labels_of(stages(cues(), FusionSettings(), WEIGHTS, "fast"), scene.clip()[0], done)
    for stage, stored in done.items():
        with writing(tmp_path / f"{stage}.h5") as out:
            for (field, frame), value in stored.items():
                out.put(field, frame, value)
    assert len(done) == 9
    assert sum(file.stat().st_size for file in tmp_path.iterdir()) / 4 < 1.5e6


def test_twenty_pixels_in_1080p_are_found_with_more_patches():
    ball = Actor("ball", 20 / 1920, line((0.4, 0.72), (0.407, 0.72), 4), label=1)
    frames, truth = Scene([ball], 4, (1080, 1920)).clip()
    labels = labels_of(stages(cues(patches=5000), FusionSettings(), WEIGHTS, "fast"), frames)
    assert np.mean([jaccard(true > 0, found > 0) for true, found in zip(truth, labels, strict=True)]) > 0.6
