"""Each job's code list, against the modules that its stage imported in a real run."""

import json

import pytest

from ardiff.core.code import files_reached

JOBS = ["prepare/own", "tokenize/own", "train/ardiff", "decode/ardiff", "rerank", "score", "report"]


@pytest.mark.parametrize("job", JOBS)
def test_a_code_list_is_what_the_stage_imports(built, job):
    imported = set(json.loads((built.path.parent / "imports" / f"{job}.json").read_text()))
    listed = json.loads((built / f"out/plan/code/{job}.json").read_text())["files"]
    modules = {name for name in listed if name.endswith(".py")}
    of_stage = {"train": "training", "score": "scores step_curves models export", "report": "reports"}
    loggers = of_stage.get(job.partition("/")[0], "").split()
    left_out = ["ardiff.pipeline.slurm", *(f"ardiff.tracking.{name}" for name in loggers)]
    assert imported - modules - files_reached(left_out, built.path).keys() == {"ardiff/__init__.py"}
    # A reader or scorer of another format, or a reranker, is imported only when it is needed.
    assert job.startswith(("prepare", "rerank", "score")) or modules <= imported
