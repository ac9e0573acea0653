"""The decoder of the two recurrent CopyNets: additive attention (Bahdanau et al. 2015), which also copies."""

from torch import Tensor, nn

from ardiff.families.shared.recurrent import RecurrentModel, Source
from ardiff.models.architecture import Vocabulary
from ardiff.models.model import Batch, Blueprint, Cost
from ardiff.nn.copying import CopyHead, not_copyable
from ardiff.nn.randomness import RowNoise


class RecurrentCopyNet(RecurrentModel):
    def __init__(self, blueprint: Blueprint, vocabulary: Vocabulary) -> None:
        super().__init__(blueprint, vocabulary)
        width = self.architecture.network.width
        self.key, self.score = nn.Linear(width, width), nn.Linear(width, 1, bias=False)
        self.copy_head = CopyHead(width)

    @classmethod
    def cost(cls, blueprint: Blueprint, V: int, S: float, N: float) -> Cost:
        """Without an encoder's layers."""
        D = blueprint.architecture.network.width
        return Cost(S * 2 * D * D, N * ((14 + 16 * cls.depth) * D * D + 4 * S * D + 2 * D * (V + 1)))

    def encode(self, batch: Batch) -> Source:
        return super().encode(batch)._replace(ignored=not_copyable(batch.source))

    def keys(self, states: Tensor) -> Tensor:
        return self.key(states)

    def scores(self, queries: Tensor, keys: Tensor) -> Tensor:
        return self.score((queries[:, :, None] + keys[:, None]).tanh())[..., 0]

    def log_probabilities(self, attended: Tensor, attention: Tensor, source: Source) -> Tensor:
        return self.copy_head(attended, self.logits(attended), attention, source.tokens)

    def loss(self, batch: Batch, noise: RowNoise) -> Tensor:
        attended, attention = self.follow(batch.target[:, :-1], self.encode(batch))
        given = attended, self.logits(attended), attention, batch.source
        return -self.copy_head.mean_log_probabilities(*given, batch.target[:, 1:]).sum()
