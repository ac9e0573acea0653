"""Reports as the last release committed them still open, whichever have since replaced them."""

import pytest

from ardiff.pipeline.params import Params
from ardiff.pipeline.plan import Plan
from ardiff.publishing.overview import overview
from ardiff.publishing.rescoring import published_outputs
from ardiff.results.runs import RunExport
from released import record

RELEASE = "30092f7"
OLDEST, NEWEST = "commongen-small", "cnndm-small"  # without and with the folder scores/


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    record.check_out(RELEASE, [f"reports/{OLDEST}", f"reports/{NEWEST}"], folder)
    return folder / "reports"


def test_the_overview_has_their_scores_budgets_and_table_files(reports):
    page = overview(reports)
    assert (
        "| AR-Diffusion (full canvas) | 20 steps, k = 50 | 12.64 [11.65, 13.62] | 993 | 2.75 million |"
        in page
    )
    for table in (f"{OLDEST}/tables/commongen-test-main.md", f"{NEWEST}/tables/cnndm-start-test-main.md"):
        assert f"({table})" in page


@pytest.mark.parametrize("name", [OLDEST, NEWEST])
def test_their_settings_runs_and_outputs_open(reports, name):
    report = reports / name
    rows = published_outputs(report).query("kinds != 'baseline'")
    assert set(rows.model) == set(Plan(Params.read(report / "params.yaml")).training)
    assert set(rows.run_id) <= {run.id for run in RunExport.read(report / "runs.json").runs}
    assert all((report / file).is_file() for file in rows.outputs)
