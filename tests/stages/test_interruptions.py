"""Kills, full disks and divergence, with real processes."""

import resource
import shutil
import signal
import sqlite3
from contextlib import closing, suppress

import pytest

from folders import Folder, free_port, stop, wait_for


def interrupt_training(folder, how=signal.SIGKILL):
    with folder.background("dvc", "repro") as process:
        wait_for(lambda: len(folder.checkpoints()) > 1)
        assert stop(process, how) != 0
    assert "Traceback" not in folder.log.read_text() and not any(folder.path.glob("out/models/*/weights.*"))


@pytest.mark.parametrize("how", [signal.SIGKILL, pytest.param(signal.SIGINT, marks=pytest.mark.slow)])
def test_training_resumes_in_the_same_run_and_ends_with_the_same_weights(untrained, built, how):
    interrupt_training(untrained, how)
    (before,) = untrained.runs("train")
    assert before.info.status == ("KILLED" if how == signal.SIGINT else "RUNNING")
    untrained.repro("train")
    assert "resuming from step" in untrained.said and untrained.weights() == built.weights()
    (after,) = untrained.runs("train")
    assert (after.info.run_id, after.info.status) == (before.info.run_id, "FINISHED")
    losses = untrained.client().get_metric_history(after.info.run_id, "loss")
    assert [point.step for point in losses] == list(range(25, 251, 25))


@pytest.mark.slow
def test_a_time_limit_pauses_the_pipeline_and_the_same_command_goes_on(untrained, built):
    untrained.edit("params.yaml", "processes: 1", "processes: 1, minutes: 0.001")
    assert "saved at step 1 of 250" in untrained.run("dvc", "repro", fails=True).stderr
    untrained.edit("params.yaml", "minutes: 0.001", "minutes: 30")
    untrained.repro("train")
    assert "resuming from step 1\n" in untrained.said and untrained.weights() == built.weights()
    assert untrained.statuses() == ["FINISHED"]


@pytest.mark.slow
def test_a_full_disk_and_then_a_cut_checkpoint_lose_no_more_than_they_must(untrained, built):
    interrupt_training(untrained)
    *_, older, newest = untrained.checkpoints()
    room, content = newest.stat().st_size - 1000, newest.read_bytes()
    assert (untrained / "mlflow.db").stat().st_size < room
    limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))}
    untrained.run("dvc", "config", "--local", "core.site_cache_dir", untrained.path.parent / "site")
    untrained.run("dvc", "status")  # fills DVC's own database of hashes, which would reach the limit first
    assert "Free some disk space" in untrained.run("dvc", "repro", fails=True, **limit).stderr
    assert newest.read_bytes() == content and untrained.statuses() == ["FAILED"]
    newest.write_bytes(content[:5000])
    untrained.repro("train")
    assert f"resuming from step {int(older.stem.removeprefix('step-'))}" in untrained.said
    assert untrained.weights() == built.weights()


@pytest.mark.slow
def test_an_abandoned_run_shows_as_killed_and_a_diverged_one_as_failed(untrained):
    interrupt_training(untrained)
    untrained.edit("params.yaml", "learning_rate: 0.015", "learning_rate: 1.0e+30")
    assert "Lower training.learning_rate" in untrained.run("dvc", "repro", fails=True).stderr
    assert untrained.statuses() == ["KILLED", "FAILED"]


def decoded_sources(folder, known):
    for journal in set(folder.path.glob(".work/decode/*.db")) - known:
        with closing(sqlite3.connect(journal)) as database, suppress(sqlite3.OperationalError):
            return database.execute("SELECT count(*) FROM pools").fetchone()[0]


@pytest.mark.slow
def test_a_killed_decode_resumes_and_two_shards_give_the_same_text(trained):
    with trained.params() as params:
        params["experiments"]["main"].update(steps=[6], k=[400])
    known, pools = (
        set(trained.path.glob(".work/decode/*.db")),
        trained / "out/pools/ardiff/test-skip-steps6.jsonl",
    )
    with trained.background("dvc", "repro"):
        wait_for(lambda: decoded_sources(trained, known))
    done = decoded_sources(trained, known)
    trained.repro("decode")
    resumed = pools.read_text()
    assert f"/{400 * (resumed.count(chr(10)) - done)} " in trained.said and done < resumed.count("\n")
    for journal in trained.path.glob(".work/decode/*.db"):
        journal.unlink()
    trained.edit("params.yaml", "processes: 1", "processes: 2")
    assert trained.repro("plan") == ["plan"]
    trained.repro("--force", "--single-item", "decode@ardiff")
    assert pools.read_text() == resumed


@pytest.mark.slow
def test_two_processes_train_the_global_batch_through_a_kill(untrained, built):
    untrained.edit("params.yaml", "processes: 1", "processes: 2")
    interrupt_training(untrained)
    untrained.repro("train")
    assert "resuming from step" in untrained.said
    (ours,), (alone,) = untrained.runs("train"), built.runs("train")
    assert ours.data.metrics["loss"] == pytest.approx(alone.data.metrics["loss"], rel=0.2)  # dropout differs
    assert '"processes": 2' in (untrained / "out/training/ardiff/summary.json").read_text()


@pytest.mark.slow
def test_two_nodes_need_no_shared_disk(untrained, tmp_path):
    with untrained.params() as params:
        params["runtime"].update(nodes=2, rendezvous=f"127.0.0.1:{free_port()}")
        params["datasets"]["own"]["training"]["steps"] = 25
    untrained.repro("tokenize")
    second = Folder(shutil.copytree(untrained.path, tmp_path / "second"))
    second.environment["NODE_RANK"] = "1"
    with second.background("python", "-m", "stages.train", "ardiff") as other:
        untrained.repro("train")
        assert other.wait(60) == 0
    assert '"processes": 2' in (untrained / "out/training/ardiff/summary.json").read_text()
    assert not (second / "out/models/ardiff/weights.safetensors").exists()


def test_several_processes_save_within_seconds_of_sigterm(dawdling):
    dawdling.edit("params.yaml", "processes: 1", "processes: 2")
    dawdling.repro("plan")
    with dawdling.background("python", "-m", "stages.train", "ardiff") as process:
        wait_for(lambda: "train ardiff:" in dawdling.log.read_text())
        assert stop(process, signal.SIGTERM) == 75
    (saved,) = dawdling.checkpoints()
    assert int(saved.stem.removeprefix("step-")) < 25 and "Traceback" not in dawdling.log.read_text()
