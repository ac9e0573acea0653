"""The network of Diffusion-LM and its successors, which adds one embedding of the time to every input.

Shapes are those of `ardiff.nn.layers`, with d for the embedding size and L for the canvas.
"""

from collections.abc import Callable
from typing import ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ardiff.core.limits import PAD
from ardiff.families.shared.embedding_model import EmbeddingModel
from ardiff.models.architecture import Vocabulary
from ardiff.models.interfaces import Guess, Guesser
from ardiff.models.model import Blueprint, Cost
from ardiff.models.request import Request
from ardiff.nn.graphs import captured
from ardiff.nn.layers import Memory
from ardiff.nn.randomness import RowNoise
from ardiff.nn.rounding import BestToken
from ardiff.nn.sinusoids import TIME_SCALE, sinusoids


class AddedTime(EmbeddingModel):
    """The canvas has all N positions, and padding is an ordinary token, which is how length is learned."""

    self_conditioned: ClassVar[bool] = True  # the network also reads a draft: its last prediction, or zeros

    def __init__(self, blueprint: Blueprint, vocabulary: Vocabulary) -> None:
        super().__init__(blueprint, vocabulary, inputs=1 + self.self_conditioned)
        d, D = self.architecture.network.embedding_size, self.architecture.network.width
        self.time_in = nn.Sequential(nn.Linear(d, 4 * d), nn.SiLU(), nn.Linear(4 * d, D))

    @classmethod
    def cost(cls, blueprint: Blueprint, V: int, S: float, N: float) -> Cost:
        cost = super().cost(blueprint, V, S, cls.canvas_length(blueprint, N))
        return cost._replace(extra_training=cls.self_conditioned * cost.decoder)

    @classmethod
    def canvas_length(cls, blueprint: Blueprint, N: float) -> float:
        return blueprint.architecture.target_length

    def training_canvas(self, target: Tensor) -> tuple[Tensor, Tensor]:
        """The tokens [R, L] to denoise, and which of those positions are inside their row's canvas."""
        tokens = F.pad(target, (0, self.architecture.target_length - target.shape[1]), value=PAD)
        return tokens, torch.ones_like(tokens, dtype=torch.bool)

    def decoding_canvas(self, memory: Memory, noise: RowNoise, request: Request) -> Tensor:
        """[R, L]: the positions inside each row's canvas."""
        return torch.ones(len(noise), self.architecture.target_length, dtype=torch.bool, device=self.device)

    def lay_out(self, inside: Tensor) -> tuple[Tensor, Tensor | None]:
        """The positions' embeddings, and the bias of self-attention."""
        return self.positions.weight, None

    def denoise(
        self, z: Tensor, time: Tensor, draft: Tensor | None, inside: Tensor, memory: Memory
    ) -> Tensor:
        """[R, L, d], for a `time` [R] or [1] from 0 to 1."""
        features = sinusoids(TIME_SCALE * time, z.shape[-1]).to(z.dtype)
        positions, bias = self.lay_out(inside)
        if self.self_conditioned:
            z = torch.cat([z, torch.zeros_like(z) if draft is None else draft], -1)
        x = self.dropout(self.input_norm(self.project_in(z) + positions + self.time_in(features)[:, None]))
        for layer, source in self.layers_with(memory):
            x = layer(x, layer.project(x), bias, source, memory.bias)
        return self.project_out(x).to(z.dtype)

    def predict(
        self, z: Tensor, t: Tensor, draft: Tensor | None, inside: Tensor, memory: Memory
    ) -> tuple[Tensor, Tensor]:
        """ẑ_0, and the vectors from which tokens are read. By default they are the same."""
        z_0 = self.denoise(z, t, draft, inside, memory)
        return z_0, z_0

    def reader(self) -> Callable[[Tensor, Tensor, Tensor], Guess]:
        """A function of ẑ_0, the vectors to read tokens from, and the canvas."""
        table, bias = self.read_out_table, self.output_bias
        best = BestToken(table, bias)
        return lambda z_0, h, inside: Guess(
            z_0, lambda: best(h).where(inside, PAD), lambda: F.linear(h, table, bias).amax(-1)
        )

    def canvas_guesser(self, request: Request) -> Callable[[Memory, Tensor], Guesser]:
        """A function of encoded sources and their rows' canvases. Each guess is the next one's draft."""
        replayed, read = captured(self.predict, self.device), self.reader()

        def begin(memory: Memory, inside: Tensor) -> Guesser:
            memory = self.fold(memory, inside.numel() // len(memory.states) * (request.steps or 1))
            draft = None

            def guess(z: Tensor, t: Tensor) -> Guess:
                nonlocal draft
                z_0, h = replayed(z, t[None], draft, inside, memory)
                draft = z_0 if self.self_conditioned else None
                return read(z_0, h, inside)

            return guess

        return begin
