"""Block diffusion (Arriola et al. 2025): the left of a text is settled, and the block after it is noise.

One decoder reads two copies of the target. The clean copy is a Transformer's. The noisy copy is cut into
blocks of M partly masked tokens, each of which sees itself and the clean tokens before it.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple, cast

import torch
from pydantic import Field
from torch import Tensor, nn

from ardiff.core.limits import PAD
from ardiff.families.shared.blocks import CachedBlocks, Noisy, Past, after, positions_of, through_layers
from ardiff.families.shared.checkpoint_drafts import CheckpointDrafts
from ardiff.families.transformer import Transformer
from ardiff.models.architecture import Vocabulary
from ardiff.models.interfaces import BlockDrafter, BlockReader, Graph
from ardiff.models.model import Batch, Blueprint, Cost, Model
from ardiff.nn.layers import DecoderLayer, Memory
from ardiff.nn.randomness import RowNoise

_EPSILON = torch.finfo(torch.float32).eps


class _Pass(NamedTuple):
    states: Tensor  # [R, C, D]
    blocks: Tensor  # [R, J·M, D]
    fresh: Tensor  # the keys and values of both
    written: Tensor  # [R, C]: the tokens' positions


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
        unit = (
            states * (states.square().mean(-1, keepdim=True) + _EPSILON).rsqrt()
        )  # rms_norm does not export
        return states + self.link(
            torch.cat([unit, self.embedding(before) * self.embedding.embedding_dim**0.5], -1)
        )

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
        return (_ExportedReader if "read" in self.exported else _Reader)(self, encoded, k)

    def read(self, tokens: Tensor, first: Tensor, blocks: Tensor, starts: Tensor, past: Past) -> _Pass:
        C, M = tokens.shape[1], blocks.shape[2]
        written, drafted = positions_of(first, C, starts, M)
        x = self.embed_at(torch.cat([tokens, blocks.flatten(1)], 1), torch.cat([written, drafted], 1))
        x, fresh = after(past, cast(Iterable[DecoderLayer], self.layers), x, written, starts, M)
        return _Pass(x[:, :C], x[:, C:], fresh, written)

    def _read_and_score(self, *given: Any) -> _Pass:
        done = self.read(*given)
        return done._replace(states=self.logits(done.states))

    def draft_logits(self, states: Tensor, before: Tensor) -> Tensor:
        return self.logits(self.linked(states, before))

    def graphs(self, batch: Batch, k: int) -> dict[str, Graph]:
        graphs = super().graphs(batch, k)
        memory, tokens = graphs["encode"].function(batch), batch.source.repeat_interleave(k, 0)
        x, (R, S) = memory.states.repeat_interleave(k, 0), tokens.shape
        cache = torch.stack([x.roll(i, 2) for i in range(2 * len(self.layers))])
        first, blocks = torch.arange(R) % S, tokens[:, None].repeat(1, k, 1)
        past, starts = Past(cache, memory.keys_values, memory.bias), first[:, None] + 1 + torch.arange(k)
        return graphs | {
            "read": Graph(self._read_and_score, (tokens, first, blocks, starts, past)),
            "draft": Graph(self.draft_logits, (x, tokens), rough=True),
        }


class _Reader(CachedBlocks):
    def __init__(self, model: BlockDiffusion, memory: Memory, k: int) -> None:
        super().__init__(memory, k, model.architecture.target_length, model.options.block)
        self.model, self.one_pass = model, model.exported.get("read", model.read)

    def read(self, tokens: Tensor, first: Tensor, blocks: Tensor, starts: Tensor) -> tuple[Tensor, Tensor]:
        done = self.one_pass(tokens, first, blocks, starts, self.past(first))
        self.remember(done.fresh, done.written)
        return done.states, done.blocks.view(*blocks.shape, done.blocks.shape[2])

    def next_scores(self, states: Tensor) -> Tensor:
        return self.model.logits(states)

    def draft_scores(self, states: Tensor, before: Tensor) -> Tensor:
        return self.model.draft_logits(states, before)


class _ExportedReader(_Reader):
    """Its tokens' states are their logits."""

    cheap_passes = True

    def next_scores(self, states: Tensor) -> Tensor:
        return states

    def rough_draft_scores(self, states: Tensor, before: Tensor) -> Tensor:
        return self.model.exported.get("draft", self.model.draft_logits)(states, before)
