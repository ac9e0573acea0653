"""Block diffusion with no check: a pass reveals the next token, and any later one that it is sure enough of.

The block slides to the right as its left end is revealed. A pass computes far fewer positions than one of
`checked-drafts`, but the text is no longer the model's own left-to-right text.
"""

from collections.abc import Iterator

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from ardiff.core.limits import PAD
from ardiff.samplers.shared.rounds import InRounds, Writing


class UncheckedDrafts(InRounds):
    label = "unchecked drafts"

    confidence: float = Field(default=0.4, ge=0, le=1)  # the probability that a token must exceed

    def write(self, writing: Writing) -> Iterator[Tensor]:
        reader, M, mask = writing.reader, writing.block, writing.words.mask
        first = last = writing.sent(writing.last)
        unread = torch.full_like(first, writing.words.start)[:, None]  # settled, from `first` to `last`
        block = first.new_full((len(first), M), PAD)  # padding marks what is not revealed
        while True:
            yield block
            noisy = block.masked_fill(block == PAD, mask)
            states, blocks = reader.read(unread, first, noisy[:, None], last[:, None] + 1)
            newest = states[torch.arange(len(first), device=first.device), last - first, None]
            tokens = [writing.choose(reader.next_scores(newest))]
            for place in (slice(i, i + 1) for i in range(1, M)):
                before = tokens[-1].masked_fill(tokens[-1] == PAD, mask)
                scores = reader.draft_scores(blocks[:, 0, place], before)
                guess = writing.choose(scores, place.stop)
                sure = scores.float().softmax(2).gather(2, guess[..., None])[..., 0] > self.confidence
                tokens.append(block[:, place].where(block[:, place] != PAD, guess.where(sure, PAD)))
            unread = torch.cat(tokens, 1)
            revealed = unread.cpu().numpy()
            settled = (revealed != PAD).cumprod(1).sum(1)
            writing.settle(revealed, settled)
            if writing.ended.all():
                return
            block = F.pad(unread, (0, M), value=PAD).gather(
                1, writing.sent(settled[:, None] + writing.places)
            )
            first, last = last + 1, writing.sent(writing.last)
            first = first.minimum(last)  # an ended row stays where it is
            unread, first, last, block = writing.going_on(unread, first, last, block)
