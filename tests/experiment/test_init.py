import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from ardiff.cli.app import app
from ardiff.pipeline.params import Params
from ardiff.reading.examples import read_split
from folders import Folder, free_port


@pytest.fixture
def here(tmp_path):
    (tmp_path / "a.de").write_text("".join(f"Satz Nummer {i}\n" for i in range(100)))
    (tmp_path / "a.en").write_text("".join(f"sentence number {i}{' and on' * 8}\n" for i in range(100)))
    return Folder(tmp_path)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.slow
def test_init_sizes_the_model_splits_the_data_and_overwrites_nothing(here):
    command = "ardiff", "init", "mine", "--train", "a.de", "--train", "a.en", "--checkpoint", "none"
    assert "Valid and test will be split off" in here.run(*command).stdout
    dataset = Params.read(here / "mine/params.yaml").datasets["own"]
    assert 21 <= dataset.tokenizer.target_length <= 24 and dataset.network.width == 64
    before = contents(here.path)
    assert "overwrites nothing" in here.run(*command, fails=True).stderr
    assert contents(here.path) == before
    Folder(here / "mine").repro("prepare")
    sizes = [len(list(read_split(here / "mine/out/data/own", split))) for split in ("train", "valid", "test")]
    assert sizes == [90, 5, 5]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--preset", "multi30"], "Did you mean 'multi30k'"),
        (["--train", "a.de", "a.en"], "'a.en' needs an option"),
        (["--test", "a.de"], "--train is missing"),
        (["--train", "a.de", "--train", "short.en"], "short.en"),
        (["--train", "a.de", "--train", "a.en", "--test", "broken.jsonl"], "broken.jsonl, line 2"),
        (["--train", "columns.csv"], "--source-column"),
        (["--train", "absent.csv"], "absent.csv"),
        (["--preset", "multi30k", "--minutes", "5"], "--minutes and --checkpoint need --train"),
    ],
)
def test_a_mistake_is_one_message_and_makes_no_folder(here, arguments, message):
    (here / "short.en").write_text("one line\n")
    (here / "broken.jsonl").write_text('{"src": "a", "tgt": "b"}\n{"src": \n')
    (here / "columns.csv").write_text("eins,zwei,drei\na,b,c\n")
    error = here.run("ardiff", "init", "mine", *arguments, fails=True).stderr
    assert message in error and error.count("\n") == 1 and not (here / "mine").exists()


@pytest.fixture
def init(tmp_path, monkeypatch):
    """Runs init in this process, with no git, DVC or timing, on pairs that all have this target."""
    monkeypatch.setattr("ardiff.experiment.scaffold._put_under_version_control", lambda *_, **__: None)
    monkeypatch.setattr("ardiff.cli.experiment._propose", lambda *_: False)

    def run(target, *options):
        rows = "".join(f"sentence {n}\t{target}\n" for n in range(5))
        (tmp_path / "a.tsv").write_text(f"source\ttarget\n{rows}", encoding="utf-8")
        arguments = ["init", str(tmp_path / "mine"), "--train", str(tmp_path / "a.tsv"), *options]
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        (dataset,) = Params.read(tmp_path / "mine/params.yaml").datasets.values()
        return dataset, result

    return run


@pytest.mark.parametrize(
    ("target", "language"),
    [("猫が寝ています。", "ja"), ("猫正在睡觉。", "zh"), ("แมวกำลังนอน", "th"), ("The cat is asleep.", None)],
)
def test_the_targets_script_sets_the_language(init, target, language):
    dataset, result = init(target)
    assert dataset.scoring.language == language and "4 tokens" not in result.stderr
    assert (dataset.training.validation.metric == "chrf") == bool(language)


@pytest.mark.parametrize("preset", ["own-data", "commongen"])
def test_short_targets_get_chrf_and_a_warning(init, preset):
    dataset, result = init("very tired", "--preset", preset)
    assert dataset.training.validation.metric == "chrf" and "chrf" in str(dataset.mbr.utility).lower()
    assert "no target has 4 tokens" in result.stderr


@pytest.mark.parametrize("active", [True, False])
def test_the_next_steps_activate_the_environment_if_it_is_not(init, monkeypatch, active):
    folder = str(Path(sys.executable).parent)
    monkeypatch.setenv("PATH", folder if active else "/nowhere")
    steps = init("The cat is asleep.")[1].stdout.partition("Next:\n")[2].splitlines()
    assert len(steps) == (2 if active else 3) and (active or folder in steps[0])


@pytest.mark.slow
def test_multi30k_offline_says_which_files_to_put_where(here):
    here.run("ardiff", "init", "mine", "--preset", "multi30k")
    folder = Folder(here / "mine")
    offline = {"https_proxy": f"http://127.0.0.1:{free_port()}", "XDG_CACHE_HOME": str(here / "cache")}
    folder.environment |= offline | {"ARDIFF_DATA_DIR": str(here / "copies")}
    done = folder.run("dvc", "repro", fails=True)
    assert "Rough time to train" in done.stdout and "Expected memory" in done.stdout
    assert "train.de.gz" in done.stderr and str(here / "copies/multi30k") in done.stderr
