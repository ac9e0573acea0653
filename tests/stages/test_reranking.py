"""A Transformer as a reranker, with real DVC."""

import pytest

import ardiff
from ardiff.reading.examples import read_split


@pytest.mark.slow
def test_a_retrained_reranker_picks_anew_from_the_same_pool(trained):
    sources = [example.source for example in read_split(trained / "out/data/own", "test")]
    name, picked = "ardiff/test-skip-steps4-reranker=judge-k5", []
    for steps in (2, 60):
        with trained.params() as params:
            judge = {
                "dataset": "own",
                "family": "transformer",
                "training": {"steps": steps, "warmup_steps": 0},
            }
            params["models"]["judge"] = judge
            params["experiments"]["judged"] = {
                "models": ["ardiff"],
                "steps": [4],
                "k": [5],
                "reranker": "judge",
            }
        ran = trained.repro()
        assert "rerank" in ran and "decode@ardiff" not in ran
        writer, judge = (ardiff.load(trained / f"out/models/{each}", "cpu") for each in ("ardiff", "judge"))
        picked.append((trained / f"out/outputs/{name}.txt").read_text().splitlines())
        assert picked[-1] == writer.generate(sources, 4, 5, reranker=judge)
    assert picked[0] != picked[1]
    rows = {row["name"]: (row["variant"], row["nfe"]) for row in trained.results()}
    assert (rows[name], rows["ardiff/test-skip-steps4-k5"]) == (("reranker=judge", "25"), ("", "20"))
