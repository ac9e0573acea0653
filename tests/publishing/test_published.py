"""The committed reports: that they are whole, still open, and are what the README and the manual say."""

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
from ardiff.publishing.run_export import load_runs
from ardiff.reading.examples import read_split
from ardiff.reporting.analysis.outputs import read_packed
from ardiff.reporting.analysis.study import Estimate
from ardiff.results.runs import RunExport
from ardiff.tracking.tracker import Tracker

ROOT = Path(__file__).parents[2]
REPORTS = ROOT / "reports"
PUBLISHED = [
    "multi30k-quick",
    "multi30k-systems",
    "commongen-small",
    "commongen-small-fast",
    "commongen-small-rivals",
    "commongen-pretrained",
    "cnndm-small",
    "iwslt14-small",
]
MODELS = {
    "AR-Diffusion": "ardiff",
    "AR-Diffusion, our fast recipe": "ardiff-fast",
    "GENIE": "genie",
    "Transformer": "transformer",
    "CMLM": "cmlm",
    "ardiff-plus": "ardiff-plus",
    "ardiff-plus, taught by the Transformer": "ardiff-plus",
    "T5-small, fine-tuned": "t5-small",
    "Copying three sentences": "Lead-3",
}
# By the name that a page gives the data: its reports, and their rows that hold the page's metric.
DATA = {
    "IWSLT14": (["iwslt14-small"], "dataset == 'iwslt14-de-en' and protocol == 'iwslt-seqdiffuseq'"),
    "CNN/DailyMail": (["cnndm-small"], "dataset == 'cnndm-start' and metric == 'rouge1'"),
    "CommonGen": ([name for name in PUBLISHED if name.startswith("commongen")], "metric == 'bleu4'"),
}
README, RESULTS = ((ROOT / name).read_text("utf-8") for name in ("README.md", "docs/results.md"))


def scores(report):
    return pd.read_csv(REPORTS / report / "results.csv").query("origin == 'measured'").dropna(subset="value")


def measured(data):
    reports, measure = DATA[data]
    return pd.concat(map(scores, reports)).query(measure).query("split == 'test'")


def main_rows(data):
    return measured(data).query("kinds.str.contains('main|baseline')")


def table(page, header):
    """The cells of the table whose first line starts with `header`."""
    lines = page[page.index(header) :].split("\n\n")[0].splitlines()[2:]
    assert lines
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]


def row_on_page(report, anchor, start):
    """The cells of the first row after an anchor that starts so."""
    lines = (REPORTS / report / "README.md").read_text("utf-8").split(f'id="{anchor}"')[1].splitlines()
    return next(line for line in lines if line.startswith(f"| {start}"))[2:].split(" | ")


def numbers(text):
    return list(map(float, re.findall(r"-?[\d.]+", text)))


def decoding(row):
    if row.kinds == "baseline":
        return "none"
    if row.sampler in ("skip", "mask-predict"):
        return f"{row.steps:.0f} steps × {row.k:.0f}"
    return f"beam {row.k:.0f}" if row.sampler == "beam" else row.sampler.replace("-", " ")


def with_interval(row):
    return f"{row.value:.1f} [{row.ci_low:.1f}, {row.ci_high:.1f}]"


def test_the_demo_writes_beside_the_published_reports():
    assert Params.read(ROOT / "params.yaml").preset not in PUBLISHED
    assert {path.parent.name for path in REPORTS.glob("*/runs.json")} == set(PUBLISHED)


def work_by_model_and_seed(plan):
    cells = plan._sweep()[1]
    return {
        (entry.repeats or name, entry.seed): (
            plan.training[name],
            plan.trajectories[name],
            [cell.model_dump(exclude={"model"}) for cell in cells if cell.model == name],
        )
        for name, entry in plan.entries.items()
    }


@pytest.mark.parametrize("report", PUBLISHED)
def test_the_preset_is_what_made_its_report(report):
    published = Params.read(REPORTS / report / "params.yaml")
    preset = published.preset
    assert report.startswith(preset)
    params = read_preset(preset)
    keep_models(
        params, {name for name, entry in (published.models | published.students).items() if not entry.repeats}
    )
    ours, theirs = Plan(Params.parse(params, preset)), Plan(published)
    shared = {"preset", "runtime", "datasets"}
    assert ours.params.model_dump(include=shared) == published.model_dump(include=shared)
    assert work_by_model_and_seed(ours) == work_by_model_and_seed(theirs)


@pytest.mark.parametrize("report", PUBLISHED)
def test_the_exported_runs_hold_every_score(report):
    runs = {run.id: run for run in RunExport.read(REPORTS / report / "runs.json").runs}
    models = Plan(Params.read(REPORTS / report / "params.yaml")).entries
    repeats = {(entry.repeats, entry.seed): name for name, entry in models.items()}
    for row in scores(report).itertuples():
        run = runs[row.run_id]
        # Where two protocols share a metric, the second one's value is logged under its protocol's name.
        logged = run.metrics["0"]
        name = f"{row.protocol}/{row.metric}"
        assert logged[name if name in logged else row.metric] == pytest.approx(row.value, abs=1e-4)
        trained = run if run.tags["stage"] == "baseline" else runs[run.tags["training_run_id"]]
        assert trained.parameters["model"] == repeats.get((row.model, row.seed), row.model)


def test_the_tables_of_scores_are_the_reports():
    shown = table(README, "| Data | Model |")
    shown += [["CommonGen", *cells] for cells in table(RESULTS, "| Model | Decoding | BLEU-4 ")]
    shown += [["IWSLT14", *cells] for cells in table(RESULTS, "| Model | Decoding | BLEU ")]
    for data, label, *cells in shown:
        rows = measured(data).fillna({"nfe": 0, "train_examples": 0})
        model = MODELS.get(label, label.strip("`"))
        if data == "CNN/DailyMail":  # has only the fast recipe
            model = model.removesuffix("-fast")
        reported = [
            [
                decoding(row),
                with_interval(row),
                f"{row.nfe:,.0f}",
                f"{row.train_examples:,.0f}",
            ]
            for row in rows[rows.model == model].itertuples()
        ]
        assert cells in reported, (data, label)


def test_the_ready_models_card_has_the_reports_scores():
    card = (ROOT / "ardiff/ready/commongen/README.md").read_text("utf-8")
    assert table(card, "| Candidates |") == [
        [
            f"{row.k:.0f}",
            f"{row.nfe:,.0f}",
            with_interval(row),
            f"{row.length_ratio:.2f}",
        ]
        for row in main_rows("CommonGen").query("model == 'ardiff-fast'").itertuples()
    ]


def test_the_figures_in_sentences_are_the_reports():
    def only(rows, query):
        (row,) = rows.query(query).itertuples()
        return row

    iwslt, commongen = main_rows("IWSLT14"), main_rows("CommonGen")
    plus = only(iwslt, "model == 'ardiff-plus' and steps == 2")
    greedy = only(iwslt, "model == 'transformer' and k == 1")
    assert f"takes {plus.seconds / greedy.seconds:.1f} times as long" in README

    block, t5 = (only(commongen, f"model == '{name}' and k == 1") for name in ("block-diffusion", "t5-small"))
    teacher = only(
        scores("commongen-small-rivals"),
        "metric == 'bleu4' and kinds.str.contains('main') and model == 'transformer' and k == 5",
    )
    anchors = measured("IWSLT14").query("kinds.str.contains('anchors')").set_index("model").value
    on_subset = only(measured("IWSLT14"), "model == 'ardiff-fast' and k == 1 and n == 1000")
    into_german = scores("iwslt14-small").query("protocol == 'iwslt-dinoiser'")
    fast_de = only(into_german, "model == 'ardiff-en-de' and k == 1")
    beam_de = only(into_german, "model == 'transformer-en-de' and k == 5")
    sampled = scores("cnndm-small").query(
        "metric == 'self_bleu' and sampler in ['top-k', 'nucleus', 'typical']"
    )
    varied = scores("multi30k-systems").query("metric == 'self_bleu'").set_index("model").value
    for words in (
        f"Self-BLEU of {varied['ardiff-fast']:.0f}, against {varied['ardiff']:.0f}",
        f"in {block.nfe:.0f} passes instead of {t5.nfe:.0f}",
        f"takes {block.seconds / t5.seconds:.1f} times as long",
        f"which scores {teacher.value:.1f}",
        "2 scores {ardiff-fast:.1f}, where 1 scores {anchor-1:.1f} and 3 scores {anchor-3:.1f}".format(
            **anchors
        ),
        f"scores {on_subset.value:.1f} with one.",
        f"scores {fast_de.value:.1f} with one candidate, and the Transformer {beam_de.value:.1f}",
        f"Self-BLEU of {sampled.value.min():.0f} to {sampled.value.max():.0f}",
    ):
        assert words in RESULTS


def differences_from_genie():
    return {data: cells for data, *cells in table(RESULTS, "| Data | Recipe |")}


@pytest.mark.parametrize(
    ("data", "report", "dataset"),
    [
        ("Multi30k", "multi30k-systems", "multi30k"),
        ("IWSLT14 German→English", "iwslt14-small", "iwslt14-de-en"),
        ("IWSLT14 English→German", "iwslt14-small", "iwslt14-en-de"),
    ],
)
def test_the_differences_from_genie_are_the_reports(data, report, dataset):
    recipe, k, stated = differences_from_genie()[data]
    cells = row_on_page(report, f"{dataset}-test-claims", "AR-Diffusion beats GENIE |")
    assert f"20 steps, k = {k} minus" in cells[2] and cells[2].count(recipe) == 2
    assert numbers(stated) == pytest.approx(numbers(cells[4]), abs=0.051)


@pytest.mark.slow
def test_the_difference_from_genie_on_commongen_follows_from_the_outputs(data_dir, tmp_path):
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
    assert differences_from_genie()["CommonGen"] == [
        "paper",
        "50",
        f"{lead.value:+.1f} [{low:.1f}, {high:.1f}]",
    ]


def test_the_table_of_families_is_the_reports():
    rows = scores("multi30k-systems").query("dataset == 'multi30k' and metric == 'bleu'")
    rows = rows[rows.kinds.str.contains("main")]
    shown = {name.strip("`"): cells for name, *cells in table(RESULTS, "| Model | BLEU, one")}
    assert set(shown) == set(rows.model) and rows.family.nunique() == 20
    for model, (*cells, minutes) in shown.items():
        own = rows[rows.model == model]
        assert minutes == f"{own.train_seconds.iloc[0] / 60:.0f}"
        for cell, chosen in zip(cells, (own[own.k == 1], own[own.k > 1]), strict=True):
            assert cell in ([f"{row.value:.1f} ({row.nfe:.0f})" for row in chosen.itertuples()] or [""]), (
                model
            )


def test_the_table_of_orders_is_the_reports():
    rows = scores("multi30k-systems").query("metric == 'bleu' and kinds.str.contains('compare')")
    means = rows.groupby("model").value.mean()
    shown = {name.strip("`"): cells for name, *cells in table(RESULTS, "| Model | BLEU | Against")}
    assert set(shown) == set(means.index)
    for model, (bleu, lead, verdict) in shown.items():
        assert bleu == f"{means[model]:.1f}"
        if not model.endswith("left-to-right"):
            cells = row_on_page(
                "multi30k-systems", "multi30k-variants-test-compare-order", f"AR-Diffusion ({model},"
            )
            assert verdict == cells[2].strip("*")
            assert numbers(lead) == pytest.approx(numbers(cells[5]), abs=0.051)


def test_the_results_link_to_every_report():
    assert set(re.findall(r"reports/([\w-]+)/README\.md", RESULTS)) == set(PUBLISHED)


def test_links_between_pages_lead_somewhere():
    broken = []
    for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")):
        for link in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"]+)', page.read_text("utf-8")):
            name, _, heading = link.partition("#")
            target = page.parent / name if name else page
            if not target.exists():
                broken.append(f"{page.name}: {link}")
            elif heading:
                text = target.read_text("utf-8").lower()
                titles = re.findall(r"^#+ (.*)", text, re.MULTILINE) + re.findall('<a id="(.*?)"', text)
                anchors = [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
                if heading not in anchors:
                    broken.append(f"{page.name}: {link}")
    assert not broken, "\n".join(broken)


def test_loaded_runs_give_one_curve_of_bleu_against_steps_for_each_model(tmp_path, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    rows = scores("multi30k-systems").query("metric == 'bleu' and k == 10 and n == 200 and sampler == 'skip'")
    export = RunExport.read(REPORTS / "multi30k-systems/runs.json")
    export = export.model_copy(update={"runs": [run for run in export.runs if run.id in set(rows.run_id)]})
    tracker = Tracker(tmp_path, "loaded", made_here=False)
    for _ in range(2):
        load_runs(tracker, export)
    curves = tracker.client.search_runs([tracker.experiment_id], "tags.stage = 'curve'")
    assert sorted(run.data.params["model"] for run in curves) == [
        "ardiff",
        "ardiff-fast",
        "genie",
        "genie-fast",
    ]
    for run in curves:
        points = tracker.client.get_metric_history(run.info.run_id, "bleu_by_steps")
        own = rows[rows.model == run.data.params["model"]]
        assert {p.step: p.value for p in points} == pytest.approx(
            dict(zip(own.steps, own.value, strict=True)), abs=1e-4
        )
