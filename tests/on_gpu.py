"""`pytest -m gpu`: the tests marked `gpu`, and the kernel and indexing tests with the GPU engine for the CPU's.

None of them can pass or skip without a device. `--stand-in` rehearses the run on the compiled PTX.
"""

import importlib.util
import os
import re
from collections.abc import Generator
from pathlib import Path

import pytest

from logsearch.kernels.runtime import choosing, cpu, gpu

_BORROWED = (
    "tests/api/test_extract.py",
    "tests/api/test_extractors.py",
    "tests/indexer/test_matching.py",
    "tests/indexer/test_rewriting.py",
    "tests/indexer/test_sources.py",
    "tests/indexer/test_unpacking.py",
    "tests/kernels/test_numbers.py",
    "tests/kernels/test_words.py",
    "tests/metrics/",
    "tests/search/test_exact.py",
    "tests/search/test_fields.py",
    "tests/search/test_real_logs.py",
)
_is_borrowed = pytest.StashKey[bool]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--stand-in", action="store_true", help="with -m gpu, run the compiled PTX on the CPU")


def pytest_sessionstart(session: pytest.Session) -> None:
    if session.config.getoption("--stand-in"):
        from tests.kernels.ptx.stand_in import install

        install(patch := pytest.MonkeyPatch(), gpu.device_kernels("90", print))
        session.config.add_cleanup(patch.undo)


def _is_asked(config: pytest.Config) -> bool:
    return bool(re.search(r"(?<!not )\bgpu\b", config.getoption("markexpr")))


def _lacks_cudf(config: pytest.Config) -> bool:
    """It has no stand-in."""
    return config.getoption("--stand-in") or not importlib.util.find_spec("cudf")


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter, config: pytest.Config) -> None:
    if _is_asked(config) and _lacks_cudf(config):
        terminalreporter.write_line("The tests of cuDF were left out, since it is not there to run.")


def pytest_ignore_collect(collection_path: Path, config: pytest.Config) -> bool | None:
    """`-m gpu` imports only the files that have its tests, and so needs none of the others' packages."""
    if config.getoption("markexpr") != "gpu" or not collection_path.match("test_*.py"):
        return None
    if "cudf" in collection_path.name and _lacks_cudf(config):
        return True
    is_borrowed = collection_path.relative_to(config.rootpath).as_posix().startswith(_BORROWED)
    return None if is_borrowed or "mark.gpu" in collection_path.read_text() else True


def pytest_itemcollected(item: pytest.Item) -> None:
    asked = _is_asked(item.config)
    lacks_logs = "real_logs" in getattr(item, "fixturenames", ()) and not os.environ.get(
        "LOGSEARCH_REAL_LOGS"
    )
    if asked and item.nodeid.startswith(_BORROWED) and not lacks_logs and not item.get_closest_marker("gpu"):
        item.add_marker("gpu")
        item.stash[_is_borrowed] = True


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item: pytest.Item) -> Generator[None, object, object]:
    """Not a fixture, which would come after those of wider scope had built their indexes."""
    with pytest.MonkeyPatch.context() as patch:
        if item.stash.get(_is_borrowed, False):
            patch.setattr(
                cpu, "CpuEngine", lambda reason, announce: choosing.choose_engine("gpu", 0, announce)
            )
        return (yield)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    if item.get_closest_marker("gpu"):
        from bench.gpu import real_gpu_problem

        if problem := real_gpu_problem():
            pytest.fail(f"needs a GPU: {problem}", pytrace=False)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.skipped and item.get_closest_marker("gpu") and not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = "failed", f"a GPU test may not be skipped: {report.longrepr}"
    return report
