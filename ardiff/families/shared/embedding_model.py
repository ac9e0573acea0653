"""An optional base for continuous diffusion over small embeddings, of size d."""

from collections.abc import Mapping

from torch import Tensor, nn

from ardiff.diffusion.losses import Codes
from ardiff.families.shared.text_model import TextModel
from ardiff.models.architecture import Vocabulary
from ardiff.models.model import Blueprint, Cost
from ardiff.nn.layers import Tanh, layer_norm
from ardiff.nn.linear import Linear


def _projection(size_in: int, width: int, size_out: int) -> nn.Sequential:
    return nn.Sequential(Linear(size_in, 2 * width), Tanh(), Linear(2 * width, size_out))


class EmbeddingModel(TextModel):
    """Projections lead from `inputs` joined embeddings up to the decoder's width, and back down to one."""

    def __init__(self, blueprint: Blueprint, vocabulary: Vocabulary, inputs: int = 1) -> None:
        super().__init__(blueprint, vocabulary)
        d, D = self.architecture.network.embedding_size, self.architecture.network.width
        self.embedding = nn.Embedding(vocabulary.size, d)
        self.project_in, self.project_out = _projection(inputs * d, D, D), _projection(D, D, d)
        self.input_norm = layer_norm(D)

    @classmethod
    def cost(cls, blueprint: Blueprint, V: int, S: float, N: float) -> Cost:
        """For a canvas of N positions."""
        d, D = blueprint.architecture.network.embedding_size, blueprint.architecture.network.width
        encoder, layers, _ = super().cost(blueprint, 0, S, N)
        return Cost(encoder, layers + N * (8 * D * (D + d) + 2 * d * V))

    @property
    def read_out_table(self) -> Tensor:
        return self.embedding.weight

    @property
    def codes(self) -> Codes:
        return Codes(self.embedding, self.read_out_table, self.output_bias)

    def start_from(self, weights: Mapping[str, Tensor]) -> list[str]:
        """Only the layers: other families keep their embeddings and positions on another scale."""
        return super().start_from({n: w for n, w in weights.items() if n.startswith(("encoder.", "layers."))})
