import os
import signal

import pytest
from hypothesis import HealthCheck, settings

from support import SHARED

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")

# A shell starts a background job with Ctrl-C ignored, and the programs that the tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_runtest_setup(item):
    # CI has both, so there a missing one is a failure and not a skip.
    if os.environ.get("CI"):
        return
    if item.get_closest_marker("shared") and not SHARED.is_dir():
        pytest.skip("needs the tokenizers and corpora in ../shared")
    if item.get_closest_marker("hub") and not os.environ.get("LEXIGRAFT_TEST_HUB"):
        pytest.skip("downloads from the model hub; set LEXIGRAFT_TEST_HUB=1 to run it")
