"""The committed reports: that they are whole, still open, and are what the README says."""

import re
from pathlib import Path

import pandas as pd
import pytest

from ardiff.corpus.prepare import prepare
from ardiff.experiment.model_subsets import keep_models
from ardiff.experiment.presets import read_preset
from ardiff.metrics.intervals import resample
from ardiff.metrics.measure import Measure
from ardiff.pipeline.params import Params
from ardiff.pipeline.plan import Plan
from ardiff.pipeline.scoring import score_outputs
from ardiff.publishing.run_export import RunExport, load_runs
from ardiff.reading.examples import read_split
from ardiff.reporting.analysis.outputs import read_packed
from ardiff.reporting.analysis.study import Estimate
from ardiff.tracking.tracker import Tracker

ROOT = Path(__file__).parents[2]
REPORTS = ROOT / "reports"
PUBLISHED = [
    "multi30k",
    "multi30k-passes",
    "multi30k-quick",
    "multi30k-seeds",
    "multi30k-systems",
    "commongen-small",
    "commongen-small-rivals",
    "commongen-pretrained",
    "cnndm-small",
    "cnndm-small-bart",
    "iwslt14-small",
]
README_MODELS = {
    "AR-Diffusion": "ardiff",
    "GENIE": "genie",
    "Transformer": "transformer",
    "CMLM": "cmlm",
    "ardiff-plus": "ardiff-plus",
    "ardiff-plus, taught by it": "ardiff-plus",
    "T5-small, fine-tuned": "t5-small",
    "Block diffusion on that T5": "block-diffusion",
}


def scores(report):
    return pd.read_csv(REPORTS / report / "results.csv").query("origin == 'measured'").dropna(subset="value")


def decoding(row):
    if row.sampler in ("skip", "mask-predict"):
        return f"{row.steps:.0f} steps × {row.k:.0f}"
    return f"beam {row.k:.0f}" if row.sampler == "beam" else row.sampler.replace("-", " ")


def test_the_demo_writes_beside_the_published_reports():
    assert Params.read(ROOT / "params.yaml").preset not in PUBLISHED
    assert {path.parent.name for path in REPORTS.glob("*/runs.json")} == set(PUBLISHED)


@pytest.mark.parametrize("report", PUBLISHED)
def test_the_preset_is_what_made_its_report(report):
    published = Params.read(REPORTS / report / "params.yaml")
    preset = published.preset
    assert report.startswith(preset)
    params = read_preset(preset)
    keep_models(params, {*published.models, *published.students})
    ours, theirs = Plan(Params.parse(params, preset)), Plan(published)
    shared = {"preset", "runtime", "datasets"}
    assert ours.params.model_dump(include=shared) == published.model_dump(include=shared)
    assert ours._kinds == theirs._kinds
    assert (ours.training, ours.pools, ours.trajectories) == (
        theirs.training,
        theirs.pools,
        theirs.trajectories,
    )


@pytest.mark.parametrize("report", PUBLISHED)
def test_the_exported_runs_hold_every_score(report):
    runs = {run.id: run for run in RunExport.read(REPORTS / report / "runs.json").runs}
    models = Params.read(REPORTS / report / "params.yaml").models
    repeats = {(entry.repeats, entry.seed): name for name, entry in models.items()}
    for row in scores(report).itertuples():
        run = runs[row.run_id]
        # Where two protocols share a metric, the second one's value is logged under its protocol's name.
        logged = run.metrics["0"]
        name = f"{row.protocol}/{row.metric}"
        assert logged[name if name in logged else row.metric] == pytest.approx(row.value, abs=1e-4)
        trained = run if run.tags["stage"] == "baseline" else runs[run.tags["training_run_id"]]
        assert trained.parameters["model"] == repeats.get((row.model, row.seed), row.model)


@pytest.mark.parametrize(
    ("table", "presets", "measure"),
    [
        (1, ["commongen-small", "commongen-small-rivals", "commongen-pretrained"], "metric == 'bleu4'"),
        (2, ["iwslt14-small"], "protocol == 'iwslt-seqdiffuseq'"),
    ],
)
def test_the_readmes_tables_are_the_reports(table, presets, measure):
    text = (ROOT / "README.md").read_text("utf-8").split("| Model | Decoding |")[table]
    lines = re.findall(r"^\| (.*\[\d+\.\d, .*) \|$", text, re.MULTILINE)
    rows = pd.concat(map(scores, presets)).query(measure)
    reported = {
        (
            row.model,
            decoding(row),
            f"{row.value:.1f} [{row.ci_low:.1f}, {row.ci_high:.1f}]",
            f"{row.nfe:,.0f}",
            f"{row.train_examples:,.0f}",
        )
        for row in rows.query("kinds.str.contains('main')").itertuples()
    }
    shown = {(README_MODELS[label], *cells) for label, *cells in (line.split(" | ") for line in lines)}
    assert shown and not shown - reported


def test_the_readmes_difference_from_genie_on_commongen_follows_from_the_outputs(data_dir, tmp_path):
    """The two models are in separate reports, so neither report holds this difference."""
    dataset = Params.read(REPORTS / "commongen-small/params.yaml").datasets["commongen"]
    prepare(dataset.corpus, tmp_path)
    references = [example.references for example in read_split(tmp_path, "test")]

    def bleu4(report, model):
        text = read_packed(REPORTS / report / f"outputs/{model}-test-skip-steps20-k50.txt.gz")
        found, statistics = score_outputs(text.split("\n")[:-1], references, None, dataset.scoring, model)
        score = next(score for score in found if score.metric == "bleu4")
        measure = Measure(score.aggregate, statistics[score.statistics])
        return Estimate(measure.value, resample(measure))

    lead = bleu4("commongen-small", "ardiff") - bleu4("commongen-small-rivals", "genie")
    low, high = lead.interval
    stated = re.findall(r"minus GENIE is (.*?\])", (ROOT / "README.md").read_text("utf-8"))
    assert stated == [f"{lead.value:.1f} [{low:.1f}, {high:.1f}]"]


def test_the_manuals_table_of_systems_is_the_reports():
    page = (ROOT / "docs/systems/README.md").read_text("utf-8")
    lines = re.findall(r"^\| `([\w-]+)` \|(.*)\| \[([\w-]+)\]\(\S*reports.*\|$", page, re.MULTILINE)
    assert set(scores("multi30k-systems").query("kinds.str.contains('main')").model) <= {m for m, *_ in lines}
    for model, cells, report in lines:
        rows = scores(report).query("metric == 'bleu' and kinds.str.contains('main')")
        reported = {
            (f"{r.value:.1f}", f"{r.nfe:.0f}", f"{r.k:.0f}") for r in rows.itertuples() if r.model == model
        }
        one, its_passes, *more = map(str.strip, cells.split("|"))
        assert {row for row in [(one, its_passes, "1"), tuple(more)] if row[0]} <= reported, model


def test_links_between_pages_lead_somewhere():
    for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")):
        for link in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"]+)', page.read_text("utf-8")):
            name, _, heading = link.partition("#")
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name}: {link}"
            if heading:
                titles = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
                assert heading in anchors, f"{page.name}: {link}"


def test_loaded_runs_give_one_curve_of_bleu_against_steps_for_each_model(tmp_path, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    rows = scores("multi30k").query("metric == 'bleu' and k == 10 and n == 200 and sampler == 'skip'")
    export = RunExport.read(REPORTS / "multi30k/runs.json")
    export = export.model_copy(update={"runs": [run for run in export.runs if run.id in set(rows.run_id)]})
    tracker = Tracker(tmp_path, "loaded", made_here=False)
    for _ in range(2):
        load_runs(tracker, export)
    curves = tracker.client.search_runs([tracker.experiment_id], "tags.stage = 'curve'")
    assert sorted(run.data.params["model"] for run in curves) == ["ardiff", "genie"]
    for run in curves:
        points = tracker.client.get_metric_history(run.info.run_id, "bleu_by_steps")
        own = rows[rows.model == run.data.params["model"]]
        assert {p.step: p.value for p in points} == pytest.approx(
            dict(zip(own.steps, own.value, strict=True)), abs=1e-4
        )
