"""A checkpoint's network, which takes and scores our token ids."""

from functools import partial
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ardiff.core.limits import PAD
from ardiff.corpus.checkpoint_tokenizer import SHIFT
from ardiff.models.architecture import Vocabulary
from ardiff.models.pretrained_checkpoint import PretrainedCheckpoint
from ardiff.nn.dropout import Dropout

_CROSS_ATTENTIONS = {"t5": "EncDecAttention", "bart": "encoder_attn"}  # of the kinds that can share a source


class Source(NamedTuple):
    ids: Tensor  # [B, S], as the checkpoint numbers them, with its prompt and its special tokens
    mask: Tensor  # [B, S], false on padding
    states: Tensor  # [B, S, D]

    def rows(self, indices: Tensor) -> "Source":
        return Source(*(each[indices] for each in self))


def _as_one_sequence(attention: nn.Module, hidden_states: Tensor, **others: Any) -> tuple[Any, ...]:
    """A source's rows query it together, so its keys are neither computed nor kept once for each."""
    queries = hidden_states.reshape(len(others["key_value_states"]), -1, hidden_states.shape[-1])
    mixed, *rest = type(attention).forward(attention, queries, **others)
    return mixed.reshape(hidden_states.shape), *rest


class CheckpointNetwork(nn.Module):
    their_ids: Tensor  # for each of ours
    before: Tensor  # a source's first ids
    after: Tensor  # and its last
    opening: Tensor  # what the decoder reads in place of our start token

    def __init__(self, checkpoint: PretrainedCheckpoint, words: Vocabulary, dropout: float | None) -> None:
        super().__init__()
        self.words = words
        self.theirs: Any = checkpoint.network(dropout)
        self.shares_sources = checkpoint.config.model_type in _CROSS_ATTENTIONS
        for module in list(self.theirs.modules()):
            for name, child in module.named_children():
                if type(child) is nn.Dropout:
                    setattr(module, name, Dropout(child.p))
                if name == _CROSS_ATTENTIONS.get(checkpoint.config.model_type):
                    child.forward = partial(_as_one_sequence, child)
        tokenizer, special = checkpoint.tokenizer, checkpoint.generation
        (before, after), (lead, _) = tokenizer.frame(), tokenizer.for_targets().frame()
        prompt = [token - SHIFT for token in tokenizer.split([checkpoint.settings.prompt])[0]]
        forced = [] if special.forced_bos_token_id is None else [special.forced_bos_token_id]
        start, ends = special.decoder_start_token_id, special.eos_token_id
        self.end, self.pad = ends[0] if isinstance(ends, list) else ends, special.pad_token_id or 0
        tables = {
            "their_ids": [self.pad, self.pad, self.end, self.pad, *range(words.size - SHIFT)],
            "before": before + prompt,
            "after": after,
            "opening": [special.bos_token_id if start is None else start, *(lead or forced)],
        }
        for name, ids in tables.items():
            self.register_buffer(name, torch.tensor(ids, dtype=torch.long), persistent=False)

    @property
    def width(self) -> int:
        return self.theirs.get_output_embeddings().in_features

    def encode(self, source: Tensor) -> Source:
        text, extra = source[:, 1:-1], len(self.after)
        lengths = (source != PAD).sum(1, keepdim=True) - 2
        n = torch.arange(text.shape[1] + extra, device=source.device)
        ids = F.pad(self.their_ids[text], (0, extra), value=self.pad)
        ids = ids.scatter(1, lengths + n[:extra], self.after.expand(len(ids), -1))
        ids = torch.cat([self.before.expand(len(ids), -1), ids], 1)
        mask = F.pad(n < lengths + extra, (len(self.before), 0), value=True)
        return Source(ids, mask, self.theirs.get_encoder()(input_ids=ids, attention_mask=mask)[0])

    def _decoder_ids(self, tokens: Tensor, opens: bool) -> Tensor:
        ids = self.their_ids[tokens]
        return torch.cat([self.opening.expand(len(ids), -1), ids[:, 1:]], 1) if opens else ids

    def read(self, source: Source, tokens: Tensor, cache: Any = None, **options: bool) -> Any:
        """The library's output. Without a cache, `tokens` [R, C] begin with the start token.

        The last C positions of its logits and states are those of the tokens. There are as many sources as
        rows, unless the network `shares_sources`.
        """
        shared = len(source.mask) < len(tokens)  # the library would make a mask for each row
        return self.theirs(
            encoder_outputs=(source.states,),
            attention_mask=source.mask[:, None, None] if shared else source.mask,
            decoder_input_ids=self._decoder_ids(tokens, cache is None),
            cache=cache,
            **options,
        )

    def states(self, source: Source, tokens: Tensor) -> Tensor:
        """[R, N, D] for whole texts, without the cost of their logits."""
        return self.theirs.get_decoder()(
            input_ids=self._decoder_ids(tokens, True),
            encoder_hidden_states=source.states,
            encoder_attention_mask=source.mask,
            use_cache=False,
        )[0][:, -tokens.shape[1] :]

    def mean_log_probabilities(self, source: Source, texts: Tensor) -> Tensor:
        following = texts[:, 1:]
        logits = self.read(source, texts[:, :-1], use_cache=False).logits[:, -following.shape[1] :]
        losses = F.cross_entropy(logits.flatten(0, 1), self.their_ids[following].flatten(), reduction="none")
        return -losses.view(following.shape).where(following != PAD, 0).sum(1) / (following != PAD).sum(1)

    def renumbered(self, scores: Tensor) -> Tensor:
        """From scores of the checkpoint's tokens to scores of ours."""
        ours = F.pad(scores, (SHIFT, self.words.size - SHIFT - scores.shape[-1]), value=-torch.inf)
        ours[..., self.words.end] = scores[..., self.end]
        ours[..., self.end + SHIFT : self.end + SHIFT + 1] = -torch.inf
        return ours
