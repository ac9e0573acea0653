import sys

import pytest

import ardiff
import tiny
from ardiff.bench import latency
from ardiff.decoding.export.runtime import with_graphs
from ardiff.decoding.export.to_onnx import trace
from ardiff.models.storage import load_model
from ardiff.tokens.tokenizer import Tokenizer


def test_every_engine_does_the_same_work_and_the_faster_comes_first(monkeypatch):
    written, rates = [], latency._rates

    def watched(engines, batches, seconds):
        written.append([[len(text.split()) for text in engine(batches[0])] for engine in engines])
        return rates(engines, batches, seconds)

    monkeypatch.setattr(latency, "_rates", watched)
    monkeypatch.setattr(latency, "_TURN_SECONDS", 0.002)
    monkeypatch.setattr(latency.Gemm, "sample", lambda self, _: self._seconds.append(1.0))
    rows = list(latency.rows(shapes=[latency.Shape(16, 1, 200, 0)]))
    drafting = [row for row in rows if row["family"] == "block-diffusion"]
    assert {row["name"].partition("fp32, ")[2] for row in drafting} == {
        "torch, if 24 tokens take 9 passes",
        "onnxruntime, if 24 tokens take 12 passes",
    }
    assert [(row["batch"], row["family"]) for row in rows[::2]] == [
        (batch, family) for batch in (1, 32) for family in ("ardiff-plus", "block-diffusion", "transformer")
    ]
    for first, second in zip(rows[::2], rows[1::2], strict=True):
        assert {first["engine"], second["engine"]} == {"torch", "onnxruntime"}
        assert first["rate"] >= second["rate"] > 0 and first["baseline_rate"] == second["baseline_rate"] > 0
    for batch, (theirs, plus, exported_plus, *others) in zip((1, 32), written, strict=True):
        assert [theirs, *others] == [[24] * batch] * 5
        assert plus == exported_plus


def test_block_diffusion_takes_the_passes_that_its_row_assumes(tmp_path):
    words = [*latency._SPECIALS, *(f"w{i}" for i in range(300))]
    tokenizer = Tokenizer(latency._word_tokenizer(words))
    latency._write_model(tmp_path, "block-diffusion", latency.Shape(64, 2, len(words), 0), tokenizer)
    model = load_model(tmp_path, tiny.CPU)[0]
    for engine, passes in [(model, 9), (with_graphs(model, trace(model, ["fp32"])["fp32"]), 12)]:
        pools = tiny.maker(engine, tokenizer=tokenizer).counted_pools(["w1 w2", "w3"], range(1))
        assert [pool.passes for pool in pools] == [[passes]] * 2


def test_without_ctranslate2_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "ctranslate2", None)
    with pytest.raises(ardiff.UserError, match="pip install ctranslate2"):
        next(latency.rows())
