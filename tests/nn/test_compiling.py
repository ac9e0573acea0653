"""Compiled code is held to the plain code, with compilers that are faulty on purpose."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from ardiff.nn import acceleration
from ardiff.nn.acceleration import compilable, compiling

pytestmark = pytest.mark.slow  # importing the compiler takes seconds


def honest(graph, _):
    return graph.forward


def failing(graph, _):
    raise RuntimeError("no kernel for this")


def crashing(graph, _):
    return lambda *inputs: failing(graph, inputs)


def wrong(graph, _):
    return lambda *inputs: [None if y is None else 1.1 * y for y in graph(*inputs)]


def wrong_for_other_sizes(graph, inputs):
    return (wrong if any(isinstance(x, torch.SymInt) for x in inputs) else honest)(graph, inputs)


def block(layer, x, rate):
    return F.dropout(layer(x), rate).tanh()


def train(function, dropout=0.0):
    """Without dropout where a compiler is given up, since its last call has drawn a mask."""
    torch.manual_seed(0)
    first, second, found = nn.Linear(4, 4), nn.Linear(4, 4), []
    for rows in (3, 3, 5, 7):
        y = function(second, first(torch.ones(rows, 4)).sin(), dropout)
        y.sum().backward()
        found.append(y.detach())
    return [*found, first.weight.grad, second.weight.grad]


@pytest.fixture
def use(monkeypatch):
    from functorch.compile import make_boxed_compiler
    from torch._dynamo.backends.common import aot_autograd

    def use(forward, backward):
        backend = aot_autograd(
            fw_compiler=make_boxed_compiler(forward), bw_compiler=make_boxed_compiler(backward)
        )
        monkeypatch.setattr(torch, "compile", lambda function, options: real(function, backend=backend))

    real = torch.compile
    monkeypatch.setattr(acceleration._Compiler, "failed", False)
    yield use
    torch.compiler.reset()


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad, torch.inference_mode])
def test_the_code_that_is_checked_is_the_code_that_runs(use, mode):
    compiled, layer = [], nn.Linear(4, 4)
    use(lambda graph, _: compiled.append(graph) or graph.forward, honest)
    shifted = compilable(lambda layer, weight, x: layer(x + weight))
    with compiling(True), mode():
        shifted(layer, nn.Parameter(torch.ones(4)), layer(torch.ones(3, 4)).chunk(3)[1])
    assert len(compiled) == 1 and not acceleration._Compiler.failed


def test_a_sound_compiler_is_kept_and_the_check_leaves_no_trace(use, capsys):
    calls = []
    use(lambda graph, _: lambda *inputs: calls.append(1) or graph(*inputs), honest)
    with compiling(True):
        torch.testing.assert_close(train(compilable(block), 0.5), train(block, 0.5))
    assert len(calls) == 4 + 2 and not capsys.readouterr().err  # for one size, and then for all


@pytest.mark.parametrize("fault", [failing, crashing, wrong, wrong_for_other_sizes])
@pytest.mark.parametrize("side", ["forward", "backward"])
def test_a_faulty_compiler_is_given_up_with_a_warning_and_does_no_harm(use, capsys, side, fault):
    use(**{"forward": honest, "backward": honest, side: fault})
    with compiling(True):
        torch.testing.assert_close(train(compilable(block)), train(block))
    assert capsys.readouterr().err.count("goes on without it") == 1
