"""A checkpoint's network, which takes and scores our token ids."""

from functools import partial
from typing import Any, NamedTuple, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ardiff.core.limits import PAD
from ardiff.families.shared.checkpoint_tables import add_rows, tables_of
from ardiff.models.architecture import Vocabulary
from ardiff.models.pretrained_checkpoint import PretrainedCheckpoint
from ardiff.nn.dropout import Dropout
from ardiff.tokens.checkpoint_tokenizer import SHIFT, CheckpointTokenizer

_CROSS_ATTENTIONS = {"t5": "EncDecAttention", "bart": "encoder_attn"}  # of the kinds that can share a source
_ids = partial(torch.tensor, dtype=torch.long)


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


def _banned_phrases(checkpoint: PretrainedCheckpoint, words: Vocabulary) -> list[list[int]]:
    """In our ids. The last token of each may not follow its others."""
    rules, ends = checkpoint.generation, checkpoint.ends

    def ours(phrase: list[int]) -> list[int]:
        return [words.end if token in ends else token + SHIFT for token in phrase]

    phrases = [phrase for phrase in map(ours, rules.bad_words_ids or ()) if phrase != [words.end]]
    phrases += [ours([token]) for token in rules.suppress_tokens or ()]
    phrases += [[words.start, *ours([token])] for token in rules.begin_suppress_tokens or ()]
    return [phrase for phrase in phrases if max(phrase) < checkpoint.tokenizer.first_character]


class CheckpointNetwork(nn.Module):
    their_ids: Tensor  # for each of ours
    before: Tensor  # these three are the checkpoint's `Frame`
    after: Tensor
    opening: Tensor
    barred: Tensor  # for each of our ids, whether it is never written
    contexts: Tensor  # [n, L], our ids after which a token is banned; -1 stands for any
    banned: Tensor  # [n], those tokens

    def __init__(self, checkpoint: PretrainedCheckpoint, words: Vocabulary, dropout: float | None) -> None:
        super().__init__()
        self.theirs: Any = checkpoint.network(dropout)
        self.shares_sources = checkpoint.config.model_type in _CROSS_ATTENTIONS
        for module in list(self.theirs.modules()):
            for name, child in module.named_children():
                if type(child) is nn.Dropout:
                    setattr(module, name, Dropout(child.p))
                if name == _CROSS_ATTENTIONS.get(checkpoint.config.model_type):
                    child.forward = partial(_as_one_sequence, child)
        self.ends, self.pad = checkpoint.ends, checkpoint.generation.pad_token_id or 0
        self._rows, self._characters = max(map(len, tables_of(self.theirs))), 0
        self._writable = len(cast(Any, self.theirs).get_output_embeddings().weight)
        phrases = _banned_phrases(checkpoint, words)
        self._suppressed = [phrase[0] for phrase in phrases if len(phrase) == 1]
        size = max([2, *map(len, phrases)])
        longer = _ids([[-1] * (size - len(each)) + each for each in phrases if len(each) > 1]).view(-1, size)
        before, after, opening = map(_ids, checkpoint.frame())
        self._keep(before=before, after=after, opening=opening, contexts=longer[:, :-1], banned=longer[:, -1])
        self.adopt(checkpoint.tokenizer, words)

    def _keep(self, **buffers: Tensor) -> None:
        for name, buffer in buffers.items():
            self.register_buffer(name, buffer, persistent=False)

    def adopt(self, tokenizer: CheckpointTokenizer, words: Vocabulary) -> None:
        """Take and score this tokenizer's ids. Its characters have rows after all of the checkpoint's."""
        had, count, own = self._characters, len(tokenizer.characters), tokenizer.first_character - SHIFT
        if count > had:
            add_rows(self.theirs, self._rows + had, tokenizer.characters[had:], tokenizer.stand_ins()[had:])
        self.words, self._characters = words, count
        ids = [self.pad, self.pad, self.ends[0], self.pad]
        ids += [token if token < self._rows else self.pad for token in range(own)]
        ids += range(self._rows, self._rows + count)
        barred = torch.zeros(len(ids), dtype=torch.bool)
        barred[[PAD, words.start, words.mask, *(end + SHIFT for end in self.ends), *self._suppressed]] = True
        barred[SHIFT + self._writable : SHIFT + own] = True
        if count and tokenizer.unknown >= 0:  # pretraining taught it in place of those very characters
            barred[tokenizer.unknown] = True
        self._keep(their_ids=_ids(ids[: words.size]), barred=barred[: words.size])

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

    def renumbered(self, scores: Tensor, recent: Tensor) -> Tensor:
        """From scores of the checkpoint's tokens to scores of ours, without those that it bans.

        `recent` [..., L] are the tokens before each place, as many as `contexts` has.
        """
        ours = scores.index_select(-1, self.their_ids.clamp(max=scores.shape[-1] - 1))
        ours[..., self.words.end] = scores[..., self.ends].amax(-1)
        if len(self.banned):
            follows = ((recent[..., None, :] == self.contexts) | (self.contexts < 0)).all(-1)
            ours.index_add_(-1, self.banned, torch.where(follows, -torch.inf, 0.0).to(ours))
        return ours.masked_fill_(self.barred, -torch.inf)
