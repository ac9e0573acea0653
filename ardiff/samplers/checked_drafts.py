"""Drafts that the model checks itself (Stern et al. 2018): its own left-to-right text, in fewer passes.

A pass reads the newest settled token and the draft after it, and keeps the draft as far as it agrees, plus
one token. It also carries a masked block after each token that it reads. So wherever the agreement ends, the
next draft is ready.

All but one of those blocks are wasted. Where a pass costs less than they do, a check carries none, and the
next pass reads just the newest token and its block. It settles one more token, and makes the draft.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from ardiff.samplers.shared.rounds import InRounds, Writing


class CheckedDrafts(InRounds):
    label = "checked drafts"

    def write(self, writing: Writing) -> Iterator[Tensor]:
        reader, M, sent = writing.reader, writing.block, writing.sent
        draft = sent(np.full((len(writing.rows), 1), writing.words.start))  # led by a settled token
        # A block's first token is never drafted. Without its mask, drafts are about as good.
        spared = int(reader.cheap_passes and M > 1)
        while True:
            yield draft[:, 1:]
            R, C = draft.shape
            J = 0 if reader.cheap_passes and C > 1 else C
            masks = np.full((R, J, M - spared), writing.words.mask)
            starts = writing.last[:, None] + 1 + spared + writing.places[:J]
            states, blocks = reader.read(draft, sent(writing.last), sent(masks), sent(starts))
            chosen = writing.choose(reader.next_scores(states))
            both = torch.cat([draft, chosen], 1).cpu().numpy()  # together, so that the host waits once
            checked, agreed = both[:, C:], (both[:, 1:C] == both[:, C:-1]).cumprod(1).sum(1)
            writing.settle(checked, agreed + 1)
            if writing.ended.all():
                return
            rows = np.arange(R)
            newest = sent(checked[rows, agreed, None])
            if not J:
                (draft,) = writing.going_on(newest)
                continue
            block = blocks[:, 0] if J == 1 else blocks[sent(rows), sent(agreed)]
            newest, block = writing.going_on(newest, block)
            tokens = [newest]  # the block's first position is settled already
            for place in range(1, M):
                scores = reader.rough_draft_scores(block.narrow(1, place - spared, 1), tokens[-1])
                tokens.append(writing.choose(scores, place))
            draft = torch.cat(tokens, 1)
