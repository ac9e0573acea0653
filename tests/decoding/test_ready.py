"""The model that comes with the package, and what its card and the README say of it."""

import shutil
import sys
from pathlib import Path

import pytest

import ardiff
import tiny
from ardiff.corpus.prepare import prepare
from ardiff.decoding.generator import READY
from ardiff.experiment.scaffold import copy_code
from ardiff.models.storage import save_model
from ardiff.pipeline.params import Params
from ardiff.pipeline.plan import Plan
from ardiff.pipeline.scoring import score_outputs
from ardiff.reading.examples import read_split
from folders import Folder

ROOT = Path(__file__).parents[2]
EXAMPLE = "dog frisbee catch throw"
CARD = (READY / "commongen/README.md").read_text("utf-8")
PARAMS = Params.read(ROOT / "reports/commongen-small-fast/params.yaml")


def test_it_writes_the_readmes_sentence_from_its_words_in_any_order():
    sentence, reordered = ardiff.load("commongen", "cpu").generate([EXAMPLE, "throw catch dog frisbee"])
    assert sentence == reordered and "dog" in sentence and "frisbee" in sentence
    assert f"“{sentence}”" in (ROOT / "README.md").read_text("utf-8")


def test_the_cards_example_of_nonsense_is_real():
    (sentence,) = ardiff.load("commongen", "cpu").generate(["chair eat toddler"])
    assert f'"{sentence}"' in CARD


def test_it_is_small_and_has_its_reports_network():
    assert sum(file.stat().st_size for file in (READY / "commongen").iterdir()) < 5_000_000
    shipped = ardiff.load("commongen", "cpu")._model.architecture
    planned = Plan(PARAMS).training["ardiff-fast"]
    assert (shipped.family, shipped.network) == (planned.architecture.family, planned.architecture.network)
    assert f"{planned.training.steps * planned.training.batch_size:,} examples" in CARD


def test_only_a_model_of_the_users_takes_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ready = ardiff.load("commongen", "cpu").generate([EXAMPLE])
    Path("commongen").mkdir()  # such as an experiment folder
    assert ardiff.load("commongen", "cpu").generate([EXAMPLE]) == ready
    save_model(Path("commongen"), *tiny.with_tokenizer("transformer"))
    own = ardiff.load(tmp_path / "commongen", "cpu").generate([EXAMPLE])
    assert ardiff.load("commongen", "cpu").generate([EXAMPLE]) == own != ready


def test_an_experiment_gets_no_copy_of_it(tmp_path):
    copy_code(tmp_path)
    assert (tmp_path / "ardiff/decoding").is_dir() and not list(tmp_path.rglob("*.safetensors"))


@pytest.mark.slow
def test_it_runs_from_a_wheel(tmp_path):
    Folder(ROOT).run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path)
    shutil.unpack_archive(next(tmp_path.glob("*.whl")), tmp_path / "installed", "zip")
    assert (tmp_path / "installed/ardiff/ready/commongen/README.md").is_file()
    command = [sys.executable, "-m", "ardiff", "generate", "commongen", "--watch"]
    done = Folder(tmp_path / "installed").run(*command, input=EXAMPLE.encode())
    assert done.stdout.splitlines() == ardiff.load("commongen", "cpu").generate([EXAMPLE])
    assert len(done.stderr.splitlines()) >= 20


@pytest.mark.slow
def test_the_cards_score_with_one_candidate_is_the_models(data_dir, tmp_path):
    dataset = PARAMS.datasets["commongen"]
    prepare(dataset.corpus, tmp_path)
    examples = list(read_split(tmp_path, "test"))
    outputs = ardiff.load("commongen", "cpu").generate([example.source for example in examples], k=1)
    scores, _ = score_outputs(outputs, [e.references for e in examples], None, dataset.scoring, "commongen")
    stated = float(CARD.split("\n| 1 | 20 | ")[1].split()[0])
    assert next(s.value for s in scores if s.metric == "bleu4") == pytest.approx(stated, abs=0.15)
