import re
import shutil
from pathlib import Path

import pytest

from ardiff.cli import publish
from ardiff.core.errors import UserError
from ardiff.publishing.overview import overview
from ardiff.reporting.report import write_report
from reporting.planted import Planted, save

REPORTS = Path(__file__).parents[2] / "reports"


def sections(page):
    return dict(section.split("\n", 1) for section in page.split("\n## ")[1:])


@pytest.fixture(scope="module")
def page():
    return overview(REPORTS)


def test_the_committed_page_is_what_the_command_writes(page):
    assert (REPORTS / "README.md").read_text("utf-8") == page, "Run `ardiff overview reports`."
    names = [f"Table {i}" for i in range(1, 10)] + [f"Figure {i}" for i in range(1, 5)]
    assert list(sections(page))[:13] == names
    assert all("**Ours**" in text or "No published report" in text for text in sections(page).values())
    for file, anchor in re.findall(r"\]\((?!https:|#)([^)#]+)#?([^)]*)", page):
        content = (REPORTS / file).read_bytes()
        assert not anchor or f'id="{anchor}"'.encode() in content


def test_links_into_one_report_name_their_data_sets(page):
    links = re.findall(r"\[([^]]+)\]\(iwslt14-small/", sections(page)["Table 5"])
    assert links == ["iwslt14-small (iwslt14-de-en)", "iwslt14-small (iwslt14-en-de)"]


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    """Part of IWSLT14, with a second seed and an unknown family; and a report that was not published."""
    root = tmp_path_factory.mktemp("reports")
    planted = Planted("iwslt14-de-en", ["iwslt-seqdiffuseq", "iwslt-dinoiser"])
    planted.model("ardiff", options={"canvas": "fitted", "recipe": "fast"}).add("main", "ardiff", 12, k=50)
    planted.model("again", "ardiff", seed=1, repeats="ardiff").add("main", "again", 77, k=50)
    planted.model("own", label="Our own").add("main", "own", 23, sampler="guess")
    planted.add("steps", "ardiff", 9, steps=2)
    scores = save(root / "small/scores", planted)
    write_report(scores, root / "small", scores, table_files=False)
    shutil.copytree(root / "small", root / "unpublished")
    (root / "small/params.yaml").write_text("datasets: {iwslt14-de-en: {corpus: {name: iwslt14-de-en}}}")
    return root


def test_our_figures_stand_apart_from_the_papers_with_their_scale(reports):
    page = overview(reports)
    ours, theirs = sections(page)["Table 4"].split("**Quoted from the paper")
    table = "iwslt14-de-en-test-main-iwslt-seqdiffuseq"
    assert f"(small/README.md#{table})" in ours
    assert f'<a id="{table}">' in (reports / "small/README.md").read_text("utf-8")
    assert "part of IWSLT14 De→En, so its scores do not compare" in ours and "0.078% as many" in ours
    assert (
        "| AR-Diffusion (fast recipe, fitted canvas) | 20 steps, k = 50 | 12.00 [" in ours
        and "| Our own | guess" in ours
    )
    assert "34.95" in theirs and "34.95" not in ours and "12.00" not in theirs
    assert "77.00" not in page and "unpublished" not in page


def test_a_main_table_ends_with_the_best_output_that_needs_no_model(page):
    table = sections(page)["Table 3"].split("[cnndm-small (cnndm)]")[1].split("\n\n")[2]
    assert table.splitlines()[-1].startswith("| Lead-3 | no model | 30.48 [")
    assert table.count("no model") == 1


@pytest.mark.parametrize(("best", "named"), [(2.5, True), (3.5, False)])
def test_a_model_that_has_not_learned_is_named_beside_its_tables(tmp_path, best, named):
    planted = Planted("iwslt14-de-en", ["iwslt-seqdiffuseq"]).add("main", "transformer", 20)
    planted.add("main", "genie", best, k=50).add("steps", "genie", 1, steps=2)
    scores = save(tmp_path / "scores", planted)
    write_report(scores, tmp_path / "weak", scores)
    (tmp_path / "weak/params.yaml").write_text("datasets: {iwslt14-de-en: {corpus: {name: iwslt14-de-en}}}")
    found = sections(overview(tmp_path))
    for name in ("Table 4", "Table 7"):
        assert (". GENIE (full canvas) has not learned the task (below 3 BLEU)" in found[name]) is named
        assert found[name].count("not learned") == named


def test_what_has_no_counterpart_says_why(reports):
    found = sections(overview(reports))
    assert "No published report uses XSum." in found["Table 2"]
    assert "No published report has this on IWSLT14 En→De." in found["Table 5"]
    assert "No published report has this on XSum." in found["Table 7"] and "9.00 [" in found["Table 7"]
    assert "No published report has an experiment of the kind anchors." in found["Table 9"]


def test_the_command_replaces_only_its_own_page(reports):
    for _ in range(2):
        publish.overview(reports)
    assert (reports / "README.md").read_text("utf-8") == overview(reports)
    (reports / "README.md").write_text("# My notes\n")
    with pytest.raises(UserError, match="not a page that this command wrote"):
        publish.overview(reports)
    assert (reports / "README.md").read_text() == "# My notes\n"
    with pytest.raises(UserError, match="holds no published report"):
        publish.overview(reports / "small")
