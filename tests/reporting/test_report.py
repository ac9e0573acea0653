import csv
import re
import shlex
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pytest
from markdown_it import MarkdownIt
from PIL import Image

from ardiff.core.errors import UserError
from ardiff.publishing.copying import link_runs
from ardiff.reporting.figures.curves import time_series
from ardiff.reporting.findings.usage import generate_command
from ardiff.reporting.layout.document import Cell, Table
from ardiff.reporting.layout.markup import latex_table
from ardiff.reporting.report import write_report
from reporting.planted import Planted, save

HOSTILE = r'=cmd|<script>x</script> \input{/no} $\bad{$ 中文 `*a*` [b](c) {{1}} 5% #_^~& "ß" ../up'

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts, self.links, self.ids = set(), [], [], set()
        self.code_blocks = html.count("<pre>")
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]
        self.ids |= {value for name, value in attributes if name == "id"}

    def handle_data(self, data):
        self.texts.append(data)


def build(folder, *parts):
    write_report(save(folder / "scores", *parts), folder / "report", folder / "scores")
    return folder / "report"


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def pages(report):
    markdown = MarkdownIt("commonmark").enable("table").render((report / "README.md").read_text("utf-8"))
    return Page((report / "index.html").read_text("utf-8")), Page(markdown)


def stems(folder):
    return {path.stem for path in folder.iterdir()}


@pytest.fixture(scope="module")
def planted():
    return Planted().every_experiment()


@pytest.fixture(scope="module")
def full(tmp_path_factory, planted):
    return build(tmp_path_factory.mktemp("full"), planted)


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    planted = Planted("commongen", ["commongen"], complete=True, text=HOSTILE).model(HOSTILE, "ardiff")
    return build(tmp_path_factory.mktemp("hostile"), planted.add("main", HOSTILE, 30).trajectory(HOSTILE))


def test_every_table_and_figure_is_written_and_says_synthetic(full):
    kinds = "headline scale main seeds claims steps diversity anchors outputs samples signatures runs"
    tables = {f"grammar-test-{kind}" for kind in kinds.split()}
    tables |= {
        "grammar-settings",
        "grammar-networks",
        "grammar-options",
        "grammar-training-runs",
        "provenance",
    }
    figures = "test-time test-scale-curve test-samplers test-candidates training timesteps trajectory-1"
    figures += " test-passes test-diversity-curve"
    assert {p.name for p in (full / "tables").iterdir()} == {
        f"{t}.{e}" for t in tables for e in ("md", "tex", "csv")
    }
    assert {p.name for p in (full / "figures").iterdir()} == {
        f"grammar-{figure}.{ending}" for figure in figures.split() for ending in ("png", "pdf")
    }
    for path in [*full.glob("tables/*.md"), *full.glob("tables/*.tex")]:
        assert "synthetic" in path.read_text("utf-8"), path
    claims = read_csv(full / "tables/grammar-test-claims.csv")
    assert {row["At this scale"] for row in claims} == {"seen with one seed"}


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="pdftotext is not installed")
def test_figures_carry_their_labels_as_text(full, hostile):
    for report, label in [(full, "synthetic"), (hostile, r"$\bad{$")]:
        for path in report.glob("figures/*.pdf"):
            assert label in subprocess.check_output(["pdftotext", path, "-"], text=True), path


def test_every_link_leads_somewhere(full, planted):
    html, markdown = pages(full)
    assert sum(link.startswith("data:image/png") for link in html.links) == 9
    run_ids = [run.run_id for run in (*planted.results, *planted.models.values())]
    for page in (html, markdown):
        for link in page.links:
            assert link.startswith(("data:", "http")) or link[1:] in page.ids or (full / link).is_file(), link
        assert f"#run-{planted.results[0].run_id}" in page.links
        assert {link for link in page.links if link.startswith("http")} == {
            "https://arxiv.org/abs/2305.09515",
            *(f"http://127.0.0.1:5000/#/experiments/1/runs/{run_id}" for run_id in run_ids),
        }


def test_a_published_page_links_its_runs_to_their_export(full, planted, tmp_path):
    for name in ("index.html", "README.md"):
        shutil.copy(full / name, tmp_path)
    link_runs(tmp_path)
    for page in pages(tmp_path):
        assert page.links.count("runs.json") == len(planted.results) + len(planted.models)
        assert not any("127.0.0.1" in link for link in page.links)


def test_the_findings_come_first_and_terms_are_explained_once(full):
    page = (full / "README.md").read_text("utf-8")
    opening = page.split("\n## ")[1]
    assert opening.startswith("Findings") and opening.count("| :-- | :-- |") == opening.count("![") == 1
    for explanation in ("GENIE is an", "CMLM, a conditional", "Minimum Bayes risk", "NFE, the number"):
        assert page.count(explanation) == opening.count(explanation) == 1


def test_the_findings_end_with_the_command_of_the_best_row(full):
    command = "ardiff generate out/models/ardiff --sampler skip --steps 20 --k 50"
    assert (full / "README.md").read_text("utf-8").split("\n## ")[1].endswith(f"```sh\n{command}\n```\n")
    assert (
        (full / "index.html").read_text("utf-8").split("</section>")[0].endswith(f"{command}</code></pre>\n")
    )


@pytest.mark.parametrize(
    ("family", "variant", "flags"),
    [
        ("transformer", None, "--sampler beam --k 1"),
        ("transformer", "max_length=none,seed=3", "--sampler beam --k 1 --set max_length=null --set seed=3"),
        ("mine", None, "--sampler skip --steps 20 --k 1 --trust-code"),
        ("genie", "reranker=Own", "--sampler skip --steps 20 --k 1 --reranker out/models/Own --trust-code"),
    ],
)
def test_the_command_spells_out_a_rows_decoding(family, variant, flags):
    planted = Planted().model("Own", "mine").model("m", family).add("main", "m", 30)
    row = planted.results[0].model_copy(update={"variant": variant})
    assert generate_command(planted.study(), row).line == f"ardiff generate out/models/m {flags}"


def test_claims_that_were_not_run_are_folded_away(hostile):
    before, folded = (hostile / "README.md").read_text("utf-8").split("<b>Claims that this run does not test")
    assert "beats GENIE" not in before and "beats GENIE" in folded.split("</details>")[0]


def test_results_csv_holds_every_score_with_its_run(full, planted):
    rows = read_csv(full / "results.csv")
    assert ",".join(rows[0]).startswith(
        "dataset,split,model,anchor,seed,sampler,steps,k,nfe,seconds,protocol,metric,value,ci_low,ci_high,n,"
        "origin,run_id"
    )
    written = {
        (r["run_id"], r["metric"]): [float(r[key]) for key in ("value", "ci_low", "ci_high")] for r in rows
    }
    scores = [(result.run_id, score) for result in planted.results for score in result.scores]
    assert written == {(run_id, s.metric): [s.value, s.ci_low, s.ci_high] for run_id, s in scores}
    assert {(row["origin"], row["format"], row["synthetic"]) for row in rows} == {("measured", "1", "true")}
    assert {row["model"] for row in rows if row["seed"] == "1"} == {"ardiff"}
    assert {(r["anchor"], r["steps"], r["nfe"]) for r in rows if r["model"] == "transformer"} == {
        ("", "", "")
    }


def test_a_figure_names_the_runs_that_it_draws(full, planted):
    with Image.open(full / "figures/grammar-test-candidates.png") as image:
        traced = re.findall("[0-9a-f]{32}", image.info["Description"])
    assert traced == [result.run_id for result in planted.results if "candidates" in result.kinds]


def test_the_same_scores_give_the_same_bytes(tmp_path, hostile):
    write_report(hostile.parent / "scores", tmp_path, hostile.parent / "scores")
    first, second = ({p.relative_to(f): p.read_bytes() for p in f.rglob("*.*")} for f in (hostile, tmp_path))
    assert first == second


def test_hostile_text_stays_text(hostile):
    html, markdown = pages(hostile)
    assert "script" not in markdown.tags and (hostile / "index.html").read_text("utf-8").count("<script") == 1
    for page in (html, markdown):
        assert page.code_blocks == 1
        (command,) = (shlex.split(text) for text in page.texts if text.startswith("ardiff generate"))
        assert command[2:4] == [f"out/models/{HOSTILE}", "--sampler"]
        assert "c" not in page.links
        assert page.texts.count(HOSTILE) >= 3  # whole cells
    for path in hostile.rglob("*.csv"):
        assert not any(field.startswith("=") for row in read_csv(path) for field in row.values()), path
    assert read_csv(hostile / "results.csv")[0]["model"] == "'" + HOSTILE
    assert not any(r"\input{" in path.read_text("utf-8") for path in hostile.glob("tables/*.tex"))
    assert all(re.fullmatch("[a-z0-9-]+", stem) for stem in stems(hostile / "tables"))
    assert [bool(re.fullmatch(r"[a-z0-9-]+\.txt", stem)) for stem in stems(hostile / "outputs")] == [True]


def test_quoted_and_unmeasured_rows_in_results_csv(hostile):
    spice = [row for row in read_csv(hostile / "results.csv") if row["metric"] == "spice"]
    assert [(row["value"], bool(row["not_measured"])) for row in spice if row["origin"] == "measured"] == [
        ("", True)
    ]
    quoted = [(row["model"], row["value"], row["run_id"]) for row in spice if row["origin"] == "paper"]
    assert (len(quoted), quoted[-1]) == (7, ("AR-Diffusion", "24.2", ""))


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_latex_compiles_and_fits_the_page(tmp_path, full, hostile):
    for path in [*full.glob("tables/*.tex"), *hostile.glob("tables/*.tex")]:
        shutil.copy(path, tmp_path)
    words = ["https://example.org/" + "a_b%20" * 30, "W" * 200, "中" * 9, "self_conditioning=false"]
    for table in [
        Table("tall", "Tall", "A caption. " * 40, ["Row"], [[Cell("x")]] * 90, ["A note."] * 30),
        Table("wide", "Wide", "", ["Column"] * 40, [[Cell("12.34", 12.34, (11, 13))] * 40]),
        Table("words", *words[:2], ["A", "B"], [[Cell(w)] * 2 for w in words], words, prose={0: 0.2, 1: 0.6}),
    ]:
        (tmp_path / f"{table.name}.tex").write_text(latex_table(table), "utf-8")
    inputs = "".join(rf"\input{{{stem}}}\clearpage" for stem in sorted(stems(tmp_path)))
    preamble = r"\documentclass{article}\usepackage{array,booktabs,graphicx}"
    (tmp_path / "all.tex").write_text(rf"{preamble}\begin{{document}}{inputs}\end{{document}}")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-draftmode", "all.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    assert not re.findall("Float too large.*|Overfull.*", done.stdout)


def test_several_data_sets_and_splits_show_only_what_exists(tmp_path):
    summaries = Planted("xsum", ["xsum"]).add("main", "transformer", 0, n=1)
    grammar = Planted().add("candidates", "cmlm", 0, split="valid")
    grammar.models["cmlm"] = grammar.models["cmlm"].model_copy(
        update={"imported": True, "curve": [], "losses": [], "training": {}, "training_seconds": None}
    )
    report = build(tmp_path, summaries, grammar, Planted("multi30k"))
    assert stems(report / "figures") == {
        *(
            "xsum-test-time",
            "xsum-test-scale-curve",
            "xsum-training",
            "grammar-valid-time",
            "grammar-valid-candidates",
        )
    }
    assert {stem for stem in stems(report / "tables") if re.search("main|steps|anchors|seeds", stem)} == {
        "xsum-test-main"
    }
    assert not re.search("^#.*multi30k", (report / "README.md").read_text("utf-8"), re.MULTILINE)


@pytest.mark.parametrize("damage", ["cut", "pickled", "absent"])
def test_bad_statistics_are_refused_before_anything_is_written(tmp_path, damage):
    planted = Planted().add("main", "ardiff", 50)
    path = save(tmp_path, planted) / "statistics.npz"
    if damage == "cut":
        path.write_bytes(path.read_bytes()[:100])
    elif damage == "pickled":
        np.savez(path, **dict.fromkeys(planted.statistics, np.array([{}])))
    else:
        path.unlink()
    with pytest.raises(UserError, match=r"statistics\.npz.*Run the score stage again"):
        write_report(tmp_path, tmp_path / "report", tmp_path)
    assert not (tmp_path / "report").exists()


@pytest.mark.parametrize("lines", [None, 199])
def test_outputs_that_were_not_the_scored_ones_are_refused(tmp_path, lines):
    planted = Planted().add("main", "ardiff", 50)
    path = save(tmp_path, planted) / f"{planted.results[0].name}.txt"
    path.write_text("text\n" * lines) if lines else path.unlink()
    with pytest.raises(UserError, match=rf"{path.name} is missing, or does not have the 200 lines"):
        write_report(tmp_path, tmp_path / "report", tmp_path)
    assert not (tmp_path / "report").exists()


def test_a_subsets_score_stays_off_the_time_figure(tmp_path):
    planted = Planted().add("steps", "genie", 30, n=60).add("steps", "genie", 30, steps=3, n=60)
    planted.add("steps", "genie", 90, steps=2000, n=20)
    with Image.open(build(tmp_path, planted) / "figures/grammar-test-time.png") as figure:
        described = str(figure.info)
    assert planted.results[0].run_id in described and planted.results[-1].run_id not in described


def test_a_models_single_points_make_one_line_in_the_time_figure():
    planted = Planted().add("main", "ardiff", 30, steps=2).add("main", "ardiff", 35, steps=5, k=10)
    assert time_series(planted.study()) == {"AR-Diffusion (full canvas), 2–50 passes": planted.results}


def test_two_data_sets_of_one_corpus_have_their_keys_in_their_titles(tmp_path):
    whole, brief = Planted("multi30k").add("main", "cmlm", 30), Planted("multi30k")
    brief.key = "brief"
    other = Planted().add("main", "genie", 20)
    page = (build(tmp_path, whole, brief.add("main", "nat", 9), other) / "README.md").read_text("utf-8")
    assert re.findall(r"## Findings: (.*), test set", page) == [
        "The multi30k corpus (multi30k)",
        "The multi30k corpus (brief)",
        "The grammar corpus (synthetic)",
    ]
