"""The paper's LSTM baseline: one recurrent layer on each side, joined by attention (Luong et al. 2015)."""

from torch import Tensor

from ardiff.families.shared.recurrent import RecurrentModel
from ardiff.models.model import Batch, Blueprint, Cost
from ardiff.nn.cross_entropy import weighted_nll
from ardiff.nn.randomness import RowNoise
from ardiff.nn.recurrent import Carried, Cell

_LABEL_SMOOTHING = 0.1


class Lstm(RecurrentModel):
    label = "LSTM"

    def add_encoder(self, width: int) -> None:
        self.reader = Cell(width, width, width)

    @classmethod
    def cost(cls, blueprint: Blueprint, V: int, S: float, N: float) -> Cost:
        D = blueprint.architecture.network.width
        return Cost(S * 16 * D * D, N * (30 * D * D + 4 * S * D + 2 * D * V))

    def read(self, embedded: Tensor, present: Tensor) -> tuple[Tensor, list[Carried]]:
        states, last = self.reader.read(embedded, present)
        return self.dropout(states), [last]

    def loss(self, batch: Batch, noise: RowNoise) -> Tensor:
        attended, _ = self.follow(batch.target[:, :-1], self.encode(batch))
        following = batch.target[:, 1:]
        counted = following != self.vocabulary.pad
        weights = counted / counted.sum(1, keepdim=True)
        table, bias = self.softmax_table, self.softmax_bias
        return weighted_nll(attended, table, bias, following, weights, _LABEL_SMOOTHING)
