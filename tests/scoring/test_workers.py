import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere Python has always needed the guard")
def test_a_script_with_no_main_guard_can_score_on_several_cores(tmp_path):
    for clip in "ab":
        (tmp_path / "labels" / clip).mkdir(parents=True)
        for frame in range(3):
            Image.fromarray(np.pad(np.uint8([[255] * 8] * 8), 8)).save(
                tmp_path / f"labels/{clip}/{frame}.png"
            )
    (tmp_path / "script.py").write_text(
        f"import sys\nsys.path.insert(0, {str(Path(__file__).parents[2])!r})\n"
        "import uvos\nprint(len(uvos.score('labels', 'labels', workers=2).sequences))\n"
    )
    assert subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path, text=True) == "2\n"
