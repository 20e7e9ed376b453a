import pytest

from tests.report.folders import scored_run


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    root = tmp_path_factory.mktemp("report")
    return root, scored_run(root)
