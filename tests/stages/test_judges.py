"""Fluency and BERTScore through a whole pipeline."""

import csv
import json
import shutil

import pytest

from judges import entry


def test_they_are_added_without_training_and_reach_the_report_mlflow_and_rescore(trained):
    judges = [entry(name) | {"model": f"data/{name}"} for name in ("fluency", "bertscore")]
    for each in judges:
        shutil.copytree(entry(each["name"])["model"], trained / each["model"])
    with trained.params() as params:
        params["datasets"]["own"]["scoring"]["protocols"] = ["bleu", *judges]
    assert trained.repro() == ["plan", "score", "report"]
    assert (trained / ".work/score/judged.sqlite").is_file()
    rows = {row["metric"]: row for row in trained.results() if row["k"] == "1"}
    (run,) = [run for run in trained.runs("score") if run.info.run_id == rows["fluency"]["run_id"]]
    for metric in ("fluency", "reference_fluency", "repeated_words", "bertscore"):
        assert run.data.metrics[metric] == pytest.approx(float(rows[metric]["value"]))
    assert "|revision:" in run.data.tags["signature/bertscore"]

    examples = map(json.loads, (trained / "out/data/own/test.jsonl").read_text().splitlines())
    texts = [example["references"] for example in examples]
    (trained / "refs.jsonl").write_text("".join(json.dumps({"references": each}) + "\n" for each in texts))
    files = "--hyp", f"out/outputs/{rows['fluency']['name']}.txt", "--ref", "refs.jsonl"
    command = "ardiff", "score", *files, "--protocol", "fluency", "--model", "data/fluency"
    alone = json.loads(trained.run(*command, "--json").stdout)["metrics"]
    assert alone == pytest.approx({metric: float(rows[metric]["value"]) for metric in alone}, abs=1e-4)

    with (trained / "reports/own-data/tables/own-test-main-fluency.csv").open(encoding="utf-8") as table:
        *_, last = csv.DictReader(table)
    assert last["Model"] == "References"
    assert float(last["Fluency"]) == pytest.approx(alone["reference_fluency"], abs=1e-3)

    trained.run("ardiff", "publish", trained / "published", "--with-texts")
    shutil.rmtree(trained / ".work")
    count = len(trained.results())
    assert f"{count} of {count} published" in trained.run("ardiff", "rescore", "published").stdout
