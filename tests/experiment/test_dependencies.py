"""A stage's deps in dvc.yaml must name the code that it runs."""

from pathlib import Path

import grimp
import pytest

from ardiff.experiment.workspace import code_of

# Code that decides no stage's outputs: errors, checks, file handling, tracking, launching and forecasts.
PLUMBING = {
    *("errors", "families", "files", "limits", "settings", "tracking", "run_store"),
    *("experiment.workspace", "experiment.launch", "experiment.estimate"),
}


@pytest.mark.parametrize(
    "stage",
    ["prepare", "tokenize", "train", "distil", "train-student", "decode", "rerank", "score", "report"],
)
def test_deps_cover_imports(stage, monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[2])
    graph = grimp.build_graph("ardiff", "stages", exclude_type_checking_imports=True, cache_dir=None)
    for module in ("ardiff", *(f"ardiff.{name}" for name in PLUMBING)):
        graph.remove_module(module)
    script = f"stages.{stage.removesuffix('-student')}"
    modules = {script, *graph.find_upstream_modules(script)}
    files = {Path(*module.split(".")).with_suffix(".py") for module in modules}
    assert not sorted(str(file) for file in files if not any(map(file.is_relative_to, code_of(stage))))
