"""The Insertion Transformer (Stern et al. 2019): in each round, every slot takes one token or none."""

import torch
from pydantic import Field
from torch import Tensor, nn

from ardiff.core.limits import PAD
from ardiff.families.shared.slots import (
    SlotModel,
    Source,
    joined,
    randomly_missing,
    slot_of_each,
    sum_by_slot,
)
from ardiff.models.architecture import Vocabulary
from ardiff.models.model import Batch, Blueprint
from ardiff.nn.drafts import Draft
from ardiff.nn.layers import Memory
from ardiff.nn.randomness import RowNoise


def centre_weights(missing: Tensor, temperature: float) -> Tensor:
    """wᵢ ∝ exp(−|i − centre| / τ) for each missing position i. The weights of one span add up to 1."""
    slot, positions = slot_of_each(missing), torch.arange(missing.shape[1], device=missing.device)
    size = sum_by_slot(missing.long(), missing).gather(1, slot)
    centre = sum_by_slot(positions * missing, missing).gather(1, slot) / size.clamp(min=1)
    # Rounding down moves all of a span's distances alike, and keeps its largest weight at 1 for any τ.
    weights = (-(positions - centre).abs().floor() / temperature).exp() * missing
    return weights / sum_by_slot(weights, missing).gather(1, slot).clamp(min=1)


class Inst(SlotModel):
    label = "InsT"

    class Options(SlotModel.Options):
        centre_temperature: float = Field(default=1.0, gt=0)  # τ

    def __init__(self, blueprint: Blueprint, vocabulary: Vocabulary) -> None:
        super().__init__(blueprint, vocabulary)
        width = self.architecture.network.width
        self.slot = nn.Linear(2 * width, width)

    def slot_states(self, draft: Draft, memory: Memory) -> Tensor:
        return self.slot(joined(self.states(draft.tokens, memory))).float()

    def loss(self, batch: Batch, noise: RowNoise) -> Tensor:
        reference = Draft.free(batch.target)
        missing = randomly_missing(reference, noise)
        slots = self.slot_states(reference.without(missing), self.encode(batch).memory)
        # Each position gives at most one term: its own token if that is missing, or else "nothing",
        # which padding stands for, if no token is missing to its right.
        complete = reference.slots & ~missing & ~missing.roll(-1, 1)
        weights = centre_weights(missing, self.options.centre_temperature) + complete
        states = slots.gather(1, slot_of_each(missing)[..., None].expand_as(slots))
        return self.token_loss(states, batch.target.where(missing, PAD), weights)

    def edit(self, encoded: Source, rows: Tensor, draft: Draft, empty_penalty: float) -> tuple[Draft, Tensor]:
        tokens = self.likeliest(self.slot_states(draft, encoded.memory_of(rows)), draft.slots, empty_penalty)
        return draft.inserting(tokens != PAD, tokens), torch.ones_like(rows)
