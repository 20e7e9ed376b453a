import os
from pathlib import Path

import pytest

SOLVERS = ("pydensecrf", "gco", "nifty")
SLOW_FOLDERS = ("fusion", "pipeline", "training")


def pytest_collection_modifyitems(items):
    """The slow files start first, so that the workers end together."""
    items.sort(key=lambda item: item.path.parent.name not in SLOW_FOLDERS)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs the optional solvers, so that none stops working unnoticed."""
    report = yield
    if os.environ.get("CI") and report.skipped and isinstance(report.longrepr, tuple):
        *_, reason = report.longrepr
        if any(solver in reason for solver in SOLVERS):
            report.outcome, report.longrepr = "failed", f"CI must run this test. {reason}"
    return report


@pytest.fixture(scope="session")
def data():
    """The folder that holds DAVIS2016, DAVIS2017, FBMS and peers."""
    if "UVOS_TEST_DATA" not in os.environ:
        pytest.skip("UVOS_TEST_DATA is not set")
    return Path(os.environ["UVOS_TEST_DATA"])
