import importlib.util
import os
import signal
from functools import cache

import pytest
from hypothesis import HealthCheck, settings

from effort import rounds
from support import ROOT, SHARED

settings.register_profile(
    "quick",
    max_examples=rounds(100),
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")

# A shell starts a background job with Ctrl-C ignored, and the programs that the tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Without a compiler there are no kernels. Everything else is still tested, on the Python path and with no warning.
HAS_KERNELS = importlib.util.find_spec("lexigraft._native") is not None
if not HAS_KERNELS:
    os.environ["LEXIGRAFT_PURE"] = "1"


@cache
def uses_optional_libraries(path):
    """Whether a file's tests are skipped, or take another path, where torch and its like are not installed."""
    return path.is_relative_to(ROOT / "tests/plugins/transformers") or "importorskip" in path.read_text("utf-8")


@pytest.hookimpl(tryfirst=True)  # before -m reads the marks
def pytest_collection_modifyitems(items):
    for item in items:
        if uses_optional_libraries(item.path):
            item.add_marker("ecosystem")
        if "dask" in item.path.parts:  # a client leaves a socket open when a test kills its scheduler
            item.add_marker(pytest.mark.filterwarnings("ignore:unclosed <socket:ResourceWarning"))


def pytest_runtest_setup(item):
    if item.get_closest_marker("posix") and os.name != "posix":
        pytest.skip("needs fork, signals, limits, permissions or links")
    # CI has all of these, so there a missing one is a failure and not a skip.
    if os.environ.get("CI"):
        return
    if item.get_closest_marker("kernel") and not HAS_KERNELS:
        pytest.skip("needs the compiled kernels, and so a C++ compiler")
    if item.get_closest_marker("shared") and not SHARED.is_dir():
        pytest.skip("needs the tokenizers and corpora in ../shared")
    if item.get_closest_marker("hub") and not os.environ.get("LEXIGRAFT_TEST_HUB"):
        pytest.skip("downloads from the model hub; set LEXIGRAFT_TEST_HUB=1 to run it")
