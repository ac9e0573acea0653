"""When graphs are recorded, checked and given up. CUDA's own part is played by `Replaying`."""

import pytest
import torch
from torch.utils._pytree import tree_map_only

import tiny
from ardiff.nn.agreement import tensors_in
from ardiff.nn.graphs import Captured, captured, cuda_graphs
from ardiff.reading.examples import Example
from ardiff.training.settings import TrainingSettings
from ardiff.training.trainer import Trainer
from ardiff.training.validation import Validator


class Replaying:
    """As on a card, recording computes nothing, and each replay writes over the last one's result."""

    device, waits = tiny.CPU, False

    def __init__(self, after_replay=lambda result: None):
        self.after_replay, self.replays = after_replay, 0

    def run(self, call):
        return call()

    def watch(self, call):
        self.example = call()
        return self.example, self.waits

    def record(self, call):
        result = tree_map_only(torch.Tensor, torch.zeros_like, self.example)

        def replay():
            self.replays += 1
            torch._foreach_copy_(tensors_in(result), tensors_in(call()))
            self.after_replay(result)

        return replay, result


def trainers(recorder):
    """One with graphs and one without. They have dropout, tallies, and several passes of one shape."""
    settings, pairs = TrainingSettings(batch_size=8, micro_batch_size=2), tiny.copying_pairs(8)
    pairs.sources = pairs.targets = [[1, 4 + i, 5, 2] for i in range(8)]
    pairs.source_lengths[:] = pairs.target_lengths[:] = 4
    ours, plain = (Trainer(tiny.model("cdcd", 24, dropout=0.3), pairs, settings, 0) for _ in range(2))
    ours._pass = Captured(ours._differentiate, recorder, [*ours._gradients, *ours.model.tallies()])
    return ours, plain


def assert_same_step(ours, plain):
    assert ours.backward(0) == plain.backward(0)
    torch.testing.assert_close(tiny.sums(ours.model), tiny.sums(plain.model), atol=0, rtol=0)


def test_the_check_leaves_no_trace_in_the_dropout_the_gradients_or_the_tallies(capsys):
    ours, plain = trainers(recorder := Replaying())
    assert_same_step(ours, plain)
    assert recorder.replays == 1 + 2 and not capsys.readouterr().err


def fail(_):
    raise RuntimeError("CUDA error: operation not permitted\nand much advice")


@pytest.mark.parametrize("fault", ["recording", "replay", "result", "gradient", "tally", "nan"])
def test_a_faulty_graph_is_given_up_with_a_warning_and_does_no_harm(fault, capsys):
    ours, plain = trainers(recorder := Replaying())
    recorder.after_replay = {
        "result": lambda loss: loss.mul_(1.1),
        "gradient": lambda _: ours.model.embedding.weight.grad.mul_(1.1),
        "tally": lambda _: ours.model.tallies()[0].zero_(),
        "nan": lambda _: ours.model.output_bias.grad[3].fill_(torch.nan),
    }.get(fault, fail)
    if fault == "recording":
        recorder.record = fail
    assert_same_step(ours, plain)
    (warning,) = capsys.readouterr().err.splitlines()
    assert "cuda_graphs: false" in warning and not len(ours._pass)


def test_a_graph_that_keeps_a_value_of_its_recording_is_found_out(capsys):
    recorder = Replaying(lambda result: result.copy_(recorder.example))
    doubled = Captured(lambda x: 2 * x, recorder)
    assert [doubled(torch.tensor(float(n))).item() for n in range(1, 6)] == [2, 4, 6, 8, 10]
    assert "differed" in capsys.readouterr().err


def test_a_result_can_be_the_next_argument():
    doubled, x = Captured(lambda x: 2 * x, Replaying()), torch.ones(())
    for _ in range(6):
        x = doubled(x)
    assert x == 64 and len(doubled) == 1


def test_an_overflow_puts_the_check_off(capsys):
    total, recorder = torch.zeros(()), Replaying()
    add = Captured(lambda x: total.add_(x - x).clone(), recorder, [total])
    for value in (1.0, 2.0, torch.inf):
        add(torch.tensor(value))
    assert total.isnan() and recorder.replays == 0
    total.zero_()
    add(torch.ones(()))
    assert recorder.replays == 2 and not capsys.readouterr().err


def test_a_function_that_waits_is_not_recorded():
    ours, plain = trainers(recorder := Replaying())
    recorder.waits = True
    assert_same_step(ours, plain)
    assert not len(ours._pass)


def test_running_out_of_memory_drops_the_graphs_before_it_shrinks_a_pass(capsys):
    ours, plain = trainers(Replaying())
    ours.backward(0)
    loss = ours.model.loss

    def beside_graphs(batch, noise):
        if len(ours._pass):
            raise torch.OutOfMemoryError
        return loss(batch, noise)

    ours.model.loss = beside_graphs
    assert_same_step(ours, plain)
    assert ours.passes(0) == plain.passes(0) and "too little memory" in capsys.readouterr().err


def test_nothing_is_recorded_in_validation_or_with_the_switch_off(monkeypatch):
    monkeypatch.setattr("ardiff.nn.graphs.Recorder", lambda device: Replaying())
    card, (model, tokenizer), seen = torch.device("cuda"), tiny.with_tokenizer("ardiff"), []
    with cuda_graphs(False):
        assert captured(abs, card) is abs
    model.encoder.register_forward_hook(lambda *_: seen.append(captured(abs, card)))
    Validator([Example("ein Hund", ["a dog"])], tokenizer, 2)(model)
    assert seen == [abs] and isinstance(captured(abs, card), Captured)
