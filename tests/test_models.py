import sys

from tests.pipeline.checkout import REPOSITORY, run


def test_without_the_hub_one_line_points_to_the_offline_steps(tmp_path):
    offline = {"HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    (line,) = run([sys.executable, "-m", "uvos.models"], REPOSITORY, 1, offline).splitlines()
    assert "docs/installing.md" in line and "Without a network" in line
    assert "\n## Without a network\n" in (REPOSITORY / "docs/installing.md").read_text()
