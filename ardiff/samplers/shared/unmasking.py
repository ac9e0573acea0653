"""Writing a text of a known length from masks, which the samplers `mask-predict`, `mdlm` and `rdm` share.

The k candidates have the k likeliest lengths, and are ranked by their mean log-probability.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

from ardiff.core.limits import PAD
from ardiff.models.interfaces import MaskFiller
from ardiff.models.request import Request
from ardiff.models.sampler import Run, Sampler, Step
from ardiff.nn.lengths import best_first, length_beam
from ardiff.nn.masks import between_start_and_end
from ardiff.nn.randomness import RowNoise

# One pass. From tokens, the positions to mask and those that are wanted, all [R, N], to what `fill` gives.
Fill = Callable[[Tensor, Tensor, Tensor], tuple[Tensor, Tensor]]


class Unmasking(Sampler):
    needs = MaskFiller
    ranked = True

    @abstractmethod
    def unmask(
        self, fill: Fill, tokens: Tensor, inner: Tensor, steps: int, noise: RowNoise
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """Write the `inner` positions. Each pass yields the tokens and their log-probabilities, else 0."""

    def prepare(self, model: Any, request: Request) -> Run:
        steps, words = request.steps or 1, model.vocabulary

        def run(encoded: Any, noise: RowNoise, k: int) -> Iterator[Step]:
            def fill(tokens: Tensor, masked: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor]:
                return model.fill(encoded, tokens.masked_fill(masked, words.mask), wanted)

            lengths = length_beam(model.likeliest_lengths(encoded), k)
            inner = between_start_and_end(lengths, int(lengths.max()) + 2)
            empty = torch.full_like(inner, PAD, dtype=torch.long).scatter_(1, lengths[:, None] + 1, words.end)
            empty[:, 0] = words.start
            masks = empty.masked_fill(inner, words.mask)
            yield Step(0, masks.clone)
            for number, draft in enumerate(self.unmask(fill, masks, inner, steps, noise), 1):
                tokens, scores = draft
                yield Step(number, tokens.clone)
            order = best_first(scores.sum(1) / lengths, k)
            yield Step(number, lambda: tokens[order], order=order)

        return run
