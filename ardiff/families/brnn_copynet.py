"""bRNN-CopyNet (Lin et al. 2020): two bidirectional LSTM layers read, and two LSTM layers write or copy."""

from collections.abc import Iterable
from typing import cast

from torch import Tensor, nn

from ardiff.families.shared.recurrent_copynet import RecurrentCopyNet
from ardiff.models.model import Blueprint, Cost
from ardiff.nn.recurrent import Bidirectional, Carried


class BrnnCopyNet(RecurrentCopyNet):
    label = "bRNN-CopyNet"
    depth = 2

    def add_encoder(self, width: int) -> None:
        self.readers = nn.ModuleList(Bidirectional(width) for _ in range(self.depth))

    @classmethod
    def cost(cls, blueprint: Blueprint, V: int, S: float, N: float) -> Cost:
        keys, decoder, _ = super().cost(blueprint, V, S, N)
        return Cost(keys + S * cls.depth * 12 * blueprint.architecture.network.width**2, decoder)

    def read(self, embedded: Tensor, present: Tensor) -> tuple[Tensor, list[Carried]]:
        states, layers = embedded, []
        for reader in cast(Iterable[Bidirectional], self.readers):
            states, last = reader.read(states, present)
            states = self.dropout(states)
            layers.append(last)
        return states, layers
