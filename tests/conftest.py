import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

# Before torch is imported. The workers share the cores, and its threads would spin against each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# A shell's `&` ignores Ctrl-C, and the tests that press it would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

pytest_plugins = ["corpora", "experiments"]  # fixtures that several folders share

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Whatever needs a whole experiment is an end-to-end scenario, and one run builds it for them all."""
    for item in items:
        if "built" in item.fixturenames:
            item.add_marker(pytest.mark.slow)


def folder_from(variable):
    if not os.environ.get(variable):
        pytest.skip(f"{variable} is not set")
    return Path(os.environ[variable]).resolve()


@pytest.fixture(scope="session")
def data_dir():
    return folder_from("ARDIFF_DATA_DIR")


@pytest.fixture(scope="session")
def parity_dir():
    return folder_from("ARDIFF_PARITY_DIR")


@pytest.fixture(scope="session", autouse=True)
def shared_folder(tmp_path_factory):
    """For what takes long to make, and so is made by one worker for all."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if os.environ.get("PYTEST_XDIST_WORKER") else base
    os.environ["TRAINED_COPIERS"] = str(shared)
    return shared
