"""Defaults, reranking, and answering line by line."""

import json
import os
import subprocess
import sys
import threading
from itertools import pairwise

import pandas as pd
import pytest
import torch
from typer.testing import CliRunner

import ardiff
import tiny
from ardiff.cli.app import app
from ardiff.decoding.generator import Generator
from ardiff.models.model import Batch
from ardiff.models.storage import save_model
from tiny import SENTENCES

TOKENIZER = tiny.tokenizer()


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    home = tmp_path_factory.mktemp("models")
    for family in ("ardiff-plus", "cmlm", "transformer"):
        torch.manual_seed(0)
        model = tiny.model(family, TOKENIZER.vocab_size, target_length=40 if family == "transformer" else 10)
        save_model(home / family, tiny.sensitive(model), TOKENIZER)
    return home


def run(*arguments, given=()):
    done = CliRunner().invoke(
        app, list(map(str, arguments)), "".join(f"{line}\n" for line in given), None, False
    )
    return done.stdout.splitlines()


def test_a_family_takes_its_own_number_of_steps(models):
    plus = ardiff.load(models / "ardiff-plus", "cpu")
    texts = plus.generate(SENTENCES)
    assert texts == plus.generate(SENTENCES, steps=2) != plus.generate(SENTENCES, steps=20)
    assert run("generate", models / "ardiff-plus", given=SENTENCES) == texts
    assert Generator(tiny.model(), TOKENIZER).request(None, None, {}).steps == 20
    assert Generator(tiny.model("genie", timesteps=8), TOKENIZER).request(None, None, {}).steps == 7


@torch.inference_mode()
def test_a_rerankers_score_is_the_mean_of_its_stepwise_log_probabilities(models):
    reranker = ardiff.load(models / "transformer", "cpu").reranker()
    candidates, expected = ["ja", "wir sehen heute", "", "ja"], []
    source = torch.tensor(TOKENIZER.encode(["ein Hund"], 48)[0])
    for text in TOKENIZER.encode(candidates, 40)[0]:
        step = reranker.model.stepper(reranker.model.encode(Batch(source, source[:, :0])), 1)
        steps = [step(torch.tensor([last]), None)[0, token].item() for last, token in pairwise(text)]
        expected.append(sum(steps) / len(steps))
    assert reranker.scores("ein Hund", candidates) == pytest.approx(expected, abs=1e-4)
    best = [candidates[expected.index(max(expected[:k]))] for k in (1, 2, 4)]
    assert reranker.winners("ein Hund", candidates, [1, 2, 4]) == best


def test_generate_python_and_mbr_rerank_alike(models, tmp_path):
    cmlm, transformer = (ardiff.load(models / name, "cpu") for name in ("cmlm", "transformer"))
    command, judge = ("generate", models / "cmlm", "--k", 5), ("--reranker", models / "transformer")
    pools = run(*command, "--pool", given=SENTENCES)
    (tmp_path / "pools").write_text("\n".join(pools))
    (tmp_path / "sources").write_text("\n".join(SENTENCES))
    winners = cmlm.generate(SENTENCES, k=5, reranker=transformer)
    assert winners != cmlm.generate(SENTENCES, k=5)
    assert all(winner in json.loads(pool)["candidates"] for winner, pool in zip(winners, pools, strict=True))
    assert run(*command, *judge, given=SENTENCES) == winners
    assert run("mbr", tmp_path / "pools", *judge, "--source", tmp_path / "sources") == winners
    with pytest.raises(ardiff.UserError, match="cmlm family cannot rerank"):
        transformer.generate(SENTENCES, k=5, reranker=cmlm)


def test_a_file_gives_each_source_its_template(models, tmp_path):
    (tmp_path / "templates").write_text("er ___\n___ ja\n")
    command = "generate", models / "cmlm", "--templates", tmp_path / "templates"
    first, second = run(*command, given=SENTENCES[:2])
    assert first.startswith("er") and second.endswith("ja")
    with pytest.raises(ardiff.UserError, match="unequal line counts"):
        run(*command, given=SENTENCES)


def test_a_table_is_answered_row_by_row(models, tmp_path):
    letters = [f"{SENTENCES[0]}\n\n{SENTENCES[1]}", "", SENTENCES[2]]
    pd.DataFrame({"email": letters, "sender": list("abc")}).to_csv(table := tmp_path / "a.csv", index=False)
    expected = ardiff.load(models / "cmlm", "cpu").generate([" ".join(text.split()) for text in letters])
    command = "generate", models / "cmlm", "--input", table, "--source-column", "email"
    assert run(*command) == expected and run(*command, "--output", table) == []
    written = pd.read_csv(table, keep_default_na=False).to_dict("list")
    assert written == {"email": letters, "sender": list("abc"), "output": expected}


def test_a_pipe_is_answered_before_it_is_closed_and_a_later_mistake_ends_cleanly(models):
    command = [sys.executable, "-m", "ardiff", "generate", models / "transformer", "--prefix", "er"]
    expected = ardiff.load(models / "transformer", "cpu").generate(SENTENCES[:2], prefix="er")
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, **pipes, bufsize=0, env=os.environ | {"OMP_NUM_THREADS": "1"}) as process:
        patience = threading.Timer(200, process.kill)
        patience.start()
        try:
            for source, text in zip(SENTENCES, expected, strict=False):
                process.stdin.write(f"{source}\n".encode())
                assert process.stdout.readline().decode() == f"{text}\n"
            process.stdin.write(b"\xff\n")
            assert process.wait() == 1
        finally:
            patience.cancel()
            process.kill()
        assert "standard input, line 3: not UTF-8" in process.stderr.read().decode().splitlines()[-1]
