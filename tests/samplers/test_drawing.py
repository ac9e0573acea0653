import pytest
import torch

from ardiff.samplers.shared.drawing import first_mass


@pytest.mark.parametrize("least", [-0.0, -1.0])
def test_tokens_come_in_the_order_of_a_stable_sort(least):
    order = torch.randint(40, (5, 300), generator=torch.Generator().manual_seed(0)) / 7
    order[:, 9], order[:, 200] = torch.inf, least
    tokens, _ = first_mass(torch.full((5, 300), 1 / 300), order, 0.5)
    assert torch.equal(tokens, order.argsort(dim=1, stable=True))
