"""Whatever params.yaml holds, it is either planned or refused with a message."""

import io
import random
from collections import Counter
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from ardiff.core.errors import UserError
from ardiff.core.files import json_bytes
from ardiff.pipeline.params import Params
from ardiff.pipeline.plan import Plan
from fuzzing import RUNS, damaged, mutated

PARAMS = b"""\
preset: fuzz
runtime: {device: cpu, processes: 1}
datasets:
  toy:
    corpus: {name: grammar, grammar: {train: 9}, limit: {test: 4}}
    tokenizer: {kind: bpe, source_length: 8, target_length: 6}
    network: {width: 8, heads: 2, timesteps: 50}
    training: {steps: 5, learning_rate: 0.1, validation: {every: 2, metric: auto}}
    decoding: {precision: fp32}
    mbr: {utility: bleu}
    scoring: {protocols: [bleu, {name: rouge}], language: en}
  own: {corpus: {name: files, train: [data/pairs.csv]}, tokenizer: {source_length: 9, target_length: 9}}
models:
  a: {dataset: toy, family: ardiff, anchor: 2, noise_schedule: sqrt}
  b: {dataset: toy, repeats: a, seed: 1}
  t: {dataset: toy, family: {name: transformer}, training: {steps: 3}}
students:
  s: {dataset: toy, family: ardiff-plus, teacher: t, recipe: {timesteps: uniform}, distillation: {beam: 2}}
experiments:
  main: {kind: main, models: ["*"], steps: [2, all], k: [1, 2], split: test, sources: 3}
  more: {kind: diversity, models: [t], samplers: [{name: beam}, top-k], k: [2], decoding: {top_k: [2]}}
  path: {kind: trajectory, models: [a], steps: [2]}
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data").mkdir()
    Path("data/pairs.csv").write_text("source,target\nja,yes\n")


def plan(text):
    Path("params.yaml").write_bytes(text)
    jobs = Plan(Params.read(Path("params.yaml"))).jobs()
    return [json_bytes(job.settings.model_dump()) for job in jobs.values() if job.settings]


def dumped(content):
    text = io.BytesIO()
    YAML(typ="safe").dump(content, text)
    return text.getvalue()


def test_damaged_params_give_only_messages():
    assert plan(PARAMS)
    content, outcomes = YAML(typ="safe").load(PARAMS), Counter()
    for seed in range(RUNS or 150):
        rng = random.Random(seed)
        text = damaged(PARAMS, rng) if rng.random() < 0.2 else dumped(mutated(content, rng))
        try:
            plan(text)
            outcomes["planned"] += 1
        except UserError:
            outcomes["refused"] += 1
        except Exception as error:
            error.add_note(f"seed {seed}:\n{text.decode(errors='replace')}")
            raise
    assert outcomes["refused"] > outcomes["planned"] > 0


NESTED = b"".join(b"&a%d [%s], " % (i + 1, b"*a%d, " % i * 9) for i in range(12))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b"data/pairs.csv", b"x" * 300, "datasets.own.corpus: x+ does not exist"),
        (b"preset: fuzz", b"preset: [&a0 [1], %s]" % NESTED, "more than 200,000 values"),
        (b"{precision: fp32}", b"&itself {precision: *itself}", "Check its aliases"),
        (b"target_length: 6", b"target_length: 8193", "target_length: should be less than or equal to 8192"),
    ],
    ids=["long path", "nested aliases", "alias of itself", "long target"],
)
def test_what_is_past_a_limit(old, new, message):
    with pytest.raises(UserError, match=message):
        plan(PARAMS.replace(old, new))
