"""Only a chosen length cuts a text."""

from pathlib import Path

import pytest

import checkpoints
from ardiff.pipeline.params import Params
from ardiff.pipeline.plan import Plan
from ardiff.tokens.tokenizer import Tokenizer

LONG = " ".join(f"w{n}" for n in range(70))
ROWS = [("ja", "er liest"), ("nein", "zwei Katzen und zwei Katzen"), (f"{LONG} {LONG}", LONG)]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data").mkdir()
    write(ROWS)


def write(rows):
    Path("data/pairs.tsv").write_text("source\ttarget\n" + "".join(f"{a}\t{b}\n" for a, b in rows))


def plan(lengths, scoring=None, **model):
    corpus = {"name": "files", **dict.fromkeys(["train", "valid", "test"], "data/pairs.tsv")}
    dataset = {"corpus": corpus, "tokenizer": {"vocab_size": 300, **lengths}, "scoring": scoring or {}}
    models = {"m": {"dataset": "d", "family": "transformer", **model}}
    given = {"preset": "p", "datasets": {"d": dataset}, "models": models}
    return Plan(Params.parse(given | {"experiments": {"main": {"models": ["m"]}}}, "params.yaml"))


def lengths(planned):
    architecture = planned.training["m"].architecture
    return architecture.source_length, architecture.target_length


def test_an_unset_length_holds_the_longest_text_and_follows_the_data():
    words = Tokenizer.train([text for row in ROWS for text in row], 300)
    S, N = (len(row) + 2 for row in words.split(ROWS[-1]))
    assert lengths(planned := plan({})) == (S, N) and S > 128 and N > 64
    assert planned.files()["tokenize/d.json"]["target_length"] == N
    assert lengths(plan({"target_length": 6})) == (S, 6)
    write(ROWS[:2])
    assert lengths(plan({})) == (128, 64)


def test_a_checkpoint_holds_whatever_the_data_sets_lengths_hold():
    from transformers import AutoTokenizer

    model = {"family": "pretrained", "checkpoint": str(checkpoints.folder())}
    theirs = AutoTokenizer.from_pretrained(checkpoints.folder())
    write([*ROWS, *ROWS[1:2] * 200])
    middling, long = (len(theirs.tokenize(target)) + 2 for _, target in ROWS[1:])
    assert lengths(plan({"target_length": 8}, **model))[1] == middling > 8
    assert lengths(plan({}, **model))[1] == long
    assert lengths(plan({}, **model, tokenizer={"target_length": 5}))[1] == 5


def test_the_order_of_the_protocols_changes_only_the_scoring():
    protocols = ["bleu", {"name": "rouge", "language": "ja"}]
    first, second = (plan({}, {"protocols": each}).files() for each in (protocols, protocols[::-1]))
    assert {name for name in first if first[name] != second[name]} == {"score.json"}
