"""What params.yaml may say about checkpoints, starts, further test sets and outside systems."""

from pathlib import Path

import pytest

import tiny
from ardiff.core.errors import UserError
from ardiff.corpus.prepare import prepare
from ardiff.corpus.settings import CorpusSettings
from ardiff.corpus.sources import open_corpus
from ardiff.models.storage import save_model
from ardiff.pipeline.baselines import outside_outputs
from ardiff.pipeline.params import Params
from ardiff.pipeline.plan import Plan
from ardiff.pipeline.scoring_jobs import Outside
from ardiff.reading.examples import Example, read_split
from ardiff.reading.lines import read_lines

PARAMS = """
preset: mine
datasets:
  toy:
    corpus: {name: grammar, tests: {news: data/news.tsv}}
    tokenizer: {source_length: 128, target_length: 64}
    outside: {theirs: data/theirs.txt}
models:
  big:
    {dataset: toy, family: pretrained, checkpoint: some/name,
     tokenizer: {source_length: 128, target_length: 90}}
  longer: {dataset: toy, start: data/earlier, network: {dropout: 0.3}}
students:
  drafts: {dataset: toy, family: block-diffusion, teacher: big}
  plus: {dataset: toy, family: ardiff-plus, teacher: big}
experiments:
  main: {models: [big]}
  more: {models: [longer], split: news}
"""


@pytest.fixture
def plan(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_model(Path("data/earlier"), *tiny.with_tokenizer("lstm"))
    Path("data/news.tsv").write_text("source\ttarget\nEin Hund\tA dog\n")
    Path("data/theirs.txt").write_text("A dog\n")

    def make(old="", new=""):
        assert old in PARAMS
        Path("params.yaml").write_text(PARAMS.replace(old, new, 1))
        return Plan(Params.read(Path("params.yaml")))

    return make


def test_a_student_takes_the_checkpoint_only_if_its_family_can(plan):
    jobs = plan().training
    drafts, plus = jobs["drafts"], jobs["plus"]
    assert (drafts.architecture.checkpoint.name, drafts.architecture.target_length) == ("some/name", 90)
    assert (plus.architecture.checkpoint, plus.architecture.target_length, plus.start) == (None, 64, None)
    assert drafts.distillation.weights and not plus.distillation.weights


def test_a_start_brings_its_family_and_size_and_a_changed_one_trains_again(plan):
    job = plan().training["longer"]
    network = job.architecture.network
    assert (job.architecture.family.name, network.width, network.dropout) == ("lstm", 32, 0.3)
    save_model(Path("data/earlier"), tiny.model("lstm", tiny.tokenizer().vocab_size), tiny.tokenizer())
    assert plan().training["longer"] != job


def test_a_main_experiment_takes_every_test_set_unless_it_names_one(plan):
    splits = {model: [pool.split for pool in pools.values()] for model, pools in plan().pools.items()}
    assert (splits["big"], splits["longer"]) == (["test", "test-news"], ["test-news"])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            ", checkpoint: some/name,\n     tokenizer: {source_length: 128, target_length: 90}",
            "",
            "big.checkpoint: .* needs one",
        ),
        ("family: pretrained", "family: cmlm", "big.checkpoint: the cmlm family cannot start from one"),
        (
            "plus, teacher: big",
            "plus, teacher: big, distillation: {weights: true}",
            "plus.distillation.weights",
        ),
        ("plus, teacher: big", "plus, teacher: big, training: {steps: 0}", "plus.training.steps"),
        ("plus, teacher: big", "plus, teacher: big, tokenizer: {target_length: 9}", "plus.tokenizer: only"),
        ("{dropout: 0.3}", "{width: 64}", "longer.network.width: the start fixes"),
        ("network: {dropout: 0.3}", "family: cmlm", "'family' cannot stand beside 'start'"),
        ("data/earlier", "data", "data is not a model folder"),
        ("split: news", "split: new", "more.split: .* Did you mean 'news'"),
        ("{news:", "{../news:", "cannot name a test set"),
        ("data/theirs.txt", "data/absent.txt", "outside.theirs: data/absent.txt does not exist"),
        ("data/theirs.txt", "{valid: data/theirs.txt}", "no experiment scores a model on valid"),
        ("{theirs:", "{big:", "a model has this name too"),
    ],
)
def test_a_mistake_is_refused_by_its_key(plan, old, new, message):
    with pytest.raises(UserError, match=message):
        plan(old, new)


def outside(path, examples, corpus="files"):
    return outside_outputs(
        Outside(name="it", dataset="toy", split="test", file=str(path), digest=""), examples, corpus
    )


def test_outside_outputs_keep_their_blank_lines_and_must_match_the_sources_in_number(tmp_path):
    (file := tmp_path / "out.txt").write_bytes("one\r\n\r\nthree\r\n\r\n".encode("utf-8-sig"))
    examples = [Example(source, ["a", "b"]) for source in "xyz"]
    assert outside(file, examples) == ["one", "", "three"]
    for wrong in (examples[:2], examples * 2):
        with pytest.raises(UserError, match=f"has 4 outputs, but .* has {len(wrong)} sources"):
            outside(file, wrong)


def test_commongens_file_with_a_line_for_each_reference_gives_one_output_for_each_set(data_dir, tmp_path):
    prepare(CorpusSettings(name="commongen"), tmp_path)
    examples, folder = list(read_split(tmp_path, "test")), data_dir / "commongen"
    (file,) = folder.glob("bart.dev.out*")
    outputs = outside(file, examples, "commongen")
    lines = read_lines(file)
    assert len(outputs) == 993 and outputs[:2] == [
        lines[0].strip(),
        lines[len(examples[0].references)].strip(),
    ]


@pytest.mark.parametrize(("name", "size"), [("cnndm", 1_000), ("iwslt14-de-en", 6_750)])
def test_a_local_part_is_taken_only_if_it_is_asked_for_and_is_called_a_part(data_dir, name, size):
    corpus = open_corpus(CorpusSettings(name=name, part=True))
    assert "local part" in corpus.title and sum(1 for _ in corpus.splits["test"]()) == size
    with pytest.raises(UserError, match="is not the whole data set"):
        open_corpus(CorpusSettings(name=name))
