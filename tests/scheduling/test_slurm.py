"""`executor: slurm`, on a real Slurm whose nodes are this machine."""

import re
import signal

import pytest

import slurm
from ardiff.core.errors import UserError
from ardiff.pipeline.runtime import Runtime
from folders import Folder, stop, wait_for

pytestmark = pytest.mark.xdist_group("slurm")


@pytest.fixture(scope="module")
def cluster():
    if slurm.MISSING:
        pytest.skip(f"Slurm is not installed: there is no {slurm.MISSING[0]}")
    with slurm.cluster() as variables:
        yield variables


@pytest.fixture
def folder(cluster, dawdling):
    dawdling.environment |= cluster
    with dawdling.params() as params:
        settings = {"partition": "short", "minutes": 1, "gpus": 0, "cores": 1}
        params["runtime"].update(executor="slurm", slurm=settings)
    return dawdling


def jobs(folder: Folder):
    """The state of each job of this folder's training, oldest first."""
    listed = folder.run("squeue", "--noheader", "--states=all", "--sort=i", "--format=%j|%T|%Z").stdout
    rows = [line.split("|") for line in listed.splitlines()]
    return [state for name, state, place in rows if name.startswith("train@") and place == str(folder.path)]


def said(folder):
    return "".join(log.read_text() for log in sorted(folder.path.glob(".work/slurm/train*/*/*_0_log.out")))


def test_a_training_that_is_cut_twice_and_loses_its_scheduler_ends_as_an_uncut_one(folder, built):
    with folder.background("ardiff", "repro"):
        wait_for(lambda: "train ardiff:" in said(folder))
    with folder.background("ardiff", "repro") as again:
        wait_for(lambda: said(folder).count("paused: ") >= 2, 300)
        (folder / "dawdle").unlink()
        assert again.wait(300) == 0, folder.log.read_text()
    assert "found Slurm job" in (folder / ".work/logs/train@ardiff.log").read_text()
    saved, resumed = (
        re.findall(rf"{words} step (\d+)", said(folder)) for words in ("saved at", "resuming from")
    )
    assert len(saved) >= 2 and saved == resumed and folder.weights() == built.weights()
    assert jobs(folder) == ["COMPLETED"] * (len(saved) + 1)  # a busy machine may need more than three
    assert folder.scores() == built.scores() and folder.repro() == []
    (run,) = folder.runs("train")
    assert run.info.status == "FINISHED" and len(folder.runs("score")) == len(built.runs("score"))
    assert len(folder.client().get_metric_history(run.info.run_id, "loss")) == 10


def test_two_nodes_save_at_ctrl_c_and_a_job_that_ends_unwatched_is_not_run_again(folder):
    with folder.params() as params:
        params["runtime"]["slurm"].update(nodes=2, minutes=30)
        params["datasets"]["own"]["training"]["steps"] = 25
    with folder.background("ardiff", "repro", "train") as process:
        wait_for(lambda: "train ardiff:" in said(folder))
        assert stop(process, signal.SIGINT) == 75
    assert len(folder.checkpoints()) == 1 and jobs(folder) == ["COMPLETED"]
    (folder / "dawdle").unlink()
    with folder.background("dvc", "repro", "train"):
        wait_for(lambda: "resuming" in said(folder))
    wait_for(lambda: jobs(folder) == ["COMPLETED"] * 2)
    folder.repro("train")
    assert "has done this already" in folder.said and jobs(folder) == ["COMPLETED"] * 2
    assert '"processes": 2' in (folder / "out/training/ardiff/summary.json").read_text()


def test_an_outdated_job_stops_itself_and_a_refused_or_failed_one_says_why(folder):
    folder.edit("params.yaml", "minutes: 1", "minutes: 30")
    with folder.background("ardiff", "repro"):
        wait_for(lambda: "train ardiff:" in said(folder))
    folder.edit("params.yaml", "learning_rate: 0.015", "learning_rate: 1.0e+30")
    folder.edit("params.yaml", "partition: short", "partition: nowhere")
    folder.run("ardiff", "repro", "plan")
    wait_for(lambda: jobs(folder) == ["COMPLETED"])
    (folder / "dawdle").unlink()
    assert "invalid partition" in folder.run("ardiff", "repro", fails=True).stderr
    folder.edit("params.yaml", "partition: nowhere", "partition: short")
    assert "Lower training.learning_rate" in folder.run("ardiff", "repro", fails=True).stderr
    assert jobs(folder) == ["COMPLETED", "FAILED"]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"device": "cuda"}, "set slurm.gpus in place of device"),
        ({"device": "cpu"}, "set slurm.gpus in place of device"),
        ({"processes": 8}, "set slurm.gpus in place of device and processes"),
        ({"minutes": 5}, "set slurm.minutes"),
        ({"slurm": {"options": {"time": 5}}}, "sets sbatch's --time itself"),
        ({"slurm": {"options": {"qos": "a\nrm b"}}}, "slurm.options.qos"),
    ],
)
def test_settings_that_slurm_would_ignore_or_misread_are_refused(given, message):
    with pytest.raises(UserError, match=message):
        Runtime.parse({"executor": "slurm", **given}, "params.yaml")
