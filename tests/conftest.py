"""Where PyBullet has no wheel and has not been built, a test that fails for the lack of it counts as skipped."""

import sys
from importlib.util import find_spec

import pytest

LACKS_PYBULLET = sys.version_info >= (3, 12) and find_spec("pybullet") is None
SIGNS = ("No module named 'pybullet", "comes with the 'pybullet' extra")


def skipped_if_it_needs_pybullet(report, path):
    if LACKS_PYBULLET and report.failed and any(sign in report.longreprtext for sign in SIGNS):
        report.outcome = "skipped"
        report.longrepr = (str(path), 0, "PyBullet is not installed")
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return skipped_if_it_needs_pybullet((yield), collector.path)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return skipped_if_it_needs_pybullet((yield), item.path)
