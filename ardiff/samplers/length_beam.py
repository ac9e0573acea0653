"""A text for each of the k likeliest lengths, ranked by its mean log-probability."""

from collections.abc import Iterator
from typing import Any

from ardiff.models.interfaces import FixedLength
from ardiff.models.request import Request
from ardiff.models.sampler import Run, Sampler, Step
from ardiff.nn.lengths import best_first, length_beam
from ardiff.nn.randomness import RowNoise


class LengthBeam(Sampler):
    needs = FixedLength
    label = "length beam"
    ranked = True

    def prepare(self, model: FixedLength, request: Request) -> Run:
        def run(encoded: Any, noise: RowNoise, k: int) -> Iterator[Step]:
            lengths = length_beam(model.likeliest_lengths(encoded), k)
            for number, draft in enumerate(model.drafts(encoded, lengths, request), 1):
                tokens, log_p, passes = draft
                yield Step(number, tokens.clone)
            order = best_first(log_p.sum(1) / lengths, k)
            yield Step(number, lambda: tokens[order], passes=passes[order], order=order)

        return run
