"""Fitting a run to the time allowed. A planted clock stands in for the machine's."""

from types import SimpleNamespace

import pytest

import checkpoints
from ardiff.core.errors import UserError
from ardiff.corpus.settings import CorpusSettings
from ardiff.corpus.survey import survey
from ardiff.experiment import presets, proposal
from ardiff.experiment.params import Params

STEP, SOURCE = {"pretrained": 2.0, "transformer": 0.1, "ardiff-plus": 0.2}, 0.01  # seconds, at width 64


class PlantedWatch:
    def __init__(self, blueprint, *_):
        self.family, self.scale = (
            blueprint.architecture.family.name,
            (blueprint.architecture.network.width / 64) ** 2,
        )

    def step_seconds(self, _):
        return STEP[self.family] * (1 if self.family == "pretrained" else self.scale)

    def source_seconds(self, steps, k):
        return SOURCE * k


def surveyed(tmp_path, pairs, source="ein Hund", target="wir sehen heute den alten Mann"):
    (file := tmp_path / "a.tsv").write_text(
        "source\ttarget\n" + "".join(f"{source} {n}\t{target}\n" for n in range(pairs))
    )
    return survey(CorpusSettings(name="files", train=str(file)))


@pytest.fixture
def propose(tmp_path, monkeypatch):
    monkeypatch.setattr(proposal, "Stopwatch", PlantedWatch)
    monkeypatch.setattr(proposal, "import_seconds", lambda: 2.0)

    def run(pairs, minutes, checkpoint="none", **texts):
        found, params = surveyed(tmp_path, pairs, **texts), presets.read_preset("own-data")
        presets.use_own_data(params, {"name": "files", "train": "a.tsv"}, found)
        made = proposal.Proposal(params, found, minutes)
        made.fit(proposal.choose_checkpoint(found, checkpoint)[0])
        return Params.parse(presets.to_plain(params), "proposal"), made.seconds

    return run


@pytest.mark.parametrize("minutes", [10, 30, 60])
def test_the_steps_fill_the_time_and_the_pretrained_model_gets_most_of_it(propose, minutes):
    params, seconds = propose(2000, minutes, str(checkpoints.folder()))
    pretrained = params.models["pretrained"].training["steps"] * STEP["pretrained"]
    others = params.datasets["own"].training.steps * (STEP["transformer"] + STEP["ardiff-plus"])
    assert seconds == pytest.approx(60 * minutes, rel=0.06)
    assert 0.85 * (60 * minutes - 180) < pretrained + others < 60 * minutes - 150 and pretrained > 4 * others


def test_more_time_buys_a_larger_network_but_little_data_never_fills_it(propose):
    assert [propose(6000, minutes)[0].datasets["own"].network.width for minutes in (10, 60)] == [64, 128]
    params, seconds = propose(200, 600)
    assert params.datasets["own"].training.steps == 1000 and seconds < 600


def test_time_that_the_pretrained_model_does_not_need_goes_to_the_others(propose, monkeypatch):
    monkeypatch.setitem(STEP, "pretrained", 0.2)
    params, _ = propose(200, 15, str(checkpoints.folder()))
    assert params.models["pretrained"].training["steps"] == params.datasets["own"].training.steps == 1000


def test_a_checkpoint_that_was_asked_for_gets_a_warning_in_a_strange_language(tmp_path, capsys):
    found = surveyed(tmp_path, 50, target="мы видим сегодня старого человека")
    assert proposal.choose_checkpoint(found, str(checkpoints.folder()))[0]
    assert "hardly knows this language" in capsys.readouterr().err


def test_characters_that_a_tokenizer_lacks_are_listed():
    words = {"[UNK]": 0, "a": 1, "b": 2}
    tokenizer = SimpleNamespace(unknown=0, split=lambda texts: [[words.get(c, 0)] for c in texts])
    assert proposal._unwritable(tokenizer, ["{a}"] * 2 + ["{b"] * 198 + ["~"]) == ["{"]


def test_summaries_are_judged_and_validated_by_rouge(propose):
    dataset = propose(50, 10, source="wir sehen heute den alten Mann " * 9)[0].datasets["own"]
    assert (dataset.scoring.protocols[0].name, dataset.training.validation.metric) == ("rouge", "auto")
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
    monkeypatch.setattr(proposal, "CHECKPOINT", str(checkpoints.folder()))
    checkpoint, said = proposal.choose_checkpoint(surveyed(tmp_path, pairs, target=target), None)
    assert reason in said and bool(checkpoint) == ("main model" in reason)


def test_a_checkpoint_out_of_reach_stops_init_only_if_it_was_asked_for(tmp_path, monkeypatch):
    monkeypatch.setattr(proposal, "CHECKPOINT", str(tmp_path))
    found = surveyed(tmp_path, 50)
    checkpoint, said = proposal.choose_checkpoint(found, None)
    assert checkpoint is None and "cannot be read" in said
    with pytest.raises(UserError, match="cannot be read"):
        proposal.choose_checkpoint(found, str(tmp_path))
