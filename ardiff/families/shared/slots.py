"""What InsT and LevT share: a decoder that sees a whole draft, its slots, and the choice of tokens.

Shapes: R rows of N positions, and D is the width. Slot i is the gap to the right of token i.
"""

from typing import NamedTuple, cast

import torch
import torch.nn.functional as F
from torch import Tensor

from ardiff.core.limits import PAD
from ardiff.families.shared.text_model import TokenModel
from ardiff.models.interfaces import Editor
from ardiff.models.model import Batch, Blueprint
from ardiff.nn.drafts import Draft, shared_subsequence
from ardiff.nn.layers import Memory, padding_bias
from ardiff.nn.masks import lowest
from ardiff.nn.randomness import RowNoise
from ardiff.nn.rounding import only_where, rows_at_once


class Source(NamedTuple):
    tokens: Tensor
    memory: Memory

    def memory_of(self, rows: Tensor) -> Memory:
        states, bias, keys_values = self.memory
        if len(rows) == len(states):
            return self.memory
        return Memory(states[rows], bias[rows], [cast(Tensor, each)[rows] for each in keys_values])


def randomly_missing(reference: Draft, noise: RowNoise) -> Tensor:
    """Marks a random subset of each text. Its size is uniform, from no token to all.

    Where a token repeats, several subsets leave the same draft. The same one of them is always returned, or
    each of several slots would learn that another is likely to take the token.
    """
    inner = reference.deletable
    order = noise.uniform(inner.shape[1]).masked_fill(~inner, 2)
    draft = reference.without(lowest(order, noise.integers(inner.sum(1) + 1)))
    return inner & ~shared_subsequence(draft.tokens, reference.tokens)[1]


def slot_of_each(missing: Tensor) -> Tensor:
    """For each position of a reference, the slot that it falls in or, if its token stays, that follows it."""
    return (~missing).cumsum(1) - 1


def sum_by_slot(values: Tensor, missing: Tensor) -> Tensor:
    """For each slot, the sum of the `values` [R, N] of the positions that it lacks."""
    return torch.zeros_like(values).scatter_add_(1, slot_of_each(missing), values * missing)


def joined(states: Tensor) -> Tensor:
    """[R, N, 2D]: each slot is represented by the states of its two neighbours."""
    return torch.cat([states, states.roll(-1, 1)], 2)


class SlotModel(TokenModel, Editor):
    default_sampler = "edit"

    @classmethod
    def most_steps(cls, blueprint: Blueprint) -> int:
        return max(blueprint.architecture.target_length, 1000)

    def encode(self, batch: Batch) -> Source:  # type: ignore[override]
        return Source(batch.source, super().encode(batch))

    def source_tokens(self, encoded: Source) -> Tensor:
        return encoded.tokens

    def states(self, tokens: Tensor, memory: Memory) -> Tensor:
        """One pass of the decoder. A CPU skips the columns that hold only padding."""
        width = tokens.shape[1]
        if tokens.device.type == "cpu":
            tokens = tokens[:, : int((tokens != PAD).sum(1).max())]
        x, bias = self.embed(tokens), padding_bias(tokens)
        for layer, source_kv in self.layers_with(memory):
            x = layer(x, layer.project(x), bias, source_kv, memory.bias)
        return F.pad(x, (0, 0, 0, width - x.shape[1]))

    @torch.no_grad()
    def likeliest(self, states: Tensor, wanted: Tensor, empty_penalty: float = torch.inf) -> Tensor:
        """The likeliest token for each `wanted` state. Padding means no token, and pays the penalty."""
        words, ids = self.vocabulary, torch.arange(self.vocabulary.size, device=states.device)
        special = (ids == words.start) | (ids == words.end) | (ids == words.mask)
        penalties = torch.where(special, torch.inf, torch.where(ids == PAD, empty_penalty, 0.0))

        def best(x: Tensor) -> tuple[Tensor]:
            parts = x.split(rows_at_once(self.embedding.weight))
            return (torch.cat([(self.logits(part) - penalties).max(1).indices for part in parts]),)

        return only_where(wanted, best, states)[0]
