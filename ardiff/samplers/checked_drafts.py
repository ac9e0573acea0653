"""Drafts that the model checks itself (Stern et al. 2018): its own left-to-right text, in fewer passes.

A pass reads the newest settled token and the draft after it, and keeps the draft as far as it agrees, plus
one token. It also carries a masked block after each token that it reads. So wherever the agreement ends, the
next draft is ready.
"""

from collections.abc import Iterator

import torch
from torch import Tensor

from ardiff.samplers.shared.rounds import InRounds, Writing


class CheckedDrafts(InRounds):
    label = "checked drafts"

    def write(self, writing: Writing) -> Iterator[Tensor]:
        reader, M = writing.reader, writing.block
        draft = torch.full_like(writing.last, writing.words.start)[:, None]  # led by a settled token
        while True:
            yield draft[:, 1:]
            R, C = draft.shape
            following = writing.last[:, None] + 1 + writing.places[:C]
            masks = draft.new_full((R, C, M), writing.words.mask)
            states, blocks = reader.read(draft, writing.last, masks, following)
            checked = writing.choose(reader.next_scores(states), following)
            agreed = (checked[:, :-1] == draft[:, 1:]).cumprod(1).sum(1)
            writing.settle(checked, agreed + 1)
            if writing.ended.all():
                return
            rows = torch.arange(R, device=draft.device)
            newest, block = writing.going_on(checked[rows, agreed, None], blocks[rows, agreed])
            tokens = [newest]  # the block's first position is settled already
            for place in range(1, M):
                scores = reader.draft_scores(block[:, place, None], tokens[-1])
                tokens.append(writing.choose(scores, writing.last[:, None] + place))
            draft = torch.cat(tokens, 1)
