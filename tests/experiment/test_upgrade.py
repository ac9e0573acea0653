"""Experiment folders that the earlier releases made and ran, brought up to date."""

import shutil

import pytest
from safetensors.torch import load_file
from torch.testing import assert_close

from folders import Folder
from released import record

pytestmark = pytest.mark.slow


def made_by(release, path):
    record.init(release, path)
    return Folder(path)


@pytest.fixture
def tiniest(built, tmp_path):
    """One model of a later release, with an MLflow store that is made already."""

    def make(release):
        folder = made_by(release, tmp_path / "old")
        shutil.copy(built / "mlflow.db", folder.path)
        with folder.params() as params:
            params["datasets"]["toy"]["training"].update(steps=2, validation={"sources": 1})
            params["models"] = {"transformer": params["models"]["transformer"]}
            params["experiments"] = {"main": {"models": ["*"], "sources": 2}}
            del params["students"]
        return folder

    return make


@pytest.fixture
def old(tmp_path):
    folder = made_by("ce92603", tmp_path / "old")
    with folder.params() as params:
        params["datasets"]["toy"]["training"].update(
            steps=50, validation={"every": 25, "sources": 3, "steps": 2}
        )
        params["models"] = {name: params["models"][name] for name in ("ardiff", "transformer")}
        params["students"]["ardiff-plus"]["distillation"] = {"beam": 1}
        params["experiments"] = {"main": {"models": ["*"], "steps": [2], "k": [2]}}
    folder.repro()
    return folder


def test_the_first_releases_models_scores_and_a_half_finished_training_are_kept(old, tmp_path):
    released = Folder(shutil.copytree(old.path, tmp_path / "released"))
    # As if AR-Diffusion had got only halfway.
    shutil.rmtree(old / "out/models/ardiff")
    next(old.path.glob(".work/train/ardiff-????????????????/step-*50.safetensors")).unlink()

    kept = old.add_own_files("out/models/transformer/card.md", "reports/released/tables/mine.csv")
    (old / "reports/released/tables/gone.csv").touch()
    old.edit("reports/released/README.md", "[CSV]", "[CSV](tables/gone.csv) [CSV]")

    done = old.run("ardiff", "upgrade")
    assert "will not train again: ardiff-plus, transformer" in done.stdout and (old / "parts").is_dir()
    assert "cannot be found or kept" in done.stderr and (old / "before-upgrade-1/ardiff/errors.py").is_file()
    assert (old / "params.yaml").read_bytes() == (released / "params.yaml").read_bytes()

    assert [stage for stage in old.repro("report") if not stage.startswith("decode")] == [
        "train@ardiff",
        "rerank",
        "score",
        "report",
    ]
    assert kept() and not (old / "reports/released/tables/gone.csv").exists()
    assert "resuming from step 25" in old.said
    ours, theirs = (load_file(each / "out/models/ardiff/weights.safetensors") for each in (old, released))
    for weights in (ours, theirs):  # a bias on all keys changes nothing, so its gradient is rounding error
        del weights["time_keys.0.mlp.2.bias"]
    assert_close(ours, theirs, atol=1e-5, rtol=0)
    assert old.weights("ardiff-plus") == released.weights("ardiff-plus") and old.scores() == released.scores()
    for stage in ("train", "score"):  # but for AR-Diffusion, which has trained twice
        names = [run.info.run_name for run in old.runs(stage)]
        assert sorted(name for name in names if "transformer" in name or "plus" in name) == sorted(
            run.info.run_name
            for run in released.runs(stage)
            if "transformer" in run.info.run_name or "plus" in run.info.run_name
        )
    assert "already" in old.run("ardiff", "upgrade").stdout


def test_a_failed_upgrade_changes_nothing_and_a_model_of_edited_code_stays_with_that_code(tiniest):
    old = tiniest("99c15fb")
    old.edit("ardiff/experiment/fingerprints.py", 'in ("valid", "test"))', 'in ["valid", "test"])')
    old.repro("train")
    before = (old / "dvc.yaml").read_bytes(), (old / "dvc.lock").read_bytes()
    old.edit("dvc.yaml", "stages:\n", "stages:\n  mine: {cmd: echo, outs: [.elsewhere]}\n\n")
    assert "elsewhere" in old.run("ardiff", "upgrade", fails=True).stderr
    old.edit("dvc.yaml", "  mine: {cmd: echo, outs: [.elsewhere]}\n\n", "")
    assert ((old / "dvc.yaml").read_bytes(), (old / "dvc.lock").read_bytes()) == before
    assert not list(old.path.glob("before-upgrade*"))

    assert "with your edit of ardiff/experiment/fingerprints.py" in old.run("ardiff", "upgrade").stdout
    assert "train@transformer" in old.run("dvc", "status").stdout
    command = "python", "-m", "ardiff", "generate", "out/models/transformer"
    Folder(old / "before-upgrade-1").run(*command, input=b"Der Hund\n")


def test_a_model_that_was_trained_on_its_test_sources_is_not_kept(tiniest):
    old = tiniest("1aedf44")
    pairs = [f"sentence {number}\tSatz {number}\n" for number in range(40)]
    (old / "data/train.tsv").write_text("".join(["source\ttarget\n", *pairs]))
    (old / "data/test.tsv").write_text("".join(["source\ttarget\n", *pairs[:9]]))
    with old.params() as params:
        params["datasets"]["toy"]["corpus"] = {
            "name": "files",
            "train": "data/train.tsv",
            "test": "data/test.tsv",
        }
    old.repro("train")
    assert "transformer will train anew, as its data" in old.run("ardiff", "upgrade").stdout
    assert Folder(old / "before-upgrade-1").weights("transformer") == old.weights("transformer")
    assert "train@transformer" in old.run("dvc", "status").stdout


def test_edits_follow_their_moved_files_and_a_job_that_was_packed_before_comes_home(tiniest, tmp_path):
    old, host = tiniest("30092f7"), Folder(tmp_path)
    old.edit("ardiff/samplers/_drawing.py", "\n\nclass ", "\n\n# Mine.\nclass ")
    old.edit("ardiff/models/folder.py", "FORMAT = 3", "FORMAT = 3  # mine")
    old.edit("dvc.yaml", "\n  report:\n", "\n  mine:\n    cmd: echo mine\n\n  report:\n")
    (old / "ardiff/notes.txt").write_text("mine")
    old.run("python", "-m", "ardiff", "pack", "transformer", host / "job.zip")
    host.run("python", "job.zip")
    assert "ardiff/models/folder.py does not fit" in old.run("ardiff", "upgrade").stdout
    assert "# mine" in (old / "before-upgrade-1/ardiff/models/folder.py").read_text()
    assert "# Mine." in (old / "ardiff/samplers/shared/drawing.py").read_text()
    assert "echo mine" in (old / "dvc.yaml").read_text() and (old / "ardiff/notes.txt").read_text() == "mine"
    assert "transformer is trained," in old.run("ardiff", "unpack", host / "transformer-result.zip").stdout
    assert "train@transformer" not in old.run("dvc", "status").stdout
