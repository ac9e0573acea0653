"""Block diffusion (Arriola et al. 2025): the left of a text is settled, and the block after it is noise.

One decoder reads two copies of the target. The clean copy is a Transformer's. The noisy copy is cut into
blocks of M partly masked tokens, each of which sees itself and the clean tokens before it.
"""

from collections.abc import Iterable
from typing import cast

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from ardiff.core.limits import PAD
from ardiff.families.shared.blocks import CachedBlocks, Noisy, positions_of, through_layers
from ardiff.families.shared.checkpoint_drafts import CheckpointDrafts
from ardiff.families.transformer import Transformer
from ardiff.models.architecture import Vocabulary
from ardiff.models.interfaces import BlockDrafter, BlockReader
from ardiff.models.model import Batch, Blueprint, Cost, Model
from ardiff.nn.layers import DecoderLayer, Memory
from ardiff.nn.randomness import RowNoise


class BlockDiffusion(Transformer, BlockDrafter):
    label = "Block diffusion"
    default_sampler = "checked-drafts"

    class Options(Transformer.Options):
        block: int = Field(default=6, ge=1, le=32)
        draft_weight: float = Field(default=0.5, gt=0, le=100)  # of the noisy copy's loss

    def __init__(self, blueprint: Blueprint, vocabulary: Vocabulary) -> None:
        super().__init__(blueprint, vocabulary)
        D = self.architecture.network.width
        self.link = nn.Sequential(nn.Linear(2 * D, 2 * D), nn.GELU(), nn.Linear(2 * D, D))

    @classmethod
    def on_checkpoint(cls) -> type[Model] | None:
        return CheckpointDrafts if cls is BlockDiffusion else None  # it would ignore a subclass's changes

    @classmethod
    def cost(cls, blueprint: Blueprint, V: int, S: float, N: float) -> Cost:
        M, cost = blueprint.options.block, super().cost(blueprint, V, S, N)
        return cost._replace(extra_training=3 * super().cost(blueprint, V, S, N + M).decoder)

    def embed_at(self, tokens: Tensor, positions: Tensor) -> Tensor:
        """A block may reach past the last position."""
        x = self.embedding(tokens) + self.positions(positions.clamp(max=len(self.positions.weight) - 1))
        return self.dropout(x * x.shape[-1] ** 0.5)

    def linked(self, states: Tensor, before: Tensor) -> Tensor:
        """Masks' states, mended for the token before each, so that a draft's tokens suit one another."""
        D = states.shape[-1]
        return states + self.link(torch.cat([F.rms_norm(states, (D,)), self.embedding(before) * D**0.5], -1))

    def both_states(self, clean: Tensor, noisy: Tensor, starts: Tensor, memory: Memory) -> list[Tensor]:
        """`noisy` [R, L] begins at position 1. `starts` [R, L] says where each one's block begins."""
        n = torch.arange(max(clean.shape[1], noisy.shape[1] + 1), device=clean.device)
        positions = torch.cat([n[: clean.shape[1]], n[1 : noisy.shape[1] + 1]])
        x = self.embed_at(torch.cat([clean, noisy], 1), positions)
        return through_layers(cast(Iterable[DecoderLayer], self.layers), x, starts, memory)

    def loss(self, batch: Batch, noise: RowNoise) -> Tensor:
        clean, following = batch.target[:, :-1], batch.target[:, 1:]
        noisy, N = Noisy.of(batch.target, self.options.block, self.vocabulary.mask, noise), clean.shape[1]
        memory = self.fold(self.encode(batch), N + noisy.tokens.shape[1])
        settled, drafts = self.both_states(clean, noisy.tokens, noisy.starts, memory)
        draft_loss = self.token_loss(self.linked(drafts[:, :N], noisy.before), following, noisy.counted)
        return self.token_loss(settled, following, following != PAD) + self.options.draft_weight * draft_loss

    def block_reader(self, encoded: Memory, k: int) -> BlockReader:
        return _Reader(self, encoded, k)


class _Reader(CachedBlocks):
    def __init__(self, model: BlockDiffusion, memory: Memory, k: int) -> None:
        layers = cast(Iterable[DecoderLayer], model.layers)
        super().__init__(layers, memory, k, model.architecture.target_length, model.options.block)
        self.model = model

    def read(self, tokens: Tensor, first: Tensor, blocks: Tensor, starts: Tensor) -> tuple[Tensor, Tensor]:
        written, drafted = positions_of(first, tokens.shape[1], starts, blocks.shape[2])
        x = self.model.embed_at(torch.cat([tokens, blocks.flatten(1)], 1), torch.cat([written, drafted], 1))
        return self.through_layers(x, written, starts)

    def next_scores(self, states: Tensor) -> Tensor:
        return self.model.logits(states)

    def draft_scores(self, states: Tensor, before: Tensor) -> Tensor:
        return self.model.logits(self.model.linked(states, before))
