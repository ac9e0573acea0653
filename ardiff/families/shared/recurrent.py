"""The LSTM decoder with attention (Luong et al. 2015), which `lstm` and two of the CopyNets share.

Shapes: B sources of S tokens, with k rows each, make R = B·k rows. D is the width.
"""

from abc import abstractmethod
from typing import ClassVar, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ardiff.models.architecture import Vocabulary
from ardiff.models.interfaces import Attending, AttendingStepper
from ardiff.models.model import Batch, Blueprint, Model
from ardiff.nn.recurrent import Carried, Cell


class State(NamedTuple):
    """All that the decoder remembers of its output so far, each tensor [R, D]."""

    layers: list[Carried]
    attended: Tensor  # tanh(W[context; hidden]), which feeds both the softmax and the next step

    def of_rows(self, rows: Tensor) -> "State":
        return State([(hidden[rows], cell[rows]) for hidden, cell in self.layers], self.attended[rows])


class Source(NamedTuple):
    tokens: Tensor  # [B, S]
    ignored: Tensor  # [B, 1, S], true where attention may not fall
    states: Tensor  # [B, S, D]
    keys: Tensor  # [B, S, D]
    first: State  # the decoder starts from it


class RecurrentModel(Model, Attending):
    """A family gives the encoder and the loss. Attention is bilinear, unless it replaces `scores`."""

    default_sampler = "beam"
    unused_network_keys = (
        *Model.unused_network_keys,
        "heads",
        "encoder_layers",
        "decoder_layers",
        "attention_dropout",
    )
    depth: ClassVar[int] = 1  # the decoder's layers

    def __init__(self, blueprint: Blueprint, vocabulary: Vocabulary) -> None:
        super().__init__(blueprint, vocabulary)
        V, D = vocabulary.size, self.architecture.network.width
        self.source_tokens, self.target_tokens = nn.Embedding(V, D), nn.Embedding(V, D)
        self.add_encoder(D)
        self.writer = Cell(D, 2 * D, D)
        self.upper_writers = nn.ModuleList(Cell(D, D, D) for _ in range(self.depth - 1))
        self.query, self.combine = nn.Linear(D, D, bias=False), nn.Linear(2 * D, D, bias=False)
        self.softmax_table = nn.Parameter(torch.randn(V, D) * D**-0.5)
        self.softmax_bias = nn.Parameter(torch.zeros(V))
        self.dropout = nn.Dropout(self.architecture.network.dropout)

    def add_encoder(self, width: int) -> None:
        """Make the layers that `read` needs."""

    @abstractmethod
    def read(self, embedded: Tensor, present: Tensor) -> tuple[Tensor, list[Carried]]:
        """The states [B, S, D] to attend to, and what each layer of the decoder starts from."""

    def keys(self, states: Tensor) -> Tensor:
        return states

    def scores(self, queries: Tensor, keys: Tensor) -> Tensor:
        """[B, k, S], from queries [B, k, D]."""
        return queries @ keys.mT

    def logits(self, attended: Tensor) -> Tensor:
        return F.linear(attended, self.softmax_table, self.softmax_bias)

    def log_probabilities(self, attended: Tensor, attention: Tensor, source: Source) -> Tensor:
        """[B, k, vocabulary], from [B, k, D] and [B, k, S]."""
        return self.logits(attended).float().log_softmax(-1)

    def encode(self, batch: Batch) -> Source:
        present = batch.source != self.vocabulary.pad
        states, layers = self.read(self.dropout(self.source_tokens(batch.source)), present)
        first = State(layers, torch.zeros_like(states[:, 0]))
        return Source(batch.source, ~present[:, None], states, self.keys(states), first)

    def embed(self, tokens: Tensor) -> Tensor:
        return self.writer.from_token(self.dropout(self.target_tokens(tokens)))

    def advance(self, token: Tensor, state: State, source: Source) -> tuple[State, Tensor]:
        """One step, on each row's newest token as `embed` gives it. The attention is [B, k, S]."""
        (hidden, cell), *above = state.layers
        layers = [self.writer(token, torch.cat([hidden, state.attended], 1), cell)]
        for writer, carried in zip(self.upper_writers, above, strict=True):
            assert isinstance(writer, Cell)
            layers.append(writer(writer.from_token(self.dropout(layers[-1][0])), *carried))
        top = layers[-1][0]
        queries = self.query(top).unflatten(0, (len(source.states), -1))
        attention = self.scores(queries, source.keys).masked_fill(source.ignored, -torch.inf).softmax(-1)
        context = (attention @ source.states).flatten(0, 1)
        return State(layers, self.dropout(self.combine(torch.cat([context, top], 1)).tanh())), attention

    def follow(self, prefix: Tensor, source: Source) -> tuple[Tensor, Tensor]:
        """`attended` [B, N, D] and the attention [B, N, S] after each token of `prefix` [B, N]."""
        state, outputs, attentions = source.first, [], []
        for token in self.embed(prefix).unbind(1):
            state, attention = self.advance(token, state, source)
            outputs.append(state.attended)
            attentions.append(attention)
        return torch.stack(outputs, 1), torch.cat(attentions, 1)

    def attending_stepper(self, encoded: Source, k: int) -> AttendingStepper:
        state = encoded.first.of_rows(torch.arange(len(encoded.states) * k, device=self.device) // k)

        def step(tokens: Tensor, parents: Tensor | None) -> tuple[Tensor, Tensor]:
            nonlocal state
            state = state if parents is None else state.of_rows(parents)
            state, attention = self.advance(self.embed(tokens), state, encoded)
            log_p = self.log_probabilities(state.attended.unflatten(0, (-1, k)), attention, encoded)
            return log_p.flatten(0, 1), attention.flatten(0, 1)

        return step
