"""Block diffusion on a pretrained checkpoint, which is frozen and serves as the clean copy.

A few new layers denoise the blocks. They read the checkpoint's states in place of the clean tokens, and share
its embeddings. So checked drafts give exactly the checkpoint's text, however short the training was.
"""

from collections.abc import Iterable, Mapping
from typing import Any, Self, cast

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from ardiff.core.limits import PAD
from ardiff.families.pretrained import Pretrained
from ardiff.families.shared.blocks import CachedBlocks, Noisy, after, positions_of, through_layers
from ardiff.families.shared.checkpoint_network import Source
from ardiff.models.architecture import Vocabulary
from ardiff.models.interfaces import BlockDrafter, BlockReader
from ardiff.models.model import Batch, Blueprint, Cost, Pairs
from ardiff.nn.layers import DecoderLayer, Memory, layer_norm
from ardiff.nn.randomness import RowNoise

_MOST_ROWS = 32  # the further apart a batch's rows have come, the more the checkpoint reads again
_COUNTED_PAIRS = 50_000


def _unit(x: Tensor) -> Tensor:
    return F.rms_norm(x.float(), x.shape[-1:])


class CheckpointDrafts(Pretrained, BlockDrafter):
    label = "Block diffusion"
    default_sampler = "checked-drafts"
    unused_network_keys = ("encoder_layers", "embedding_size", "timesteps")
    learns_characters = False  # the checkpoint is frozen

    class Options(Pretrained.Options):
        block: int = Field(default=4, ge=1, le=32)
        draft_vocabulary: int = Field(default=4096, ge=8)  # the commonest tokens; no others are drafted

    shortlist: Tensor

    def __init__(self, blueprint: Blueprint, vocabulary: Vocabulary) -> None:
        super().__init__(blueprint, vocabulary)
        settings, W, D = self.architecture.network, self.network.width, self.architecture.network.width
        self.network.requires_grad_(False).eval()
        self.decoding_rows = min(self.decoding_rows or 1, _MOST_ROWS)
        self.token_in, self.source_in, self.state_in, self.anchor_in = (nn.Linear(W, D) for _ in range(4))
        self.positions = nn.Embedding(self.architecture.target_length + 2 * self.options.block, D)
        nn.init.normal_(self.positions.weight, std=0.5)
        self.layers = nn.ModuleList(DecoderLayer(settings) for _ in range(settings.decoder_layers))
        self.link = nn.Sequential(nn.Linear(2 * D, 4 * D), nn.GELU(), nn.Linear(4 * D, D))
        self.final_norm, self.output_bias = layer_norm(D), nn.Parameter(torch.zeros(vocabulary.size))
        self.register_buffer("shortlist", torch.arange(min(self.options.draft_vocabulary, vocabulary.size)))

    @classmethod
    def cost(cls, blueprint: Blueprint, V: int, S: float, N: float) -> Cost:
        """The checkpoint takes no gradients, so a step costs it one pass in place of three."""
        cost = super().cost(blueprint, V, S, N)
        return cost._replace(extra_training=-1.5 * (cost.encoder + cost.decoder))

    @property
    def drafting_layers(self) -> Iterable[DecoderLayer]:
        return cast(Iterable[DecoderLayer], self.layers)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.network.eval()
        return self

    def start_from(self, weights: Mapping[str, Tensor]) -> list[str]:
        """With the checkpoint's buffers, such as BART's output bias."""
        self.load_state_dict({n: w for n, w in weights.items() if n.startswith("network.")}, strict=False)
        return super().start_from(weights)

    def prepare(self, pairs: Pairs) -> None:
        count = len(pairs.target_lengths)
        _, targets = pairs.padded(np.arange(0, count, 1 + count // _COUNTED_PAIRS))
        size = self.vocabulary.size
        counts = np.bincount(targets[:, 1:][targets[:, 1:] != PAD], minlength=size)[:size]
        self.shortlist.copy_(torch.from_numpy(np.argsort(-counts, kind="stable")[: len(self.shortlist)]))

    def _embeddings(self, ids: Tensor) -> Tensor:
        return _unit(self.network.theirs.get_output_embeddings().weight[ids])

    def embed(self, tokens: Tensor) -> Tensor:
        known = (tokens != self.vocabulary.mask)[..., None]
        return self.token_in(self._embeddings(self.network.their_ids[tokens]) * known)

    def memory(self, source: Source) -> Memory:
        states = self.source_in(_unit(source.states)) + self.token_in(self._embeddings(source.ids))
        bias = torch.where(source.mask, 0.0, -torch.inf)[:, None, None]
        return Memory(states, bias, [layer.cross_kv(states) for layer in self.drafting_layers])

    def inputs(self, clean: Tensor, states: Tensor, noisy: Tensor, anchors: Tensor, places: Tensor) -> Tensor:
        """Both copies, side by side. A noisy token's anchor indexes the state just before its block."""
        states = _unit(states)
        anchored = self.anchor_in(states).take_along_dim(anchors[..., None], 1)
        x = self.embed(torch.cat([clean, noisy], 1)) + self.positions(places)
        return x + torch.cat([self.state_in(states), anchored], 1)

    def draft_table(self) -> Tensor:
        return self._embeddings(self.network.their_ids[self.shortlist])

    def draft_logits(self, states: Tensor, before: Tensor, table: Tensor) -> Tensor:
        """Of the shortlist's tokens, for masks' states and the token before each."""
        x = self.final_norm(states + self.link(torch.cat([_unit(states), self.embed(before)], -1)))
        return F.linear(
            x @ self.token_in.weight * x.shape[-1] ** -0.5, table, self.output_bias[self.shortlist]
        )

    def loss(self, batch: Batch, noise: RowNoise) -> Tensor:
        # A teacher's pairs may have tokens for characters that the frozen checkpoint cannot learn.
        batch = Batch(*(side.where(side < self.vocabulary.size, self.vocabulary.mask) for side in batch))
        clean, source = batch.target[:, :-1], self.encode(batch)
        noisy, N = Noisy.of(batch.target, self.options.block, self.vocabulary.mask, noise), clean.shape[1]
        n = torch.arange(noisy.tokens.shape[1] + 1, device=self.device)
        anchors, places = (noisy.starts - 1).clamp(max=N - 1), torch.cat([n[:N], n[1:]])
        x = self.inputs(clean, self.network.states(source, clean), noisy.tokens, anchors, places)
        _, drafts = through_layers(self.drafting_layers, x, noisy.starts, self.memory(source))
        logits = self.draft_logits(drafts[:, :N], noisy.before, self.draft_table())
        listed, wanted = (batch.target[:, 1:, None] == self.shortlist).max(2)
        losses = F.cross_entropy(logits.flatten(0, 1), wanted.flatten(), reduction="none").view(wanted.shape)
        counted = noisy.counted & listed
        return (losses.where(counted, 0).sum(1) / counted.sum(1).clamp(min=1)).sum()

    def block_reader(self, encoded: Source, k: int) -> BlockReader:
        return _Reader(self, encoded, k)


class _Reader(CachedBlocks):
    """The library's cache has one length for all rows, so each pass starts where the slowest row stands."""

    def __init__(self, model: CheckpointDrafts, source: Source, k: int) -> None:
        N, M = model.architecture.target_length, model.options.block
        super().__init__(model.memory(source), k, N, M)
        self.model, self.table = model, model.draft_table()
        self.source = source.rows(torch.arange(len(source.ids), device=model.device).repeat_interleave(k))
        self.texts = self.source.ids.new_full((len(self.source.ids), N + M), PAD)
        self.their_cache: Any = None
        self.reach = 0

    def read(self, tokens: Tensor, first: Tensor, blocks: Tensor, starts: Tensor) -> tuple[Tensor, Tensor]:
        """The tokens' states are their logits."""
        network, (_, C), M = self.model.network, tokens.shape, blocks.shape[2]
        written, drafted = positions_of(first, C, starts, M)
        self.texts.scatter_(1, written, tokens)
        low, high = int(first.min()), int(written.max()) + 1
        if low:
            self.their_cache.crop(low - self.reach)
        cache = self.their_cache if low else None
        output = network.read(
            self.source, self.texts[:, low:high], cache, use_cache=True, output_hidden_states=True
        )
        self.their_cache, self.reach = output.cache, high
        own = torch.arange(len(tokens), device=tokens.device)[:, None], written - high  # from the end
        anchors = (starts - 1 - first[:, None]).repeat_interleave(M, 1)
        states, places = output.decoder_hidden_states[-1][own], torch.cat([written, drafted], 1)
        x = self.model.inputs(tokens, states, blocks.flatten(1), anchors, places)
        L = network.contexts.shape[1]
        recent = F.pad(self.texts, (L - 1, 0)).unfold(1, L, 1)[own[0], written]
        x, fresh = after(self.past(first), self.model.drafting_layers, x, written, starts, M)
        self.remember(fresh, written)
        return network.renumbered(output.logits[own], recent), x[:, C:].unflatten(1, (-1, M))

    def next_scores(self, states: Tensor) -> Tensor:
        return states

    def draft_scores(self, states: Tensor, before: Tensor) -> Tensor:
        listed = self.model.draft_logits(states, before, self.table)
        scores = listed.new_full((*before.shape, self.model.vocabulary.size), -torch.inf)
        return scores.index_copy_(-1, self.model.shortlist, listed)

    def keep(self, sources: Tensor) -> None:
        super().keep(sources)
        rows = (sources[:, None] * self.k + torch.arange(self.k, device=sources.device)).flatten()
        self.source, self.texts = self.source.rows(rows), self.texts[rows]
        self.their_cache.reorder_cache(rows)
