"""A packed job, on a host that has only the libraries of a usual GPU image."""

import signal
import venv
from importlib import metadata

import pytest
from packaging.requirements import Requirement

from ardiff.results.scores import Results
from folders import Folder, stop, wait_for

pytestmark = pytest.mark.slow
ON_THE_HOST = ["torch", "numpy", "pandas", "pyarrow", "typer", "sacrebleu", "tokenizers", "safetensors"]
ON_THE_HOST += ["psutil", "tqdm", "filelock", "regex"]


def with_their_needs(names):
    found, waiting = {}, list(names)
    while waiting:
        library = metadata.distribution(waiting.pop())
        if library.name not in (*found, "pydantic"):  # which one of them asks for, but need not import
            found[library.name] = library
            needs = map(Requirement, library.requires or [])
            waiting += [need.name for need in needs if not need.marker or need.marker.evaluate({"extra": ""})]
    return found.values()


@pytest.fixture
def host(tmp_path):
    venv.create(tmp_path / "host/env")
    (site,) = tmp_path.glob("host/env/lib/*/site-packages")
    tops = {file.parts[0]: library for library in with_their_needs(ON_THE_HOST) for file in library.files}
    for name in tops.keys() - {"..", "__pycache__"}:
        (site / name).symlink_to(tops[name].locate_file(name))
    folder = Folder(tmp_path / "host")
    folder.environment |= {"PATH": str(folder / "env/bin"), "PYTHONPATH": ""}
    probe = "import sys, importlib.util as u; print([name for name in sys.argv[1:] if u.find_spec(name)])"
    absent = "ardiff", "pydantic", "ruamel", "dvc", "mlflow", "rouge_score"
    assert folder.run("python", "-c", probe, *absent).stdout == "[]\n"
    return folder


def test_a_job_that_is_stopped_twice_comes_home_with_the_weights_of_a_plain_run(untrained, built, host):
    untrained.run("ardiff", "pack", "ardiff", host / "job.zip")
    paused = host.run("python", "job.zip", "--minutes", "0.001", fails=True)
    assert paused.returncode == 75 and "saved at step 1 of 250, as its time is up" in paused.stderr

    # The checkpoint travels home, and with the next job to a host that has kept nothing.
    assert "not finished" in untrained.run("ardiff", "unpack", host / "ardiff-result.zip").stdout
    untrained.run("ardiff", "pack", "ardiff", host / "job.zip")
    command = "python", "job.zip", "--work", "anew", "--results", "back", "--part-mb", "0.1"
    with host.background(*command) as process:
        wait_for(lambda: len(list(host.path.glob("anew/*/.work/train/*/step-*"))) > 1)
        assert stop(process, signal.SIGTERM) == 75
    assert "resuming from step 1\n" in host.log.read_text() and "SIGTERM" in host.log.read_text()
    assert "resuming from step" in host.run(*command).stdout

    parts = sorted(host.path.glob("back/*"))
    assert "all of its parts" in untrained.run("ardiff", "unpack", *parts[1:], fails=True).stderr
    untrained.edit("params.yaml", "steps: 250", "steps: 251")
    assert "changed since it was packed" in untrained.run("ardiff", "unpack", *parts, fails=True).stderr
    untrained.edit("params.yaml", "steps: 251", "steps: 250")
    kept = untrained.add_own_files("out/models/ardiff/notes/card.md", "out/pools/ardiff/n.md")
    assert "trained and decoded" in untrained.run("ardiff", "unpack", *parts).stdout and kept()
    (run,) = untrained.runs("train")
    losses = [(p.step, p.value) for p in untrained.client().get_metric_history(run.info.run_id, "loss")]
    (plain,) = built.runs("train")
    assert losses == [(p.step, p.value) for p in built.client().get_metric_history(plain.info.run_id, "loss")]
    assert untrained.repro() == ["rerank", "score", "report"]
    code = Results.read(built / "out/scores").provenance.code
    made = Results.read(untrained / "out/scores")
    assert {each.code for row in (made.models["ardiff"], *made.results) for each in row.provenance} == {code}
    assert untrained.weights() == built.weights() and untrained.scores() == built.scores()
