"""Editing an empty text in rounds, until a round leaves it as it was. All k candidates are the same."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from pydantic import Field
from torch import Tensor

from ardiff.core.limits import PAD
from ardiff.models.interfaces import Editor
from ardiff.models.request import Request
from ardiff.models.sampler import Run, Sampler, Step
from ardiff.nn.drafts import Draft
from ardiff.nn.randomness import RowNoise


class Edit(Sampler):
    needs = Editor
    ranked = True

    empty_penalty: float = Field(default=0.0, ge=-100, le=100)

    def first_drafts(self, model: Any) -> Callable[[Tensor], Draft]:
        """A function from the sources' tokens to the drafts that editing starts from."""

        def empty(source: Tensor) -> Draft:
            tokens = source.new_full((len(source), model.architecture.target_length), PAD)
            tokens[:, 0], tokens[:, 1] = model.vocabulary.start, model.vocabulary.end
            return Draft.free(tokens)

        return empty

    def prepare(self, model: Editor, request: Request) -> Run:
        first_drafts = self.first_drafts(model)

        def run(encoded: Any, noise: RowNoise, k: int) -> Iterator[Step]:
            draft = first_drafts(model.source_tokens(encoded))
            texts, rows = draft.tokens, torch.arange(len(draft.tokens), device=draft.tokens.device)
            passes = torch.zeros_like(rows)
            yield Step(0, partial(texts.repeat_interleave, k, 0))
            for number in range(1, (request.steps or 1) + 1):
                edited, taken = model.edit(encoded, rows, draft, self.empty_penalty)
                texts, passes = texts.index_copy(0, rows, edited.tokens), passes.index_add(0, rows, taken)
                shares = (passes / k).repeat_interleave(k)  # the k candidates share one decoding
                yield Step(number, partial(texts.repeat_interleave, k, 0), passes=shares)
                changed = (edited.tokens != draft.tokens).any(1).nonzero()[:, 0]
                if not len(changed):
                    break
                rows, draft = rows[changed], Draft(*(each[changed] for each in edited))

        return run
