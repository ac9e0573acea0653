"""What would fail or crawl on a card, found without one."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import tiny
from ardiff.core.parts import find
from ardiff.models.interfaces import Editor, NextToken
from ardiff.models.sampler import Sampler

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("pretend_device")]
TOKENS = tiny.architecture().target_length


@pytest.fixture(scope="module")
def seen():
    script = Path(__file__).parents[1] / "pretend_device.py"
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    return json.loads(subprocess.check_output([sys.executable, script], env=environment, timeout=500))


def test_the_device_notices_waiting_and_mixing(seen):
    assert seen["mistakes"]["waits"] == 2 and "mixes devices" in seen["mistakes"]["mixing"]


@pytest.mark.parametrize("name", tiny.NEVER_WAITING)
def test_a_training_step_never_waits_and_follows_the_cpu(seen, name):
    assert seen[name]["training_waits"] == {}
    assert seen[name]["losses"] == pytest.approx(seen[name]["cpu_losses"], rel=1e-3)


@pytest.mark.parametrize("name", tiny.NEVER_WAITING)
def test_a_decoding_step_never_waits_and_gives_the_cpus_text(seen, name):
    for sampler, decoding in seen[name]["decoding"].items():
        few, many = decoding["waits"]
        if (
            find(Sampler, sampler).needs is Editor
        ):  # after each of up to 6 rounds, it asks which texts changed
            assert few <= 2 + 2 and many <= 2 + 6 and decoding["same"], sampler
            continue
        # A batch may wait for its width and for its result. Between tokens, a search asks if all have ended.
        assert few == many <= 2 + TOKENS * issubclass(find(Sampler, sampler).needs, NextToken), sampler
        assert decoding["same"], sampler
