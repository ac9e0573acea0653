"""Running the pretrained networks that judge texts. No other module of `metrics` imports torch."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch
import transformers
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize
from torch.nn.utils.rnn import pad_sequence

from ardiff.core.errors import UserError, warn
from ardiff.nn.devices import pick_device

_TOKENS_AT_ONCE = 1024  # also the longest window, as each token of a language model has a row of logits
_KEPT_BYTES = 2**30  # of references' embeddings


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Quietly, as the library would list each layer that is left out."""
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # the library, the Hub's client and each file format have their own
        cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        raise UserError(
            f"the model {name} cannot be read ({cause}). "
            "Check its name and the network, or name a folder that holds its files."
        ) from None
    finally:
        transformers.logging.set_verbosity(verbosity)


def _config(name: str, revision: str | None) -> Any:
    with reading(name):
        return transformers.AutoConfig.from_pretrained(name, revision=revision, trust_remote_code=False)


def _reads_both_ways(config: Any) -> bool:
    return type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING and not getattr(config, "is_decoder", 0)


def causal_config(name: str, revision: str | None) -> Any:
    """The library would run BERT as a language model too, but it would see each token that it predicts."""
    config = _config(name, revision)
    is_causal = type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING and not _reads_both_ways(config)
    if config.is_encoder_decoder or not is_causal:
        raise UserError(f"the model {name} is no causal language model. Name one such as distilgpt2.")
    return config


def encoder_config(name: str, revision: str | None, layer: int) -> Any:
    """Of the network's first `layer` layers."""
    config = _config(name, revision)
    if config.is_encoder_decoder or not _reads_both_ways(config):
        raise UserError(f"the model {name} is no encoder like BERT. Name one such as roberta-base.")
    if layer > config.num_hidden_layers:
        raise UserError(f"the model {name} has {config.num_hidden_layers} layers. Set a lower layer.")
    config.num_hidden_layers = layer
    return config


class _Network:
    def __init__(self, kind: Any, config: Any, name: str, revision: str | None, device: str) -> None:
        self.name, self.device = name, pick_device(device)
        where = {"config": config, "revision": revision, "trust_remote_code": False}
        # Attention is named, since a configuration could otherwise ask for a kernel from the Hub.
        how = {"dtype": torch.float32, "attn_implementation": "eager", "output_loading_info": True}
        with reading(name):
            self.tokenizer = transformers.AutoTokenizer.from_pretrained(name, **where)
            network, loaded = kind.from_pretrained(name, **where, **how)
        # The library makes up whatever a folder lacks.
        if lacking := [key for key in loaded["missing_keys"] if "pooler" not in key]:
            raise UserError(f"the model {name} has no weights for {min(lacking)}. Name a complete one.")
        if len(self.tokenizer) <= len(self.tokenizer.all_special_ids) + 1:
            raise UserError(f"the model {name} has no tokenizer. Save its tokenizer there too.")
        self.network = network.to(self.device).eval()

    def _outputs(self, rows: Sequence[list[int]], **options: Any) -> Iterator[tuple[int, Tensor]]:
        """Each row's place and output [tokens, size]. Rows of like length share a pass."""
        waiting = sorted(range(len(rows)), key=lambda place: -len(rows[place]))
        while waiting:
            size = max(1, _TOKENS_AT_ONCE // len(rows[waiting[0]]))
            batch, waiting = waiting[:size], waiting[size:]
            ids = [torch.tensor(rows[place]) for place in batch]
            padded = pad_sequence(ids, batch_first=True, padding_value=self.tokenizer.pad_token_id or 0)
            mask = pad_sequence([torch.ones_like(row) for row in ids], batch_first=True)
            with torch.no_grad():
                found = self.network(padded.to(self.device), attention_mask=mask.to(self.device), **options)
            yield from ((place, row[: len(rows[place])]) for place, row in zip(batch, found[0], strict=True))


class LanguageModel(_Network):
    def __init__(self, name: str, revision: str | None, device: str) -> None:
        config = causal_config(name, revision)
        super().__init__(transformers.AutoModelForCausalLM, config, name, revision, device)
        start = self.tokenizer.bos_token_id
        self._start = self.tokenizer.eos_token_id if start is None else start
        if self._start is None:
            raise UserError(f"the model {name} has no token that starts a text. Name another.")
        self._window = min(_TOKENS_AT_ONCE, getattr(config, "max_position_embeddings", _TOKENS_AT_ONCE))

    def log_likelihoods(self, texts: Sequence[str]) -> list[list[float]]:
        """For each text, the sum of its tokens' log-probabilities, and their number.

        An empty text has the log-probability of one token that is drawn at random.
        """
        plainly = {"add_special_tokens": False, "split_special_tokens": True, "verbose": False}
        encoded = self.tokenizer(list(texts), **plainly)["input_ids"]
        windows = [(row, *each) for row, ids in enumerate(encoded) for each in self._windows(ids)]
        sums = [0.0] * len(texts)
        for place, logits in self._outputs([context for _, context, _ in windows], use_cache=False):
            row, _, targets = windows[place]
            wanted = torch.tensor(targets, device=self.device)
            sums[row] -= cross_entropy(logits[-len(targets) :], wanted, reduction="sum").item()
        chance = [-math.log(len(self.tokenizer)), 1]
        return [[total, len(ids)] if ids else chance for total, ids in zip(sums, encoded, strict=True)]

    def _windows(self, ids: list[int]) -> Iterator[tuple[list[int], list[int]]]:
        """What is read, and the tokens that its last positions predict. It moves on by half a window."""
        read, done = [self._start, *ids], 0
        while done < len(ids):
            end = min(len(ids), max(self._window, done + self._window // 2))
            yield read[max(0, end - self._window) : end], ids[done:end]
            done = end


class Encoder(_Network):
    def __init__(self, name: str, revision: str | None, layer: int, device: str) -> None:
        config = encoder_config(name, revision, layer)
        super().__init__(transformers.AutoModel, config, name, revision, device)
        # RoBERTa's positions start after its padding token's, and its tokenizer may not say so.
        unused = getattr(getattr(self.network, "embeddings", None), "padding_idx", -1) + 1
        self._window = min(self.tokenizer.model_max_length, config.max_position_embeddings - unused)
        self._kept: dict[str, tuple[Tensor, Tensor]] = {}  # every system is held against the same references
        self._room = _KEPT_BYTES

    def f_scores(self, pairs: Sequence[Sequence[str]]) -> list[list[float]]:
        """For each output and reference, BERTScore's F1 from 0 to 1 (Zhang et al. 2020)."""
        new = [
            text for text in dict.fromkeys(text for pair in pairs for text in pair) if text not in self._kept
        ]
        embedded = self._kept | self._embedded(new)
        for _, reference in pairs:
            if reference not in self._kept and self._room > 0:
                self._kept[reference] = embedded[reference]
                self._room -= embedded[reference][0].nbytes
        return [[_f_score(*embedded[output], *embedded[reference])] for output, reference in pairs]

    def _embedded(self, texts: list[str]) -> dict[str, tuple[Tensor, Tensor]]:
        """By text: unit vectors [tokens, size], and which tokens are the text's own and not its frame."""
        rows = [self.tokenizer.encode(text, truncation=True, max_length=self._window) for text in texts]
        if self._window in map(len, rows):
            _warn_once(f"BERTScore sees only the first {self._window} tokens of a text, as {self.name} does.")
        frame = self.tokenizer.cls_token_id, self.tokenizer.sep_token_id
        return {
            texts[place]: (
                normalize(vectors).cpu(),
                torch.tensor([each not in frame for each in rows[place]]),
            )
            for place, vectors in self._outputs(rows)
        }


def _f_score(output: Tensor, in_output: Tensor, reference: Tensor, in_reference: Tensor) -> float:
    """Each token takes its best match, which as in the authors' code may be a token of the frame."""
    if not (in_output.any() and in_reference.any()):
        return 0.0
    cosines = output @ reference.T
    precision, recall = cosines[in_output].amax(1).mean(), cosines[:, in_reference].amax(0).mean()
    return float(2 * precision * recall / (precision + recall))


_warn_once = cache(warn)
