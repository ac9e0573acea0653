"""Any sequence-to-sequence checkpoint of the transformers library, such as T5 or BART."""

import copy
from typing import Any, Self

import torch
from torch import Tensor, nn

from ardiff.core.limits import PAD
from ardiff.families._checkpoint_network import CheckpointNetwork, Source
from ardiff.models.architecture import Vocabulary
from ardiff.models.interfaces import NextToken, Stepper, TextScorer
from ardiff.models.model import Batch, Blueprint, Cost, Model
from ardiff.nn.randomness import RowNoise
from ardiff.nn.settings import NetworkSettings

_CACHE_BYTES, _MOST_ROWS = 4 * 2**30, 256


def _aliases(model: nn.Module) -> set[str]:
    """The further names of tied weights. T5's embeddings have four, and are a quarter of its size."""
    return dict(model.named_parameters(remove_duplicate=False)).keys() - dict(model.named_parameters()).keys()


def _save_once(model: nn.Module, state: dict[str, Tensor], prefix: str, _: object) -> None:
    for name in _aliases(model):
        del state[prefix + name]


def _load_once(model: nn.Module, misfits: Any) -> None:
    misfits.missing_keys[:] = set(misfits.missing_keys) - _aliases(model)


def _multiplied(module: nn.Module) -> int:
    return sum(each.weight.numel() for each in module.modules() if isinstance(each, nn.Linear))


def _layers(stack: nn.Module) -> int:
    return next((len(each) for each in stack.modules() if isinstance(each, nn.ModuleList)), 1)


class Pretrained(Model, NextToken, TextScorer):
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
        row_bytes = 8 * (S + N) * self.network.width * self.checkpoint_shape()["decoder_layers"]
        self.decoding_rows = min(_MOST_ROWS, max(1, _CACHE_BYTES // row_bytes))
        self.register_state_dict_post_hook(_save_once)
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

    def checkpoint_shape(self) -> dict[str, int]:
        theirs = self.network.theirs
        encoder, decoder = _layers(theirs.get_encoder()), _layers(theirs.get_decoder())
        return {"width": self.network.width, "encoder_layers": encoder, "decoder_layers": decoder}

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

    def greedy_stepper(self, encoded: Source) -> Stepper:
        return self.stepper(encoded, 1)


class _Stepper:
    """It reads each source once for all its rows, and computes no row that has ended."""

    def __init__(self, network: CheckpointNetwork, source: Source, k: int) -> None:
        self.network, self.source, self.k = network, source, k
        self.cache: Any = None
        self.owners = torch.arange(len(source.ids), device=source.ids.device)  # each cached row's source
        self.slots = self.owners.repeat_interleave(k)  # each of the caller's rows' place in the cache

    def __call__(self, tokens: Tensor, parents: Tensor | None) -> Tensor:
        if self.cache is None:
            return self._read(tokens[:: self.k])[self.slots]
        end = self.network.words.end
        live = (tokens != PAD) & (tokens != end)
        live |= ~live.any()
        self._keep((self.slots if parents is None else self.slots[parents])[live])
        self.slots = (live.cumsum(0) - 1).clamp(min=0)
        found = self._read(tokens[live])
        if len(found) == len(tokens):
            return found
        log_p = found.new_full((len(tokens), found.shape[1]), -torch.inf)
        log_p[:, end] = 0
        return log_p.index_put_((live,), found)

    def _keep(self, slots: Tensor) -> None:
        if not torch.equal(slots, torch.arange(len(self.owners), device=slots.device)):
            self.cache.self_attention_cache.reorder_cache(slots)
        if not torch.equal(self.owners[slots], self.owners):  # a source's keys are the largest part
            self.cache.cross_attention_cache.reorder_cache(slots)
            self.source, self.owners = self.source.rows(slots), self.owners[slots]

    def _read(self, tokens: Tensor) -> Tensor:
        output = self.network.read(self.source, tokens[:, None], self.cache, use_cache=True)
        self.cache = output.cache
        return self.network.renumbered(output.logits[:, -1].float().log_softmax(1))
