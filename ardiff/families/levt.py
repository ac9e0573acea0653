"""The Levenshtein Transformer (Gu et al. 2019): each round deletes, inserts placeholders, and fills them.

Inserting and filling are learned on references with random tokens removed. Deleting is learned on the
model's own fillings of those drafts, so that it learns to find its own mistakes.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ardiff.families.shared.slots import SlotModel, Source, joined, randomly_missing, sum_by_slot
from ardiff.models.architecture import Vocabulary
from ardiff.models.model import Batch, Blueprint, Cost
from ardiff.nn.drafts import Draft, shared_subsequence
from ardiff.nn.layers import Memory
from ardiff.nn.randomness import RowNoise

_MOST_PLACEHOLDERS = 255  # in one slot
_COUNT_SMOOTHING = 0.01


def _mean_cross_entropy(logits: Tensor, labels: Tensor, counted: Tensor, smoothing: float = 0.0) -> Tensor:
    """The sum over the rows of each one's mean over its `counted` positions."""
    losses = F.cross_entropy(logits.mT.float(), labels, reduction="none", label_smoothing=smoothing)
    return ((losses * counted).sum(1) / counted.sum(1).clamp(min=1)).sum()


def _worth_a_pass(rows: Tensor) -> bool:
    """Whether any row is marked. Off a CPU, asking would make the host wait, so the pass is made anyway."""
    return rows.device.type != "cpu" or bool(rows.any())


class Levt(SlotModel):
    label = "LevT"

    def __init__(self, blueprint: Blueprint, vocabulary: Vocabulary) -> None:
        super().__init__(blueprint, vocabulary)
        width = self.architecture.network.width
        self.most_placeholders = min(_MOST_PLACEHOLDERS, self.architecture.target_length - 2)
        self.deletion = nn.Linear(width, 2, bias=False)
        self.insertion = nn.Linear(2 * width, self.most_placeholders + 1, bias=False)

    @classmethod
    def cost(cls, blueprint: Blueprint, V: int, S: float, N: float) -> Cost:
        """The decoder's share is that of a round: three passes, of which one chooses tokens."""
        encoder, filling, _ = super().cost(blueprint, V, S, N)
        return Cost(encoder, filling + 2 * super().cost(blueprint, 0, S, N).decoder)

    def deletion_logits(self, tokens: Tensor, memory: Memory) -> Tensor:
        """[R, N, 2]: for keeping each token, and for deleting it."""
        return self.deletion(self.final_norm(self.states(tokens, memory)))

    def insertion_logits(self, tokens: Tensor, memory: Memory) -> Tensor:
        """[R, N, counts]: for each slot's number of placeholders."""
        return self.insertion(joined(self.final_norm(self.states(tokens, memory))))

    def filled(self, tokens: Tensor, states: Tensor) -> Tensor:
        placeholders = tokens == self.vocabulary.mask
        return self.likeliest(states, placeholders).where(placeholders, tokens)

    def loss(self, batch: Batch, noise: RowNoise) -> Tensor:
        memory, target, reference = self.encode(batch).memory, batch.target, Draft.free(batch.target)
        missing = randomly_missing(reference, noise)
        draft = reference.without(missing)
        counts = sum_by_slot(missing.long(), missing).clamp(max=self.most_placeholders)
        logits = self.insertion_logits(draft.tokens, memory)
        inserting = _mean_cross_entropy(logits, counts, draft.slots, _COUNT_SMOOTHING)

        masked = target.masked_fill(missing, self.vocabulary.mask)
        states = self.states(masked, memory)
        filling = self.token_loss(states, target, missing)

        attempt = self.filled(masked, states)
        wrong = ~shared_subsequence(attempt, target)[0]
        deleting = _mean_cross_entropy(
            self.deletion_logits(attempt, memory), wrong.long(), reference.deletable
        )
        return inserting + filling + deleting

    def edit(self, encoded: Source, rows: Tensor, draft: Draft, empty_penalty: float) -> tuple[Draft, Tensor]:
        memory, mask = encoded.memory_of(rows), self.vocabulary.mask
        may_delete = draft.deletable.any(1)
        if _worth_a_pass(may_delete):
            keep, delete = self.deletion_logits(draft.tokens, memory).unbind(2)
            draft = draft.without(delete > keep)

        logits = self.insertion_logits(draft.tokens, memory).float()
        logits[..., 0] -= empty_penalty
        draft = draft.inserting(logits.argmax(2), torch.full_like(draft.tokens, mask))

        must_fill = (draft.tokens == mask).any(1)
        if _worth_a_pass(must_fill):
            draft = draft._replace(tokens=self.filled(draft.tokens, self.states(draft.tokens, memory)))
        return draft, 1 + may_delete.long() + must_fill
