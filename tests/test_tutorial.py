"""The commands of docs/tutorial.md run as they stand on the page, and the model learns the task."""

import csv
import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from ruamel.yaml import YAML

from folders import Folder
from guide import add

PAGE = (Path(__file__).parents[1] / "docs/tutorial.md").read_text("utf-8")
LEFT_OUT = ("make demo", "source .venv/bin/activate", "MLFLOW_DISABLE_TELEMETRY=true mlflow ui")


def follow(shell):
    """Returns what each block of commands printed. A block goes on in the folder where the last one ended."""
    printed = []
    for block in MarkdownIt().parse(PAGE):
        if block.info == "sh":
            script = "\n".join(line for line in block.content.splitlines() if line not in LEFT_OUT)
            *lines, folder = shell.run("bash", "-ec", f"{script}\npwd").stdout.splitlines()
            shell.path = Path(folder)
            printed.append("\n".join(lines))
        elif block.info == "yaml":
            with shell.params() as params:
                add(params, YAML(typ="safe").load(block.content))
        else:
            assert block.type != "fence", "a block that no test runs"
    return printed


@pytest.mark.slow
def test_the_tutorial_leads_to_a_model_that_has_learned_the_task(tmp_path):
    shell = Folder(tmp_path / "clone")
    shell.path.mkdir()
    shell.environment["HF_HUB_OFFLINE"] = "1"
    *_, rerun, generated, scored, _ = follow(shell)

    assert "decode@transformer finished" in rerun and "train@transformer" not in rerun
    # However slow the machine, `init` proposes a least number of steps, and those must be enough.
    rows = [row for row in shell.results() if (row["model"], row["metric"]) == ("transformer", "bleu")]
    assert {row["k"] for row in rows} == {"1", "4"} and all(float(row["value"]) > 90 for row in rows)
    assert f"should print `{generated}`" in PAGE
    with (shell / "../answered.csv").open(newline="") as table:
        assert sum(row["output"] == row["target"] for row in csv.DictReader(table)) >= 80
    assert float(re.match(r"bleu +(\S+)", scored)[1]) > 90
    assert (shell / "reports/own-data/index.html").is_file()
    assert (shell / "../dates-report/index.html").is_file()
