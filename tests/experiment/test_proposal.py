"""Fitting a run to the time allowed. A planted clock stands in for the machine's."""

import pytest

import checkpoints
from ardiff.core.errors import UserError
from ardiff.corpus.settings import CorpusSettings
from ardiff.corpus.survey import covering_length, survey
from ardiff.experiment import checkpoint_choice, presets, proposal
from ardiff.experiment.checkpoint_choice import choose_checkpoint
from ardiff.pipeline.params import Params

PAIR, SOURCE = (
    {"pretrained": 0.05, "transformer": 0.0016, "ardiff-plus": 0.0032},
    0.01,
)  # seconds, at width 64
VARIED = "wir sehen heute den Mann{n}"


class PlantedWatch:
    def __init__(self, blueprint, training, *_):
        family, width = blueprint.architecture.family.name, blueprint.architecture.network.width
        self.step = PAIR[family] * training.batch_size * (1 if family == "pretrained" else (width / 64) ** 2)

    def step_seconds(self, _):
        return self.step

    def source_seconds(self, steps, k):
        return SOURCE * k / 4


def surveyed(tmp_path, pairs, source="ein Hund", target="wir sehen heute den alten Mann"):
    (file := tmp_path / "a.tsv").write_text(
        "source\ttarget\n" + "".join(f"{source} {n}\t{target.format(n=n)}\n" for n in range(pairs))
    )
    return survey(CorpusSettings(name="files", train=str(file)))


@pytest.fixture
def propose(tmp_path, monkeypatch):
    monkeypatch.setattr(proposal, "Stopwatch", PlantedWatch)
    monkeypatch.setattr(proposal, "import_seconds", lambda: 1.0)

    def run(pairs, minutes, pretrained=False, **texts):
        found, params = surveyed(tmp_path, pairs, **texts), presets.read_preset("own-data")
        presets.use_own_data(params, {"name": "files", "train": "a.tsv"}, found)
        made = proposal.Proposal(params, found, minutes)
        made.fit(choose_checkpoint(found, str(checkpoints.folder()) if pretrained else "none")[0])
        return Params.parse(presets.to_plain(params), "proposal"), made

    return run


def training_seconds(params):
    """Of each model, at width 64."""
    usual = params.datasets["own"].training.model_dump()
    settings = {name: usual | entry.training for name, entry in (params.models | params.students).items()}
    return {name: each["steps"] * each["batch_size"] * PAIR[name] for name, each in settings.items()}


@pytest.mark.parametrize(
    ("minutes", "pretrained", "target", "models", "reason"),
    [
        (10, True, VARIED, ["pretrained"], "Left out transformer and ardiff-plus: 2,000 pairs"),
        (60, True, VARIED, ["pretrained"], "Left out transformer and ardiff-plus: 2,000 pairs"),
        (4, True, "wir sehen ihn", ["pretrained"], "Left out transformer and ardiff-plus: the time"),
        (7, True, "wir sehen ihn", ["pretrained", "transformer"], "Left out ardiff-plus: the time"),
        (30, True, "wir sehen ihn", ["pretrained", "transformer", "ardiff-plus"], ""),
        (2, False, VARIED, ["transformer"], "Left out ardiff-plus: 2,000 pairs"),
        (2, False, "wir sehen ihn", ["transformer"], "Left out ardiff-plus: the time"),
        (7.5, False, "wir sehen ihn", ["transformer", "ardiff-plus"], ""),
    ],
)
def test_only_models_that_can_learn_are_proposed_and_they_get_all_the_time(
    propose, minutes, pretrained, target, models, reason
):
    params, made = propose(2000, minutes, pretrained, target=target)
    seconds = training_seconds(params)
    assert list(seconds) == models and reason in " ".join(made.notes) and bool(reason) == bool(made.notes)
    assert made.seconds == pytest.approx(60 * minutes, rel=0.06)
    assert 0.85 * (60 * minutes - 80) < sum(seconds.values()) < 60 * minutes
    assert (params.datasets["own"].training.validation.metric == "chrf") or pretrained or target != VARIED
    assert models == ["pretrained"] or params.datasets["own"].training.steps >= 1000


def test_more_time_buys_a_larger_network_but_little_data_never_fills_it(propose):
    assert [propose(6000, minutes)[0].datasets["own"].network.width for minutes in (10, 60)] == [64, 128]
    params, made = propose(200, 600)
    assert params.datasets["own"].training.steps == 1000 and made.seconds < 600


def test_too_little_time_is_overrun_and_never_buys_a_handful_of_steps(propose, monkeypatch):
    monkeypatch.setitem(PAIR, "transformer", 0.1)
    params, made = propose(200, 1)
    assert params.datasets["own"].training.steps == 300 and made.seconds > 300


def test_little_time_cuts_the_sources_of_summaries_but_never_those_of_translations(propose):
    long = "wir sehen heute den alten Mann " * 40
    (short, made), (ample, _) = (
        propose(300, minutes, True, source=long, target="ja") for minutes in (1.5, 60)
    )
    assert short.models["pretrained"].tokenizer.source_length == 128 and "cuts 100%" in made.notes[0]
    assert short.models["pretrained"].training["freeze_encoder"]
    assert ample.models["pretrained"].tokenizer.source_length > 240
    assert "freeze_encoder" not in ample.models["pretrained"].training
    assert propose(300, 1, source=long, target=long)[0].datasets["own"].tokenizer.source_length > 240


def test_a_proposed_length_cuts_only_outliers():
    assert 25 <= covering_length([10] * 995 + [25] * 4 + [400]) <= 28


def test_a_checkpoint_that_was_asked_for_gets_a_warning_in_a_strange_language(tmp_path, capsys):
    found = surveyed(tmp_path, 50, target="мы видим сегодня старого человека")
    assert choose_checkpoint(found, str(checkpoints.folder()))[0]
    assert "hardly knows this language" in capsys.readouterr().err


def test_summaries_are_judged_and_validated_by_rouge(propose):
    dataset = propose(50, 10, source="wir sehen heute den alten Mann " * 9)[0].datasets["own"]
    assert (dataset.scoring.protocols[0].name, dataset.training.validation.metric) == ("rouge", "rouge")
    assert propose(50, 10)[0].datasets["own"].scoring.protocols[0].name == "bleu"


@pytest.mark.parametrize(
    ("pairs", "target", "reason"),
    [
        (50, "wir sehen heute den alten Mann", "The main model starts from"),
        (50, "мы видим сегодня старого человека", "does not know this language"),
        (20_000, "wir sehen heute den alten Mann", "start from nothing"),
    ],
)
def test_a_checkpoint_is_proposed_for_little_data_in_its_language(
    tmp_path, monkeypatch, pairs, target, reason
):
    monkeypatch.setattr(checkpoint_choice, "CHECKPOINT", str(checkpoints.folder()))
    checkpoint, said = choose_checkpoint(surveyed(tmp_path, pairs, target=target), None)
    assert reason in said and bool(checkpoint) == ("main model" in reason)


def test_a_checkpoint_out_of_reach_stops_init_only_if_it_was_asked_for(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint_choice, "CHECKPOINT", str(tmp_path))
    found = surveyed(tmp_path, 50)
    checkpoint, said = choose_checkpoint(found, None)
    assert checkpoint is None and "cannot be read" in said
    with pytest.raises(UserError, match="cannot be read"):
        choose_checkpoint(found, str(tmp_path))
