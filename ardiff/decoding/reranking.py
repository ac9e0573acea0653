"""Choosing among candidates by how likely another model finds them."""

from collections.abc import Sequence

import torch

from ardiff.core.errors import UserError
from ardiff.core.limits import PAD
from ardiff.models.interfaces import TextScorer
from ardiff.models.model import Batch, Model
from ardiff.nn.devices import send
from ardiff.tokens.tokenizer import Tokenizer

_LOGITS_AT_ONCE = 2**24


class Reranker:
    """It reads candidates as text, so they may come from a model with any tokenizer."""

    def __init__(self, model: Model, tokenizer: Tokenizer) -> None:
        if not isinstance(model, TextScorer):
            family = model.architecture.family.name
            raise UserError(f"the {family} family cannot rerank. Name a transformer as the reranker.")
        self.model, self.tokenizer, self._score = model, tokenizer, model.mean_log_probabilities

    @torch.inference_mode()
    def scores(self, source: str, candidates: Sequence[str]) -> list[float]:
        """Each candidate's mean log-probability per token, with its end token."""
        architecture, device = self.model.architecture, self.model.device
        sources, _ = architecture.encode(self.tokenizer, [source])
        tokens = send(torch.tensor(sources), device)
        encoded, distinct = self.model.encode(Batch(tokens, tokens[:, :0])), list(dict.fromkeys(candidates))
        texts = [text.lower() if architecture.lowercase else text for text in distinct]
        rows, _ = self.tokenizer.for_targets().encode(texts, architecture.target_length)
        width = max(map(len, rows))
        padded = send(torch.tensor([row + [PAD] * (width - len(row)) for row in rows]), device)
        size = max(1, _LOGITS_AT_ONCE // (width * self.model.vocabulary.size))
        scores = torch.cat([self._score(encoded, part) for part in padded.split(size)])
        by_text = dict(zip(distinct, scores.tolist(), strict=True))
        return [by_text[text] for text in candidates]

    def winners(self, source: str, candidates: Sequence[str], ks: Sequence[int]) -> list[str]:
        """For each k, the best of the first k. The earlier one wins a tie."""
        scores = self.scores(source, candidates[: max(ks)])
        return [candidates[max(range(k), key=scores.__getitem__)] for k in ks]
