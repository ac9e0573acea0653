"""Any sequence-to-sequence checkpoint of the transformers library, such as T5 or BART."""

import copy
from typing import Any, Self

import torch
from torch import Tensor, nn

from ardiff.core.errors import UserError
from ardiff.core.limits import PAD
from ardiff.families.shared.checkpoint_network import CheckpointNetwork, Source
from ardiff.models.architecture import Vocabulary
from ardiff.models.interfaces import NextToken, Stepper, TextScorer
from ardiff.models.model import Batch, Blueprint, Cost, Model
from ardiff.models.pretrained_checkpoint import Extensible
from ardiff.nn.randomness import RowNoise
from ardiff.nn.settings import NetworkSettings
from ardiff.tokens.checkpoint_tokenizer import CheckpointTokenizer
from ardiff.tokens.tokenizer import Tokenizer

_CACHE_BYTES, _MOST_ROWS = 4 * 2**30, 256


def _aliases(model: nn.Module) -> set[str]:
    """The further names of tied weights. T5's embeddings have four, and are a quarter of its size."""
    return dict(model.named_parameters(remove_duplicate=False)).keys() - dict(model.named_parameters()).keys()


def _save_once(model: nn.Module, state: dict[str, Tensor], prefix: str, _: object) -> None:
    for name in _aliases(model):
        del state[prefix + name]


def _untie_stored(model: nn.Module, state: dict[str, Tensor], prefix: str, *_: object) -> None:
    """Only the weights say what is tied: Flan-T5's configuration ties an output layer that is its own."""
    for name in _aliases(model):
        if prefix + name in state:
            tied, (owner, _dot, key) = model.get_parameter(name), name.rpartition(".")
            setattr(model.get_submodule(owner), key, nn.Parameter(torch.empty_like(tied), tied.requires_grad))


def _load_once(model: nn.Module, misfits: Any) -> None:
    misfits.missing_keys[:] = set(misfits.missing_keys) - _aliases(model)


def _multiplied(module: nn.Module) -> int:
    return sum(each.weight.numel() for each in module.modules() if isinstance(each, nn.Linear))


def _layers(stack: nn.Module) -> int:
    return next((len(each) for each in stack.modules() if isinstance(each, nn.ModuleList)), 1)


class Pretrained(Model, NextToken, TextScorer, Extensible):
    label = "Pretrained"
    default_sampler = "beam"
    unused_network_keys = tuple(key for key in NetworkSettings.model_fields if key != "dropout")

    def __init__(self, blueprint: Blueprint, vocabulary: Vocabulary) -> None:
        super().__init__(blueprint, vocabulary)
        assert blueprint.checkpoint
        S, N = self.architecture.source_length, self.architecture.target_length
        blueprint.checkpoint.check_lengths(S, N)
        self.network = CheckpointNetwork(blueprint.checkpoint, vocabulary, self.architecture.network.dropout)
        # The weights are far larger than a CPU's cache, so only memory limits a batch.
        cached = N + (
            min(S, 2 * N) if self.network.shares_sources else S
        )  # a long source counts as several rows
        row_bytes = 8 * cached * self.network.width * self.checkpoint_shape()["decoder_layers"]
        self.decoding_rows = min(_MOST_ROWS, max(1, _CACHE_BYTES // row_bytes))
        self.register_state_dict_post_hook(_save_once)
        self.register_load_state_dict_pre_hook(_untie_stored)
        self.register_load_state_dict_post_hook(_load_once)

    @classmethod
    def on_checkpoint(cls) -> type[Model]:
        return cls

    @classmethod
    def cost(cls, blueprint: Blueprint, V: int, S: float, N: float) -> Cost:
        assert blueprint.checkpoint
        architecture = blueprint.architecture
        blueprint.checkpoint.check_lengths(architecture.source_length, architecture.target_length)
        with torch.device("meta"):
            network: Any = blueprint.checkpoint.network(with_weights=False)
        encoder = _multiplied(network.get_encoder())
        return Cost(2 * S * encoder, 2 * N * (_multiplied(network) - encoder))

    def extend(self, tokenizer: Tokenizer) -> None:
        assert isinstance(tokenizer, CheckpointTokenizer)
        self.vocabulary = self.vocabulary.model_copy(update={"size": tokenizer.vocab_size})
        self.network.adopt(tokenizer, self.vocabulary)

    def checkpoint_shape(self) -> dict[str, int]:
        theirs = self.network.theirs
        encoder, decoder = _layers(theirs.get_encoder()), _layers(theirs.get_decoder())
        return {"width": self.network.width, "encoder_layers": encoder, "decoder_layers": decoder}

    def precision_for(self, setting: str, training: bool = False) -> str:
        """Flan-T5's feed-forward layers give values over 100,000, and fp16 ends at 65,504."""
        precision = super().precision_for(setting, training)
        if precision != "fp16" or "t5" not in self.network.theirs.config.model_type:
            return precision
        if setting == "fp16":
            raise UserError("a T5 checkpoint overflows in precision fp16. Choose auto, fp32 or bf16.")
        return "fp32"

    def for_decoding(self, precision: str) -> Self:
        """Autocast alone would convert every weight again for each token."""
        if precision != "bf16":
            return self
        halved: dict[int, Any] = {
            id(weight): nn.Parameter(weight.detach().bfloat16(), requires_grad=False)
            for weight in self.network.parameters()
        }
        return copy.deepcopy(self, halved | {id(self.blueprint): self.blueprint})

    def encode(self, batch: Batch) -> Source:
        return self.network.encode(batch.source)

    def loss(self, batch: Batch, noise: RowNoise) -> Tensor:
        return -self.network.mean_log_probabilities(self.encode(batch), batch.target).sum()

    def mean_log_probabilities(self, encoded: Source, texts: Tensor) -> Tensor:
        sources = torch.arange(len(texts), device=self.device) // (len(texts) // len(encoded.ids))
        return self.network.mean_log_probabilities(encoded.rows(sources), texts)

    def stepper(self, encoded: Source, k: int) -> Stepper:
        return _Stepper(self.network, encoded, k)


class _Stepper:
    """A source leaves the cache once all its rows have ended."""

    def __init__(self, network: CheckpointNetwork, source: Source, k: int) -> None:
        self.network, self.k, self.copies = network, k, 1 if network.shares_sources else k
        self.kept = torch.arange(len(source.ids), device=source.ids.device)
        self.source = source.rows(self.kept.repeat_interleave(self.copies))
        self.cache: Any = None
        self.recent = source.ids.new_full((len(source.ids) * k, network.contexts.shape[1]), PAD)

    def __call__(self, tokens: Tensor, parents: Tensor | None) -> Tensor:
        end, by_source = self.network.words.end, tokens.view(-1, self.k)
        if self.cache is not None:
            self._keep(((by_source != PAD) & (by_source != end)).any(1)[self.kept], parents)
        newest = by_source[self.kept].view(-1, 1)
        output = self.network.read(self.source, newest, self.cache, use_cache=True)
        self.cache = output.cache
        self.recent = torch.cat([self.recent[:, 1:], newest], 1)
        found = self.network.renumbered(output.logits[:, -1].float(), self.recent).log_softmax(1)
        if len(found) == len(tokens):
            return found
        log_p = found.new_full((*by_source.shape, found.shape[1]), -torch.inf)
        log_p[..., end] = 0
        return log_p.index_copy_(0, self.kept, found.unflatten(0, (-1, self.k))).flatten(0, 1)

    def _keep(self, live: Tensor, parents: Tensor | None) -> None:
        staying = (live | ~live.any()).nonzero()
        drops, n = len(staying) < len(live), torch.arange(self.k, device=live.device)
        self.kept = self.kept[staying[:, 0]]
        if drops or parents is not None:
            within = n if parents is None else parents.view(-1, self.k)[self.kept] % self.k
            rows = (staying * self.k + within).flatten()
            self.cache.self_attention_cache.reorder_cache(rows)
            self.recent = self.recent[rows]
        if drops:
            rows = (staying * self.copies + n[: self.copies]).flatten()
            self.cache.cross_attention_cache.reorder_cache(rows)
            self.source = self.source.rows(rows)
