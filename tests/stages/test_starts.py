"""One experiment in which nothing starts from nothing, beside an outside system and a second test set."""

import json
import shutil

import pytest
import sacrebleu
import torch
from safetensors.torch import load_file

import ardiff
import checkpoints
from ardiff.reading.examples import read_split
from ardiff.tokens.arrays import TokenPairs
from folders import Folder

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("starts")]

NEWS = [
    ("Der Hund schläft im Garten .", "The dog sleeps in the garden ."),
    ("Er liest heute .", "He reads today ."),
]
THEIRS = ["The dog sleeps in a garden .", "He reads today ."]


@pytest.fixture(scope="module")
def started(tmp_path_factory, corpus, built):
    parent = Folder(tmp_path_factory.mktemp("started"))
    tiny = shutil.copytree(checkpoints.folder(), parent / "tiny-t5")
    said = parent.run(
        "ardiff", "init", "mine", "--train", corpus, "--checkpoint", "tiny-t5", "--minutes", "5"
    )
    assert "starts from tiny-t5" in said.stdout
    shutil.rmtree(tiny)
    folder = Folder(parent / "mine")
    assert "name: data/checkpoint/tiny-t5" in (folder / "params.yaml").read_text()
    assert "tiny-t5" not in folder.run("git", "ls-files").stdout
    folder.run("git", "grep", "--fixed-strings", parent.path, "HEAD", fails=True)
    shutil.copytree(built / "out/models/ardiff", folder / "data/earlier")
    (folder / "data/news.tsv").write_text("".join(f"{a}\t{b}\n" for a, b in [("source", "target"), *NEWS]))
    (folder / "data/theirs.txt").write_text("".join(f"{line}\r\n" for line in THEIRS))
    with folder.params() as params:
        params["runtime"]["device"] = "cpu"
        dataset, models = params["datasets"]["own"], params["models"]
        dataset["corpus"]["tests"] = {"news": "data/news.tsv"}
        dataset["outside"] = {"theirs": {"news": "data/theirs.txt"}}
        dataset["network"].update(width=32, heads=2, encoder_layers=1, decoder_layers=1)
        dataset["training"].update(
            steps=20, warmup_steps=2, batch_size=8, validation={"every": 20, "sources": 4}
        )
        models["pretrained"]["training"] = {"steps": 150, "optimizer": "muon", "validation": {"every": 150}}
        models["pretrained"] |= {"tokenizer": {"source_length": 60, "target_length": 40}, "seen": True}
        models.pop("transformer", None)
        models["longer"] = {"dataset": "own", "start": "data/earlier", "training": {"learning_rate": 1e-5}}
        lessons = {"dataset": "own", "teacher": "pretrained", "distillation": {"beam": 1, "sources": 24}}
        params["students"] = {name: {**lessons, "family": name} for name in ("block-diffusion", "cmlm")}
        params["experiments"] = {"main": {"models": ["*"], "steps": [4]}}
    folder.repro()
    shutil.rmtree(folder / "data/checkpoint")
    return folder


def outputs(folder, model, split="test"):
    (file,) = folder.path.glob(f"out/outputs/{model}/{split}-[bcms]*-k1.txt")
    return file.read_text().splitlines()


def test_the_parallel_student_writes_its_fine_tuned_teachers_text_without_the_checkpoint(started):
    sources = [example.source for example in read_split(started / "out/data/own", "test")]
    assert outputs(started, "block-diffusion") == outputs(started, "pretrained")
    assert all(outputs(started, "pretrained"))
    assert ardiff.load(started / "out/models/block-diffusion", "cpu").generate(sources) == outputs(
        started, "pretrained"
    )
    before = load_file(checkpoints.folder() / "model.safetensors")["shared.weight"]
    after = load_file(started / "out/models/pretrained/weights.safetensors")["network.theirs.shared.weight"]
    assert 0 < (after - before).norm() < 0.5 * before.norm()


def test_any_other_student_takes_only_the_outputs_and_keeps_its_data_sets_tokenizer(started):
    assert len(TokenPairs(started / "out/distilled/cmlm")) == 24
    ours, theirs = (started / path / "tokenizer.json" for path in ("out/tokens/own", "out/models/cmlm"))
    assert ours.read_bytes() == theirs.read_bytes()


def test_a_model_trains_on_from_anothers_folder(started):
    before, after = (
        load_file(started / f"{each}/weights.safetensors") for each in ("data/earlier", "out/models/longer")
    )
    torch.testing.assert_close(after, before, atol=2e-3, rtol=0)
    assert not torch.equal(after["embedding.weight"], before["embedding.weight"])
    assert "longer started from data/earlier" in (started / "reports/own-data/index.html").read_text()


def test_each_score_says_whether_its_checkpoint_has_seen_the_data(started):
    seen = {row["model"]: row["seen_data"] for row in started.results()}
    assert (seen["pretrained"], seen["cmlm"], seen["longer"]) == ("true", "true", "false")
    assert (
        "Pretrained (tiny-t5, has seen this data set)"
        in (started / "reports/own-data/index.html").read_text()
    )


def test_a_further_test_set_and_an_outside_system_get_rows(started):
    assert {(row["split"], row["test_set"], row["n"]) for row in started.results()} == {
        ("test", "", "30"),
        ("test", "news", "2"),
    }
    assert len(outputs(started, "longer", "test-news")) == 2
    rivals = {(row["model"], row["test_set"], row["metric"]): row for row in started.results(baselines=True)}
    expected = sacrebleu.corpus_bleu(THEIRS, [[target for _, target in NEWS]]).score
    assert float(rivals["theirs", "news", "bleu"]["value"]) == pytest.approx(expected)
    assert ("theirs", "", "bleu") not in rivals and ("Copied source", "", "bleu") in rivals
    logged = {run.info.run_id: run.data.metrics for run in started.runs("baseline")}
    assert logged[rivals["theirs", "news", "bleu"]["run_id"]]["bleu"] == pytest.approx(expected)
    assert "theirs" in (started / "reports/own-data/tables/own-test-news-rivals.md").read_text()


def test_mlflow_loads_a_pretrained_model_and_lists_its_library(started):
    (run,) = [run for run in started.runs("train") if run.data.params["model"] == "pretrained"]
    script = (
        f"import json, mlflow; uri = {run.data.tags['model_uri']!r}; "
        f"texts = mlflow.pyfunc.load_model(uri).predict({{'source': {[source for source, _ in NEWS]!r}}}); "
        "print(json.dumps([list(texts), open(mlflow.pyfunc.get_model_dependencies(uri)).read()]))"
    )
    texts, requirements = json.loads(started.run("python", "-P", "-c", script).stdout)
    assert texts == outputs(started, "pretrained", "test-news") and "transformers==" in requirements
