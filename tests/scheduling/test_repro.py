"""`ardiff repro` with real DVC: on a toy pipeline of shell commands, and on a real one."""

import json
import os
import signal

import psutil
import pytest
from ruamel.yaml import YAML

import kills
from folders import Folder, stop, wait_for

pytestmark = pytest.mark.slow


def meeting(own, other):
    """Ends only if the other runs at the same time."""
    return (
        f"touch {own}.began; until test -e {other}.began; do sleep 0.1; done; echo $OMP_NUM_THREADS > {own}"
    )


@pytest.fixture
def toy(tmp_path):
    Folder(tmp_path).run("ardiff", "init", "toy")
    folder = Folder(tmp_path / "toy")
    folder.edit("params.yaml", "device: auto", "device: cpu")
    needs = {"stages": {stage: {"work": 1.0, "memory": 1.0} for stage in "ab"}}
    (folder / "needs.json").write_text(json.dumps(needs))
    stages = {
        "plan": {"cmd": "mkdir -p out/plan; cp needs.json out/plan", "outs": ["out/plan"]},
        "a": {"cmd": ["echo warning: heed a; echo chatter", meeting("a", "b")], "deps": ["out/plan"]},
        "b": {"cmd": meeting("b", "a"), "deps": ["out/plan"]},
        "c": {"cmd": "test -e mended || { echo error: mend it >&2; exit 3; }; cp a c", "deps": ["a"]},
        "d": {"cmd": "echo the end; cat b c > d", "deps": ["b", "c"]},
        "e": {"cmd": "cp b e", "deps": ["b"]},
    }
    stages = {name: {"outs": [name]} | stage for name, stage in stages.items()}
    YAML(typ="safe").dump({"stages": stages}, folder / "dvc.yaml")
    return folder


def test_stages_overlap_and_a_failure_stops_only_what_depends_on_it(toy):
    failed = toy.run("ardiff", "repro", "--jobs", "2", fails=True)
    assert "c failed: mend it\n  Its log is .work/logs/c.log.\nNot started: d." in failed.stderr
    assert (toy / "e").exists() and "chatter" in (toy / ".work/logs/a.log").read_text()
    assert "warning: heed a" in failed.stdout and "chatter" not in failed.stdout
    (toy / "mended").touch()
    said = toy.run("ardiff", "repro").stdout
    assert [line.split()[0] for line in said.splitlines()] == ["c", "d", "the"]
    assert toy.run("ardiff", "repro").stdout == "Everything is up to date.\n" and toy.repro() == []


def test_a_killed_scheduler_leaves_nothing_in_the_way(toy):
    with toy.background("ardiff", "repro", "a") as first:
        wait_for((toy / "a.began").exists)
        assert "already running" in toy.run("ardiff", "repro", fails=True).stderr
        orphans = psutil.Process(first.pid).children()
        os.kill(first.pid, signal.SIGKILL)
        first.wait()
        (toy / "dvc.lock").write_bytes((toy / "dvc.lock").read_bytes() + b"  b:\n    cm")
        toy.run("ardiff", "repro", "--jobs", "2", "a", "e")
        assert orphans and not [o for o in orphans if o.is_running() and o.status() != psutil.STATUS_ZOMBIE]
    assert (toy / "e").exists() and not (toy / "c").exists()


def test_a_signal_saves_every_training_and_the_rerun_leaves_what_dvc_would(dawdling, built):
    with dawdling.params() as params:
        params["models"]["other"] = {"dataset": "own", "family": "dawdler", "seed": 1}
    logs = [dawdling / f".work/logs/train@{name}.log" for name in ("ardiff", "other")]

    def is_training(count):
        return lambda log: log.exists() and "%|" in "".join(log.read_text().split("Running stage")[count:])

    for count, how in enumerate([signal.SIGINT, signal.SIGTERM], 1):  # to the whole group, DVC included
        with dawdling.background("ardiff", "repro", "--jobs", "2") as process:
            wait_for(lambda count=count: all(map(is_training(count), logs)))
            assert stop(process, how) == 75
            assert [log.read_text().count("is saved at step") for log in logs] == [count] * 2
        assert "paused: the work of train@" in dawdling.log.read_text()
    (dawdling / "dawdle").unlink()
    dawdling.run("ardiff", "repro", "--jobs", "2")
    assert all("resuming from step" in log.read_text() for log in logs)
    assert dawdling.weights() == built.weights() and dawdling.scores() == built.scores()
    assert dawdling.statuses() == ["FINISHED"] * 2 and dawdling.repro() == []


def test_kills_change_nothing_that_dvc_repro_would_give(tmp_path):
    kills.survive_side_by_side(tmp_path, kills=5, seed=0, jobs=2)
