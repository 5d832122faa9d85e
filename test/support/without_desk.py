"""A robot has only what apt has. There, a test that turns out to need more is skipped."""

from importlib.util import find_spec

import pytest

from bayes_filter import optional_dependencies

LIBRARIES = set("hypothesis lz4 matplotlib mcap numba pandas plotly rosbags tqdm zstandard".split())
AT_A_DESK = all(map(find_spec, LIBRARIES))  # Then no failure is ever taken for a skip.


def skip_if_advised(failure):
    """Takes what a command or an example printed as it failed."""
    if optional_dependencies.ADVICE in failure and not AT_A_DESK:
        pytest.skip("needs the desk tools")
    if "No module named 'sklearn'" in failure:
        pytest.importorskip("sklearn")


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report(collector):
    report = (yield).get_result()
    if report.failed:
        _skip_if_lacking(report, report.call.excinfo.value, collector.nodeid, 1)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    if report.failed and call.excinfo:
        _skip_if_lacking(report, call.excinfo.value, item.location[0], item.location[1] + 1)


def _skip_if_lacking(report, error, path, line):
    while error and not _lacks_library(error):
        error = error.__context__
    if error and not AT_A_DESK:
        report.outcome = "skipped"
        report.longrepr = path, line, f"needs {getattr(error, 'name', 'the desk tools')}"


def _lacks_library(error):
    if isinstance(error, ModuleNotFoundError):
        return error.name.partition(".")[0] in LIBRARIES
    return isinstance(error, ValueError) and optional_dependencies.ADVICE in str(error)
