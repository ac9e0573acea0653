"""Each example of docs/extending.md runs as it stands on the page, and does what the page says."""

import importlib
import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from ruamel.yaml import YAML
from typer.testing import CliRunner

import ardiff
import guide
import tiny
from ardiff.cli.app import app
from ardiff.core import parts
from ardiff.models.architecture import Vocabulary
from ardiff.models.blueprints import build_model
from ardiff.models.model import Batch
from ardiff.models.storage import save_model
from ardiff.pipeline.params import Params
from ardiff.pipeline.plan import Plan

ROOT = Path(__file__).parents[2]
SOURCES = tiny.copying_pairs().sources
PUBLIC = re.findall(r"^\| `(ardiff\.[\w.]+)` \| (.*) \|$", guide.PAGE, re.MULTILINE)


@pytest.fixture(autouse=True)
def experiment(tmp_path, monkeypatch):
    guide.write(tmp_path / "experiment", guide.FILES)
    shutil.copytree(ROOT / "stages", tmp_path / "experiment/stages")
    monkeypatch.chdir(tmp_path / "experiment")


def plan(examples=guide.SETTINGS):
    """The demo's settings for one model, with the page's lines added."""
    params = YAML(typ="safe").load(ROOT / "params.yaml")
    params["models"] = {"ardiff": params["models"]["ardiff"]}
    params["experiments"] = {"main": {"models": ["ardiff"], "k": [1, 5]}}
    for lines in examples:
        guide.add(params, lines)
    return Plan(Params.parse(params, "params.yaml"))


def planned(name):
    return build_model(plan().blueprints[name], Vocabulary(size=30, start=1, end=2, mask=3))


def command(first_word, *more, **options):
    """Run the page's command that starts with this word."""
    (line,) = (line for line in guide.blocks("sh") if line.startswith(f"ardiff {first_word} "))
    arguments = shlex.split(line.partition(" < ")[0])[1:]
    return CliRunner().invoke(app, [*arguments, *more], catch_exceptions=False, **options).stdout


def test_the_page_has_every_kind_of_part_and_its_settings_use_every_example():
    assert {Path(name).parent.name for name in guide.FILES} == set(parts.KINDS)
    used = {name for key, code in plan().files().items() if key.startswith("code/") for name in code["files"]}
    assert {name for name in used if name.startswith("parts/")} == set(guide.FILES)


def test_the_public_names_exist_and_the_examples_import_no_others():
    listed = {(module, name) for module, names in PUBLIC for name in re.findall(r"`(\w+)`", names)}
    assert [pair for pair in listed if not hasattr(importlib.import_module(pair[0]), pair[1])] == []
    imports = re.findall(r"^from (ardiff\S*) import (.*)$", "".join(guide.FILES.values()), re.MULTILINE)
    imported = {(module, name) for module, names in imports for name in names.split(", ")}
    assert imported and imported <= listed


def test_the_schedule_reaches_the_model():
    alpha_bar = planned("cubic").alpha_bar
    assert alpha_bar[[0, 999, 1999]].tolist() == pytest.approx([1 - (t / 2001) ** 3 for t in (1, 1000, 2000)])


def test_the_timestep_function_reaches_the_model():
    f = planned("stairs").timestep_table
    assert f[500].tolist() == [0] * 6 + [100] * 6 + [300] * 6 + [500] * 6
    assert f[-1].tolist() == [1999] * 24


def test_word_dropout_masks_its_share_of_the_source_and_no_padding():
    model, batch, read = planned("dropped"), tiny.batch(64), []
    model.encoder.register_forward_pre_hook(lambda _, inputs: read.append(inputs[0]))
    assert model.loss(batch, tiny.noise(64)) > 0
    masked, padding = read[0] == 3, batch.source == 0
    assert masked[~padding].float().mean() == pytest.approx(0.2, abs=0.05)
    assert padding.any() and not masked[padding].any()
    assert (read[0] == batch.source)[~masked].all()


def test_the_sampler_is_greedy_when_cold_and_draws_from_the_model_at_temperature_one():
    model = tiny.sensitive(tiny.model("lstm", 24))
    greedy = tiny.decode(model, SOURCES, sampler="greedy")
    assert tiny.decode(model, SOURCES, sampler="tempered", temperature=0.0) == greedy
    ((_, drawn),) = tiny.maker(model, "tempered", temperature=1.0).tokens(SOURCES[:1], range(4000))
    source = torch.tensor(SOURCES[:1])
    p = model.stepper(model.encode(Batch(source, source[:, :0])), 1)(torch.tensor([1]), None).exp()
    torch.testing.assert_close(drawn[:, 0].bincount(minlength=24) / 4000, p[0], atol=0.025, rtol=0)


def test_the_family_from_scratch_learns_to_copy_and_jitter_varies_its_candidates():
    model = tiny.copier("one-pass")
    pools = tiny.decode(model, SOURCES, 2)
    assert np.mean([pool == [source[1:-1]] * 2 for pool, source in zip(pools, SOURCES, strict=True)]) > 0.9
    assert all(first != second for first, second in tiny.decode(model, SOURCES, 2, jitter=100.0))


def test_the_utility_picks_the_winner_and_takes_its_setting():
    Path("pool.jsonl").write_text(json.dumps({"candidates": ["A B", "a b", "a c", "c d"]}))
    assert command("mbr") == "a c\n"
    assert command("mbr", "--set", "lowercase=true") == "A B\n"


def test_the_protocol_sums_its_counts_before_it_divides():
    Path("out.txt").write_text("the black horse runs\nbirds\n")
    Path("ref.txt").write_text("a black horse\nmany small birds sing\n")
    # Of words with four letters or more, 3 are shared, among 4 in the outputs and 6 in the references.
    assert json.loads(command("score", "--json"))["metrics"] == {"word_f1": pytest.approx(60)}


def test_the_model_of_the_new_family_generates_with_trust():
    tokenizer = tiny.tokenizer()
    save_model(Path("out/models/dropped"), tiny.model("word-dropout", tokenizer.vocab_size), tokenizer)
    expected = ardiff.load("out/models/dropped", "cpu", trust_code=True).generate(["er liest"])
    assert command("generate", "--device", "cpu", input="er liest\n") == f"{expected[0]}\n"


@pytest.mark.parametrize(
    ("file", "jobs"),
    [
        ("schedules/power.py", {"train/cubic"}),
        ("timesteps/staircase.py", {"train/stairs"}),
        ("families/word_dropout.py", {"train/dropped", "decode/dropped"}),
        ("samplers/tempered.py", {"decode/dropped"}),
        ("utilities/word_overlap.py", {"rerank"}),
        ("protocols/word_f1.py", {"score"}),
    ],
)
def test_an_edit_changes_only_the_jobs_that_use_the_part_and_a_comment_changes_none(file, jobs):
    made, name = plan(), f"parts/{file}"
    before = made.files()

    def changed_by(line):
        Path(name).write_text(guide.FILES[name] + line)
        return {key for key, content in made.files().items() if content != before[key]}

    assert changed_by("# a thought\n") == set()
    assert changed_by("EDITED = True\n") == {f"code/{job}.json" for job in jobs}
