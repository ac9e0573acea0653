"""What reruns after a change, with real DVC."""

import json
import shutil

import pytest

from folders import Folder

OWN = [
    f"{folder}/notes/n.md" for folder in ("reports/own-data", "reports/own-data.so-far", "out/models/ardiff")
]
OWN += [
    f"out/{folder}/n.md" for folder in ("data/own", "tokens/own", "models/ardiff", "pools/ardiff", "outputs")
]


def test_a_second_repro_does_nothing_and_neither_a_comment_nor_a_plot_retrains(trained):
    trained.add_own_files(*OWN)
    assert trained.repro() == []
    trained.edit("ardiff/families/ardiff.py", "Algorithm 1.", "The first algorithm.")
    trained.edit("ardiff/nn/layers.py", "class Attention(", "# A comment.\n\nclass Attention(")
    (trained / "ardiff/families/unused.py").write_text("")
    trained.edit("ardiff/reporting/layout/canvas.py", '"font.size": 8.5', '"font.size": 9')
    said = trained.run("ardiff", "check").stdout
    assert said.endswith("would run:\n  report: its code changed (ardiff/reporting/layout/canvas.py)\n")
    assert trained.repro() == ["plan", "report"]


def test_changing_k_within_the_pool_neither_trains_nor_decodes(trained, built):
    with trained.params() as params:
        params["experiments"]["main"]["k"] = [3, 5]
    kept = trained.add_own_files(*OWN, "reports/own-data/tables/mine.csv")
    assert trained.repro() == ["plan", "rerank", "score", "report"]
    assert kept() and not list(trained.path.glob("mlruns/**/n.md"))
    for outputs in ("out/outputs/ardiff", "reports/own-data/outputs"):
        assert not list(trained.path.glob(f"{outputs}/*-k1.txt*"))
    assert {row["k"] for row in trained.results()} == {"3", "5"}
    assert (
        trained.scores()["ardiff/test-skip-steps4-k5", "bleu"]
        == built.scores()["ardiff/test-skip-steps4-k5", "bleu"]
    )
    # The copy logs into its own folder, and no configuration twice.
    assert [run.data.params["k"] for run in trained.runs("score")] == ["1", "5", "3"]
    assert len(list(trained.path.glob("mlruns/**/samples.txt"))) == 3
    assert len(list(built.path.glob("mlruns/**/samples.txt"))) == 2


def test_editing_the_loss_retrains_from_the_start(trained, built):
    trained.edit("ardiff/diffusion/losses.py", ".sum() + rounding", ".sum() + 2 * rounding")
    stale = trained.run("python", "-m", "stages.train", "ardiff", fails=True).stderr
    assert "ardiff/diffusion/losses.py has changed since the plan" in stale
    assert trained.repro("train") == ["plan", "train@ardiff"]
    assert "resuming" not in trained.said and trained.weights() != built.weights()


@pytest.mark.slow
def test_changed_data_never_resumes_stale_state_wherever_it_lies(trained, built, tmp_path):
    first = shutil.copy(trained / "data/train/pairs.jsonl", tmp_path / "first.jsonl")
    trained.edit("params.yaml", "data/train/pairs.jsonl", str(first))
    assert trained.repro("prepare") == ["plan", "prepare@own"]
    assert str(tmp_path) not in (trained / "dvc.lock").read_text()
    first.rename(tmp_path / "moved.jsonl")
    trained.edit("params.yaml", str(first), "../moved.jsonl")
    trained.repro("plan")
    assert trained.repro("plan") == []
    kept = trained.add_own_files(*OWN)
    trained.edit("../moved.jsonl", " the ", " that ")
    assert "decode@ardiff" in trained.repro("decode") and kept()
    assert "resuming" not in trained.said and trained.weights() != built.weights()
    pools = "out/pools/ardiff/test-skip-steps4.jsonl"
    assert (trained / pools).read_text() != (built / pools).read_text()


@pytest.mark.slow
def test_a_new_anchor_or_step_count_adds_its_row_and_removing_it_removes_the_row(trained, built):
    with trained.params() as params:
        params["models"]["far"] = {"dataset": "own", "anchor": 3, "training": {"steps": 20}}
        params["experiments"]["main"].update(models=["ardiff", "far"], steps=[2, 4])
    assert [stage for stage in trained.repro() if stage.startswith("train")] == ["train@far"]
    assert (
        "decode ardiff test-skip-steps2" in trained.said
        and "decode ardiff test-skip-steps4" not in trained.said
    )
    rows = {(row["model"], float(row["anchor"]), row["steps"]) for row in trained.results()}
    assert rows == {("ardiff", 2, "2"), ("ardiff", 2, "4"), ("far", 3, "2"), ("far", 3, "4")}
    shutil.copyfile(built / "params.yaml", trained / "params.yaml")
    kept = trained.add_own_files("out/models/far/card.md")
    trained.repro()
    assert trained.scores() == built.scores() and "candidates/s" not in trained.said
    trained.run("dvc", "checkout")
    assert (
        kept()
        and not (trained / "out/outputs/far").exists()
        and not list(trained.path.glob("out/pools/ardiff/*steps2*"))
    )
    assert "far" not in (trained / "reports/own-data/tables/own-test-main-bleu.csv").read_text()


@pytest.mark.slow
def test_dvcs_experiments_metrics_and_plots_and_going_back(trained, built):
    trained.run("git", "config", "user.name", "test")
    trained.run("git", "config", "user.email", "test@example.org")
    trained.run("git", "add", "--all")
    trained.run("git", "commit", "--message", "Baseline")
    kept = trained.add_own_files(*OWN)
    assert "resuming" not in trained.run("dvc", "exp", "run", "-S", "datasets.own.training.steps=100").stdout
    (changes,) = json.loads(trained.run("dvc", "metrics", "diff", "--json").stdout).values()
    assert changes["bleu.ardiff"]["diff"] < 0
    assert ["dvc_experiment" in run.data.tags for run in trained.runs("train")] == [False, True]
    trained.run("dvc", "plots", "show")
    assert "validation BLEU" in (trained / "dvc_plots/index.html").read_text()
    trained.edit("params.yaml", "steps: 100", "steps: 250")
    for checkpoint in trained.checkpoints():  # as happens to large ones
        checkpoint.unlink()
    assert trained.repro("train") == ["plan", "train@ardiff"] and "from DVC's cache" in trained.said
    assert trained.weights() == built.weights() and kept()


@pytest.mark.slow
def test_push_and_pull_restore_a_run_without_training(trained, built, tmp_path):
    trained.run("dvc", "remote", "add", "--default", "disk", tmp_path / "remote")
    trained.run("dvc", "push")
    trained.run("git", "add", "--all")
    trained.run(
        "git", "-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "--message", "Run"
    )
    trained.run("git", "clone", ".", tmp_path / "clone")
    clone = Folder(tmp_path / "clone")
    kept = clone.add_own_files(*OWN)
    clone.run("dvc", "pull")
    assert kept() and clone.repro() == [] and clone.weights() == built.weights()
    with clone.params() as params:
        params["experiments"]["main"]["k"] = [2, 5]
    assert clone.repro() == ["plan", "rerank", "score", "report"]
    assert clone.statuses() == ["FINISHED"]


def test_a_mistake_in_params_stops_the_pipeline_at_once(trained):
    trained.edit("params.yaml", "learning_rate:", "learning_rat:")
    done = trained.run("dvc", "repro", fails=True)
    assert "datasets.own.training: unknown key 'learning_rat'. Did you mean 'learning_rate'?" in done.stderr
    assert done.stdout.count("Running stage") == 1 and trained.weights()
