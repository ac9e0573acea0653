"""The commands and the Python interface, on the tiny experiment's model."""

import json
import sys

import pytest
import sacrebleu

import ardiff
from ardiff.reading.examples import read_split
from folders import Folder

MODEL = "out/models/ardiff"


def test_generate_python_mbr_and_the_pipeline_agree_and_the_score_is_sacrebleus(built, tmp_path):
    examples = list(read_split(built / "out/data/own", "test"))
    sources = "".join(f"{example.source}\n" for example in examples).encode()
    outputs = (built / "out/outputs/ardiff/test-skip-steps4-k5.txt").read_text()
    assert built.run("ardiff", "generate", MODEL, "--steps", "4", "--k", "5", input=sources).stdout == outputs
    assert built.run("ardiff", "mbr", "out/pools/ardiff/test-skip-steps4.jsonl").stdout == outputs
    lines = ardiff.load(built / MODEL, "cpu").generate([example.source for example in examples], steps=4, k=5)
    assert lines == outputs.splitlines()
    most = max(len(example.references) for example in examples)
    references = list(zip(*([*e.references, *[None] * most][:most] for e in examples), strict=True))
    reported = float(built.scores()["ardiff/test-skip-steps4-k5", "chrf"])
    assert reported == pytest.approx(sacrebleu.corpus_chrf(lines, references).score) and reported > 10


def test_generate_keeps_one_line_for_each_line(built):
    lines = ["Der Hund", "", "eins\u2028zwei\x85drei\rvier", "  ", "Katze " * 500, "猫"]
    done = built.run("ardiff", "generate", MODEL, input=("\ufeff" + "\r\n".join(lines)).encode())
    outputs = done.stdout.split("\n")[:-1]
    assert outputs == done.stdout.splitlines() == ardiff.load(built / MODEL, "cpu").generate(lines)
    assert outputs[1] == outputs[3] == "" and outputs[4]
    assert "1 of 6 sources were cut" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["out"], "not a model folder"),
        ([MODEL, "--k", "1000000"], "k must be from 1 to 10,000"),
        ([MODEL, "--steps", "1000000"], "steps must be from 1 to"),
        ([MODEL, "--input", "absent.txt"], "absent.txt"),
    ],
)
def test_generate_refuses_in_one_line(built, arguments, message):
    done = built.run("ardiff", "generate", *arguments, input=b"Der Hund\n", fails=True)
    assert message in done.stderr and done.stderr.count("\n") == 1 and not done.stdout


def test_compiling_without_a_compiler_falls_back_with_a_notice(built, tmp_path):
    environment = built.environment | {
        "CXX": str(tmp_path / "absent"),
        "TORCHINDUCTOR_CACHE_DIR": str(tmp_path),
    }
    done = built.run("ardiff", "generate", MODEL, "--compile", input=b"Der Hund\n", env=environment)
    assert done.stdout.splitlines() == ardiff.load(built / MODEL, "cpu").generate(["Der Hund"])
    assert done.stderr.count("goes on without it") == 1


@pytest.mark.parametrize(
    ("command", "unwanted"),
    [
        (["--help"], "torch"),
        (["init", "{new}", "--train", "data/train/pairs.jsonl", "--preset", "multi30k"], "torch"),
        (["mbr", "out/pools/ardiff/test-skip-steps4.jsonl"], "torch"),
        (["data", "show", "data/train/pairs.jsonl"], "torch"),
        (["score", "--hyp", "params.yaml", "--ref", "params.yaml"], "torch"),
        (["generate", MODEL], "mlflow"),
    ],
)
def test_commands_import_only_what_they_need(built, tmp_path, command, unwanted):
    command = [word.format(new=tmp_path / "new") for word in command]
    log = built.run(sys.executable, "-P", "-X", "importtime", "-m", "ardiff", *command).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "typer" in imported and not imported & {unwanted, "dvc", "mlflow"}


# The command with little work, since the rates are not judged here.
SMALL_BENCH = """
from functools import partial

from ardiff.__main__ import main
from ardiff.bench import machine, mbr, workload

shape = workload.IWSLT14
network = shape.network.model_copy(update={"width": 32, "encoder_layers": 1, "decoder_layers": 1})
workload.IWSLT14 = shape.model_copy(update={"network": network})
machine.Gemm = partial(machine.Gemm, size_on_cpu=64)
mbr.rows = partial(mbr.rows, pools=2, small_k=10, large_k=110)
main()
"""


@pytest.mark.slow
@pytest.mark.parametrize("part", ["decode", "train", "mbr"])
def test_bench_prints_its_rows(tmp_path, part):
    few = ["--sources", "1", "--k", "1"] if part == "decode" else []
    command = ["ardiff"] if part == "decode" else [sys.executable, "-c", SMALL_BENCH]
    first, *_ = json.loads(Folder(tmp_path).run(*command, "bench", part, "--json", *few).stdout)
    assert first["name"].startswith(part)
    assert all(first[key] > 0 for key in ("rate", "baseline_rate", "gemm_gflops", "peak_memory_mb"))
