"""The command that ends the findings writes what its row's pool and selection did."""

import shlex
from pathlib import Path

from typer.testing import CliRunner

import tiny
from ardiff.cli.app import app
from ardiff.decoding.candidates import CandidateMaker
from ardiff.mbr.selection import select
from ardiff.models.storage import save_model
from ardiff.pipeline.params import Params
from ardiff.pipeline.plan import Plan
from ardiff.pipeline.workspace import MODELS, PLAN
from ardiff.reporting.findings.usage import generate_command
from reporting.planted import Planted


def test_each_rows_command_gives_that_rows_outputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lengths = {"source_length": 48, "target_length": 10}
    main = {"models": ["m"], "samplers": ["greedy", "top-k"], "k": [3]}
    given = {
        "preset": "p",
        "datasets": {"d": {"corpus": {}, "tokenizer": lengths, "mbr": {"utility": "chrf"}}},
        "models": {"m": {"dataset": "d", "family": "transformer", "decoding": {"max_length": 3, "seed": 5}}},
        "experiments": {"main": main | {"decoding": {"max_length": [None, 3], "top_k": [50, 4]}}},
    }
    (plan := Plan(Params.parse(given, "params.yaml"))).write(PLAN)
    model, words = tiny.with_tokenizer("transformer")
    save_model(MODELS / "m", model, words)
    Path("sources.txt").write_text("\n".join(tiny.SENTENCES), "utf-8")
    planted, seen = Planted().model("m", "transformer").add("main", "m", 30, k=3), set()
    for job in plan.pools["m"].values():
        pools = CandidateMaker(model, words, job.request).pools(tiny.SENTENCES, range(3))
        scored = "".join(f"{winner}\n" for (winner,) in select(pools, [3], "chrf"))
        row = planted.results[0].model_copy(
            update={"sampler": job.request.sampler.name, "variant": job.variant}
        )
        _, *arguments = shlex.split(generate_command(planted.study(), row).line)
        assert CliRunner().invoke(app, [*arguments, "--input", "sources.txt"]).stdout == scored, row.variant
        seen.add(scored)
    assert len(seen) == len(plan.pools["m"]) == 4
