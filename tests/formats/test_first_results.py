"""Scores of format 1, as the released commit wrote them: their report, and its rescoring."""

import gzip
import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

from ardiff.cli.publish import rescore
from ardiff.core.errors import UserError
from ardiff.decoding.job import subset
from ardiff.reading.examples import read_split
from ardiff.reporting.report import write_report
from ardiff.results.scores import Results

RELEASED = Path(__file__).parents[1] / "released/ce92603"


def stored():
    return json.loads((RELEASED / "scores/results.json").read_text("utf-8"))


def test_format_1_opens_whole():
    old, new = stored(), Results.read(RELEASED / "scores").model_dump(exclude_unset=True)
    labels = {result["sampler"]: result.pop("sampler_label") for result in new["results"]}
    assert (labels["skip"], labels["ddim"], labels["beam"]) == ("skipping", "DDIM", "beam")
    assert new | {"format": 1, "models": old["models"]} == old
    for name, model in old["models"].items():
        kept = model.keys() - {"recipe", "network"}
        assert {key: new["models"][name][key] for key in kept} == {key: model[key] for key in kept}
        assert new["models"][name]["network"].items() <= model["network"].items()
    plus = new["models"]["ardiff-plus"]
    recipe = plus["options"] | {"timesteps": plus["timestep_function"]["name"]}
    assert recipe == old["models"]["ardiff-plus"]["recipe"]


def test_format_1_gains_what_its_families_implied():
    described = {
        model.label: (
            model.options.get("canvas"),
            model.noise_schedule,
            model.timestep_function,
            model.network.keys() & {"embedding_size", "timesteps"},
        )
        for model in Results.read(RELEASED / "scores").models.values()
    }
    sqrt, both = {"name": "sqrt"}, {"embedding_size", "timesteps"}
    assert described == {
        "AR-Diffusion": ("full", sqrt, {"name": "left-to-right", "anchor": 3.0}, both),
        "GENIE": ("full", sqrt, {"name": "uniform"}, both),
        "ardiff-plus": (None, sqrt, {"name": "left-to-right", "anchor": 2.0}, {"timesteps"}),
        "Transformer": (None, None, None, set()),
        "CMLM": (None, None, None, set()),
    }


def test_damaged_format_1_is_refused_by_name(tmp_path):
    (tmp_path / "results.json").write_text(json.dumps(stored() | {"models": {"ardiff": {}}}))
    with pytest.raises(UserError, match=r"results\.json is damaged"):
        Results.read(tmp_path)


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    folder = tmp_path_factory.mktemp("published")
    write_report(RELEASED / "scores", folder, RELEASED / "outputs")
    shutil.copy(RELEASED.parent / "params.yaml", folder)
    return folder


@pytest.fixture
def copy(published, tmp_path):
    return shutil.copytree(published, tmp_path / "copy")


def test_format_1_gives_a_report_with_the_released_values(published):
    old, new = (
        pd.read_csv(folder / "results.csv", dtype=str).sort_values(["name", "metric"], ignore_index=True)
        for folder in (RELEASED, published)
    )
    pd.testing.assert_frame_equal(new.iloc[:, : old.shape[1]], old)


def test_each_main_row_names_its_outputs_and_its_training(published):
    rows = pd.read_csv(published / "results.csv").query("metric == 'bleu'")
    assert list(rows.outputs.notna()) == list(rows.kinds == "main")
    for row in rows.dropna(subset="outputs").itertuples():
        packed = (published / row.outputs).read_bytes()
        assert gzip.decompress(packed) == (RELEASED / f"outputs/{row.name}.txt").read_bytes()
        assert packed[3:8] == bytes(5)  # neither a file name nor a date
        assert row.train_seconds == pytest.approx(stored()["models"][row.model]["training_seconds"])
    assert set(rows.train_examples) == {200 * 16}
    assert set(rows.query("canvas == 'full'").model) == {"ardiff", "genie"}


def test_rescoring_confirms_every_main_score(published, capsys):
    rescore([published])
    assert "26 of 26 published scores confirmed" in capsys.readouterr().out


def test_rescoring_finds_a_changed_output_and_a_changed_score(copy, capsys):
    references = [example.references[0] for example in read_split(RELEASED / "data/toy", "test")]
    path = copy / "outputs/genie-test-skip-steps4-k3.txt.gz"
    path.write_bytes(gzip.compress("".join(f"{text}\n" for text in references).encode()))
    rows = pd.read_csv(copy / "results.csv")
    rows.loc[(rows.model == "cmlm") & (rows.metric == "chrf"), "value"] += 0.001
    rows.to_csv(copy / "results.csv", index=False)
    with pytest.raises(UserError, match="do not give the published scores"):
        rescore([copy])
    said = capsys.readouterr().out
    assert re.search(r"genie/test-skip-steps4-k3, bleu chrf: published [\d.]+, now 100", said)
    assert "cmlm/" in said and "23 of 26" in said


def test_a_subsets_outputs_meet_their_own_references(copy, capsys):
    examples = list(read_split(RELEASED / "data/toy", "test"))
    rows = pd.read_csv(copy / "results.csv").query("model == 'cmlm'").assign(n=5, value=100.0)
    rows.to_csv(copy / "results.csv", index=False)
    perfect = "".join(f"{examples[i].references[0]}\n" for i in sorted(subset(12, 5)))
    (copy / rows.outputs.iloc[0]).write_bytes(gzip.compress(perfect.encode()))
    rescore([copy])
    assert "2 of 2" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("outputs/genie-test-skip-steps4-k3.txt.gz", gzip.compress(b"a\n")[:15], "gz is missing or damaged"),
        ("outputs/genie-test-skip-steps4-k3.txt.gz", gzip.compress(b"a\n"), "has 1 lines, but 12"),
        ("results.csv", b"a,b\n1,2\n", r"results\.csv is damaged"),
        ("results.csv", (RELEASED / "results.csv").read_bytes(), "published before reports held them"),
    ],
    ids=["cut", "short", "foreign", "older"],
)
def test_rescoring_says_why_it_cannot(copy, file, content, message):
    (copy / file).write_bytes(content)
    with pytest.raises(UserError, match=message):
        rescore([copy])
