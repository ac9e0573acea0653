import re
from functools import partial
from typing import get_args

import pytest
from ruamel.yaml import YAML

from ardiff.cli.experiment import _PRESETS
from ardiff.core.commit import PACKAGE
from ardiff.experiment.presets import (
    OWN_DATA,
    cut_to_smoke,
    read_one_result,
    read_preset,
    to_plain,
    to_text,
)
from ardiff.models.architecture import Vocabulary
from ardiff.models.blueprints import build_model
from ardiff.pipeline.params import Params
from ardiff.pipeline.plan import Plan
from ardiff.reporting.analysis.paper import all_quotes
from ardiff.results.scores import Kind

PAPER = ["xsum", "cnndm", "iwslt14", "commongen"]


def plan(preset, smoke=False):
    params = read_preset(preset)
    if smoke:
        cut_to_smoke(params)
    return Plan(Params.parse(YAML(typ="safe").load(to_text(params)), preset))


@pytest.mark.parametrize(
    ("preset", "model", "rate", "schedule", "batch", "accumulation", "total_steps", "N", "shape"),
    [
        ("xsum", "ardiff", 8e-4, "cosine", 128, 3, 80_000, 50, (2048, 8, 128)),
        ("cnndm", "ardiff", 8e-4, "cosine", 80, 5, 100_000, 180, (2048, 8, 128)),
        ("iwslt14", "ardiff", 2e-3, "cosine", 192, 2, 160_000, 90, (1024, 4, 64)),
        ("iwslt14", "ardiff-en-de", 1.8e-3, "cosine", 768, 1, 60_000, 90, (1024, 4, 64)),
        ("commongen", "ardiff", 3e-4, "constant", 384, 1, 40_000, 54, (512, 8, 64)),
    ],
)
def test_table_1_and_section_4_2(preset, model, rate, schedule, batch, accumulation, total_steps, N, shape):
    job = plan(preset).training[model]
    training, network = job.training, job.architecture.network
    assert (training.learning_rate, training.schedule, job.architecture.target_length) == (rate, schedule, N)
    assert training.batch_size == batch * accumulation * 8
    assert (training.steps, training.warmup_steps) == (round(total_steps / accumulation), 4000)
    assert (training.optimizer, training.weight_decay, network.dropout) == ("adamw", 0, 0.2)
    assert (4 * network.width, network.heads, network.embedding_size) == shape
    assert (network.encoder_layers, network.decoder_layers, network.timesteps) == (6, 6, 2000)


def test_the_iwslt14_network_has_the_releases_size():
    model = build_model(plan("iwslt14").blueprints["ardiff"], Vocabulary(size=10_005, start=1, end=2, mask=3))
    # Theirs also has a pooler, two segment vectors, and as many target positions as source positions.
    unused = 256 * (257 + 2 + 256 - 90)
    assert sum(weight.numel() for weight in model.parameters()) + unused == 16_865_685


@pytest.mark.parametrize(
    ("result", "models", "kind"),
    [
        ("table-4", "ardiff genie transformer cmlm cnat seqdiffuseq", "main"),
        ("table-7", "ardiff genie", "steps"),
        ("table-8", "ardiff genie transformer bart", "diversity"),
        ("table-9", "ardiff anchor-1 anchor-3", "anchors"),
        ("figure-4", "ardiff", "candidates"),
    ],
)
def test_one_result_of_the_paper_trains_only_what_it_needs(result, models, kind):
    params = Plan(Params.parse(YAML(typ="safe").load(to_text(read_one_result(result))), result)).params
    assert list(params.models) == models.split() and len(params.datasets) == 1
    assert {entry.kind for entry in params.experiments.values()} == {kind}


@pytest.mark.parametrize("table", range(2, 7))
def test_a_tables_preset_has_every_system_of_that_table(table):
    plan = Plan(Params.parse(to_plain(read_one_result(f"table-{table}")), "params.yaml"))
    ours = {
        (
            plan.params.datasets[plan.training[model].dataset].corpus.name,
            "ConstLeven"
            if pool.request.sampler.name == "constrained"
            else plan.blueprints[model].family.label,
        )
        for model, pools in plan.pools.items()
        for pool in pools.values()
    }
    quoted = {(q.corpus, q.system.partition(" (")[0]) for q in all_quotes() if q.table == table}
    assert quoted and quoted <= ours


@pytest.mark.parametrize(
    ("params", "steps"),
    [
        (partial(read_one_result, "table-2"), {"inst": 10, "levt": 10}),
        (partial(read_one_result, "table-6"), {"levt": 16}),
        (partial(read_preset, "commongen-small"), {"levt": 16}),
    ],
)
def test_the_editors_penalty_is_chosen_on_validation_data_for_all_their_rows(params, steps):
    plan = Plan(Params.parse(to_plain(params()), "params.yaml"))
    for model, rounds in steps.items():
        points = plan.grids[model].points
        assert {(point.sampler, point.steps) for point in points} == {("edit", rounds)}
        for point, view in zip(points, plan._views(model).values(), strict=True):
            used = {pool.request.settings["empty_penalty"] for pool in view.pools[model].values()}
            assert used == {point.settings["decoding.empty_penalty"]}


def test_the_help_and_the_manual_name_every_preset():
    presets = {"demo", *(path.stem for path in PACKAGE.glob("presets/*.yaml"))} - {OWN_DATA}
    assert set(re.split(", | or ", _PRESETS)) == presets
    manual = (PACKAGE.parent / "docs/settings.md").read_text("utf-8")
    assert presets <= set(re.findall(r"^\| `([\w-]+)` \|", manual, re.MULTILINE))


def test_paper_is_the_other_four():
    whole, parts = plan("paper"), {preset: plan(preset) for preset in PAPER}
    for jobs in ("training", "pools", "trajectories"):
        expected = {
            f"{name}-{model}": job for name in PAPER for model, job in getattr(parts[name], jobs).items()
        }
        assert getattr(whole, jobs) == expected


@pytest.mark.parametrize("preset", ["demo", "paper", "multi30k"])
def test_every_experiment_is_there(preset):
    left_out = {
        "demo": {"ingredients", "timesteps", "tuning"},
        "paper": {"compare", "ingredients", "timesteps", "tuning"},
        "multi30k": {"compare"},
    }
    kinds = {entry.kind for entry in plan(preset).params.experiments.values()}
    assert kinds == set(get_args(Kind)) - left_out[preset]


@pytest.mark.parametrize("preset", ["demo", "multi30k", "multi30k-quick", "commongen-small", "paper"])
def test_a_smoke_run_keeps_the_networks(preset):
    full, smoke = plan(preset), plan(preset, smoke=True)
    for name, job in smoke.training.items():
        assert job.architecture == full.training[name].architecture
        assert job.training.steps == job.training.batch_size == 2
        assert all(pool.k <= 2 for pool in smoke.pools[name].values())


def test_a_smoke_run_tries_a_grid_of_decodings_but_not_one_that_lengthens_training():
    params = read_preset("commongen-small")
    params["models"]["transformer"]["grid"] = {"training.steps": [1000, 2000]}
    cut_to_smoke(params)
    smoke = Plan(Params.parse(to_plain(params), "params.yaml"))
    assert set(smoke.grids) == {"levt"}
    assert {job.training.steps for job in smoke.training.values()} == {2}
