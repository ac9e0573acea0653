"""What a kill or a full disk leaves of DVC's files."""

import json
import os
import shutil
from pathlib import Path

import pytest
from ruamel.yaml import YAML

import kills
from ardiff.core.errors import UserError
from ardiff.experiment.repair import IN_USE, refuse_damage, repair
from ardiff.pipeline.params import Params
from folders import wait_for

LOCK = Path("dvc.lock")


@pytest.fixture
def params(trained, monkeypatch):
    monkeypatch.chdir(trained.path)
    return Params.read(Path("params.yaml"))


def test_a_lock_cut_anywhere_in_a_record_is_noticed(params, capsys):
    whole = LOCK.read_bytes()
    refuse_damage(params)
    assert capsys.readouterr().err == ""
    first, end = whole.index(b"  train@"), whole.index(b"  decode@")
    line_ends = [i + 1 for i in range(first, end - 1) if whole[i] == ord("\n")]
    for size in (0, 5, len(b"schema: '2.0'\n"), len(b"schema: '2.0'\nstages:\n"), end - 2, *line_ends[::2]):
        LOCK.write_bytes(whole[:size])
        with pytest.raises(UserError, match=r"dvc.lock is (empty|half written).*`ardiff check --repair`"):
            refuse_damage(params)
    LOCK.write_bytes(whole[:first])  # which is just what DVC would have written at that point
    refuse_damage(params)
    assert "out/models/ardiff is trained, but dvc.lock has no record" in capsys.readouterr().err


@pytest.mark.parametrize(
    "content",
    ["", '{"write": {"out', "[]", json.dumps({"write": {"out": {"pid": os.getpid(), "cmd": "dvc"}}})],
    ids=["empty", "cut", "list", "stale"],
)
def test_damaged_or_stale_claims_are_named(params, content):
    IN_USE.write_text(content)
    with pytest.raises(UserError, match=r"rwlock (is|holds).*`ardiff check --repair`"):
        refuse_damage(params)


def test_the_repair_gives_back_the_records_and_keeps_the_damaged_file(params):
    whole, records = LOCK.read_bytes(), YAML(typ="safe").load(LOCK)["stages"]
    LOCK.write_bytes(cut := whole[: whole.index(b"  train@") - 30])
    IN_USE.write_text("")
    repair(params)
    mended = YAML(typ="safe").load(LOCK)["stages"]
    assert mended == {
        stage: records[stage]
        for stage in records
        if stage not in ("tokenize@own", "rerank", "score", "report")
    }
    assert [file.read_bytes() for file in Path(".work/repair").iterdir()] == [cut]
    refuse_damage(params)


@pytest.mark.slow
def test_nothing_is_trained_again_even_without_caches_and_checkpoints(trained, built):
    for name in (".dvc/cache", ".work"):
        shutil.rmtree(trained / name)
    (trained / "dvc.lock").write_text("")
    assert "dvc.lock is empty" in trained.run("ardiff", "check", fails=True).stderr
    kept = trained.add_own_files("out/models/ardiff/card.md")
    trained.run("ardiff", "check", "--repair")
    assert not {"train@ardiff", "decode@ardiff"} & set(trained.repro("decode"))
    assert trained.weights() == built.weights() and kept()


@pytest.mark.slow
def test_a_running_pipeline_is_left_alone(untrained):
    with untrained.background("dvc", "repro"):
        wait_for(lambda: "Running stage" in untrained.log.read_text())
        assert "DVC is running" in untrained.run("ardiff", "check", "--repair", fails=True).stderr


@pytest.mark.slow
@pytest.mark.skipif(not Path("/proc/self/io").exists(), reason="needs Linux's count of a process's writes")
def test_a_few_kills_change_nothing(tmp_path):
    fell, _ = kills.survive(tmp_path, kills=5, seed=1, student=False)
    assert sum(fell.values()) == 5
