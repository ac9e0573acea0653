import os
import signal

import pytest
import torch

import tiny
from ardiff.core.errors import Paused, UserError
from ardiff.reading.examples import Example
from ardiff.training import checkpoints
from ardiff.training.loop import TrainingLoop
from ardiff.training.pausing import Pause
from ardiff.training.settings import TrainingSettings, ValidationSettings
from ardiff.training.trainer import Trainer
from ardiff.training.validation import Validator

TOKENIZER = tiny.tokenizer()


def loop(folder, validate=None, **changes):
    given = {"steps": 8, "batch_size": 8, "optimizer": "muon", "ema_decay": 0.9, **changes}
    settings = TrainingSettings(**given, validation=ValidationSettings(every=2))
    trainer = Trainer(tiny.model(tokens=TOKENIZER.vocab_size, dropout=0.1), tiny.copying_pairs(), settings, 0)
    validator = Validator([Example(text, [text]) for text in tiny.SENTENCES], TOKENIZER, 2)
    return TrainingLoop(trainer, validate or validator, folder, checkpoint_seconds=0)


def interrupt_at_6(folder):
    def report(history):
        if history.step == 6:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        loop(folder).run(report)
    return max(folder.glob("step-*"))


@pytest.mark.parametrize(
    ("damage", "step"),
    [(bytes, 6), (lambda b: b[: len(b) // 2], 4), (lambda b: b"", 4), (lambda b: b[:-50] + b"\1" * 50, 4)],
)
def test_resuming_from_the_newest_whole_checkpoint_ends_as_an_unbroken_run(tmp_path, capsys, damage, step):
    newest = interrupt_at_6(tmp_path)
    newest.write_bytes(damage(newest.read_bytes()))
    resumed, unbroken = loop(tmp_path), loop(tmp_path / "unbroken")
    assert resumed.run(id).points == unbroken.run(id).points
    assert f"resuming from step {step}" in capsys.readouterr().out
    torch.testing.assert_close(resumed.trainer.state(), unbroken.trainer.state(), atol=0, rtol=0)


@pytest.mark.parametrize("why", ["time is up", "SIGTERM", "SIGINT"])
def test_a_run_that_pauses_after_each_step_ends_as_an_unbroken_run(tmp_path, why):
    for step in range(1, 8):
        paused = loop(tmp_path)
        if why != "time is up":
            paused.trainer.model.after_step = lambda *_: signal.raise_signal(signal.Signals[why])
        with pytest.raises(Paused, match=f"step {step} of 8.*{why}"):
            paused.run(id, pause=Pause(deadline=0 if why == "time is up" else None))
    resumed, unbroken = loop(tmp_path), loop(tmp_path / "unbroken")
    assert resumed.run(id, pause=Pause(deadline=0)).points == unbroken.run(id).points
    torch.testing.assert_close(resumed.trainer.state(), unbroken.trainer.state(), atol=0, rtol=0)
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


def stored_bytes(folder):
    return [path.stat().st_size for path in checkpoints.newest_first(folder)]


def test_a_checkpoint_holds_nothing_twice_and_nothing_frozen(tmp_path):
    how = {"optimizer": "adamw", "ema_decay": 0.0, "freeze_encoder": True}

    def validate(model):
        return {"valid_bleu": 1.0, "valid_chrf": 0.0, "valid_empty_rate": 0.0}, [{"output": ""}]

    def report(history):
        if history.step == 6:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        loop(tmp_path, validate, **how).run(report)
    resumed, unbroken = loop(tmp_path, validate, **how), loop(tmp_path / "unbroken", validate, **how)
    start = {name: t.clone() for name, t in resumed.trainer.model.state_dict().items()}
    learned = sum(t.nbytes for name, t in start.items() if not name.startswith("encoder."))
    assert 3 * learned < stored_bytes(tmp_path)[0] < 3.2 * learned  # the weights, and AdamW's two moments
    assert resumed.run(id).points == unbroken.run(id).points
    end = resumed.trainer.model.state_dict()
    torch.testing.assert_close(end, unbroken.trainer.model.state_dict(), atol=0, rtol=0)
    assert all(torch.equal(start[name], end[name]) == name.startswith("encoder.") for name in start)


def test_large_checkpoints_are_never_three_and_a_finished_run_keeps_only_its_best_weights(
    tmp_path, monkeypatch
):
    monkeypatch.setattr("ardiff.training.checkpoint_files._LARGE", 1000)
    counts, fsync = [], os.fsync
    monkeypatch.setattr(os, "fsync", lambda file: counts.append(len(list(tmp_path.iterdir()))) or fsync(file))
    first, again = loop(tmp_path), loop(tmp_path)
    history, weights = first.run(id), first.trainer.model.state_dict()
    (size,) = stored_bytes(tmp_path)
    assert max(counts) == 2 and size < 1.1 * sum(t.nbytes for t in weights.values())
    assert again.run(id) == history
    torch.testing.assert_close(again.trainer.model.state_dict(), weights, atol=0, rtol=0)


def test_a_newer_checkpoint_is_refused_and_kept(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "FORMAT", checkpoints.FORMAT + 1)
        newest = interrupt_at_6(tmp_path)
    with pytest.raises(UserError, match="Upgrade"):
        loop(tmp_path).run(id)
    assert newest.exists()


def test_a_non_finite_loss_stops_before_it_is_saved(tmp_path):
    diverging = loop(tmp_path)

    def spoil(history):
        if history.step == 4:
            diverging.trainer.model.output_bias.data[5] = torch.nan

    with pytest.raises(UserError, match="no longer finite at step 6"):
        diverging.run(spoil)
    kept = checkpoints.load_checkpoint(tmp_path)
    assert kept.history.step == 4 and all(tensor.isfinite().all() for tensor in kept.tensors.values())


def test_the_weights_that_validated_best_are_kept(tmp_path):
    seen = []

    def validate(model):
        seen.append(model.embedding.weight.clone())
        scores = {
            "valid_bleu": [1.0, 9.0, 3.0, 2.0][len(seen) - 1],
            "valid_chrf": 0.0,
            "valid_empty_rate": 0.0,
        }
        return scores, [{"output": ""}]

    training = loop(tmp_path, validate)
    assert training.run(id).best_step == 4
    assert [torch.equal(training.trainer.model.embedding.weight, w) for w in seen] == [
        False,
        True,
        False,
        False,
    ]
