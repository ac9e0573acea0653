"""The directed acyclic Transformer (Huang et al. 2022): one pass makes a graph whose paths are texts.

Each of a row's L vertices emits a token and links to later vertices. A text's path runs from the first
vertex, which emits the start token, to the last, which emits the end token.
"""

import math
from collections.abc import Iterable
from typing import Literal, NamedTuple, cast

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from ardiff.core.limits import MAX_TOKENS, PAD
from ardiff.families.shared.narrow_model import NarrowModel
from ardiff.families.shared.parallel import Source
from ardiff.families.shared.repeats import Repeats
from ardiff.models.architecture import Vocabulary
from ardiff.models.interfaces import OwnLoop
from ardiff.models.model import Batch, Blueprint, Cost, Pairs
from ardiff.models.request import Request
from ardiff.nn.canvas import LengthPredictor, Neighbours, Places
from ardiff.nn.devices import bucket
from ardiff.nn.glancing import glance
from ardiff.nn.layers import Memory
from ardiff.nn.normalisers import log_normalisers
from ardiff.nn.paths import IMPOSSIBLE, best_path, best_scores, log_sum_over_paths, trace_back
from ardiff.nn.randomness import RowNoise
from ardiff.nn.rounding import BestToken, only_where

_MOST_OVERESTIMATE = 1.5  # of a length in training, which bounds the graphs that an accelerator must hold
_FARTHEST_JUMP = 32  # longer links share its bias


class _Links(nn.Module):
    """Attention's weights without its values, and a bias for the length of the jump."""

    def __init__(self, width: int, stretch: float) -> None:
        super().__init__()
        self.query, self.key = nn.Linear(width, width, bias=False), nn.Linear(width, width, bias=False)
        # At first a jump is about `stretch` long, so that a text spreads evenly over its graph.
        self.jumps = nn.Parameter(-torch.arange(_FARTHEST_JUMP + 1.0)[:, None] / stretch)

    def forward(self, h: Tensor, inside: Tensor) -> Tensor:
        """[R, from, to]: log-probabilities."""
        n = torch.arange(h.shape[1], device=h.device)
        jump = n - n[:, None]
        scores = ((self.query(h) * h.shape[2] ** -0.5) @ self.key(h).mT).float()
        scores = scores + F.embedding(jump.clamp(0, _FARTHEST_JUMP), self.jumps)[..., 0]
        barred = (jump <= 0) | ~inside[:, None]
        return scores.masked_fill(barred, IMPOSSIBLE).log_softmax(2).masked_fill(barred, IMPOSSIBLE)


class Dag(NamedTuple):
    states: Tensor  # [R, L, D], normalised for the softmax
    links: Tensor  # [R, from, to]: log-probabilities
    inside: Tensor  # [R, L]


class DaTransformer(NarrowModel, OwnLoop):
    label = "DA-Transformer"
    default_sampler = "own"

    class Options(NarrowModel.Options):
        stretch: float = Field(default=2.0, ge=1.1, le=16)  # vertices for each expected token
        first_glancing: float = Field(default=0.5, ge=0, le=1)
        last_glancing: float = Field(default=0.1, ge=0, le=1)

    class Decoding(NarrowModel.Decoding):
        path_search: Literal["lookahead", "viterbi"] = "lookahead"
        path_temperature: float = Field(default=0.0, ge=0, le=10)
        path_length_penalty: float = Field(default=1.5, ge=0, le=10)
        merge_repeats: bool = True

    glancing: Tensor

    def __init__(self, blueprint: Blueprint, vocabulary: Vocabulary) -> None:
        super().__init__(blueprint, vocabulary)
        network = self.architecture.network
        D = network.width
        self.length, self.places, self.links = LengthPredictor(D), Places(D), _Links(D, self.options.stretch)
        self.neighbours = nn.ModuleList(Neighbours(D, network.heads) for _ in self.layers)
        self.register_buffer("glancing", torch.tensor(self.options.first_glancing))
        self.repeats = Repeats(vocabulary.size)

    def prepare(self, pairs: Pairs) -> None:
        super().prepare(pairs)
        self.repeats.learn(pairs)

    def encode(self, batch: Batch) -> Source:  # type: ignore[override]
        return Source(batch.source, super().encode(batch))

    @classmethod
    def cost(cls, blueprint: Blueprint, V: int, S: float, N: float) -> Cost:
        cost = super().cost(blueprint, V, S, N * blueprint.options.stretch)
        return cost._replace(extra_training=cost.decoder)  # the glance, which needs no gradient

    def after_step(self, step: int, steps: int) -> None:
        first, last = self.options.first_glancing, self.options.last_glancing
        self.glancing.fill_(first + (last - first) * (step + 1) / steps)

    def vertices(self, tokens: Tensor) -> Tensor:
        """[R]: the size of the graph for texts of so many tokens, with their start and end tokens."""
        return (tokens.clamp(3, self.architecture.target_length) * self.options.stretch).ceil().long()

    def blank_vertices(self, memory: Memory, vertices: Tensor, L: int) -> tuple[Tensor, Tensor]:
        """The decoder's input [R, L, D], which tells each vertex where it lies, and `inside`."""
        N, D = self.positions.weight.shape
        n, sizes = torch.arange(L, device=self.device), vertices[:, None]
        positions = self.positions((n / self.options.stretch).long().clamp(max=N - 1)) * D**0.5
        return positions + self.places(((n + 0.5) / sizes).clamp(max=1), sizes - n, memory), n < sizes

    def dag(self, x: Tensor, inside: Tensor, memory: Memory) -> Dag:
        n = torch.arange(x.shape[1], device=self.device)
        x, padding = self.dropout(x), torch.where(inside, 0.0, -torch.inf)[:, None, None]
        mixers = cast(Iterable[Neighbours], self.neighbours)
        for neighbours, (layer, source) in zip(mixers, self.layers_with(memory), strict=True):
            x = neighbours(x, inside)
            x = layer(x, layer.project(x), padding + neighbours.attention_bias(n), source, memory.bias)
        h = self.final_norm(x).float()
        return Dag(h, self.links(h, inside), inside)

    def softmax_weights(self) -> tuple[Tensor, Tensor]:
        return self.embedding(self.writable_ids), self.output_bias.gather(0, self.writable_ids)

    def token_scores(self, dag: Dag, tokens: Tensor) -> Tensor:
        """[R, N, L]: the log-probability of each of the `tokens` [R, N] at each vertex."""
        with torch.autocast(self.device.type, enabled=False):
            logits = self.embedding(tokens) @ dag.states.mT + F.embedding(tokens, self.output_bias[:, None])
        return logits - self.normalisers(dag)[:, None]

    def normalisers(self, dag: Dag) -> Tensor:
        table, bias = self.softmax_weights()
        return only_where(dag.inside, lambda h: (log_normalisers(h, table, bias),), dag.states)[0]

    def likeliest_tokens(self, h: Tensor) -> Tensor:
        return self.writable_ids[BestToken(*self.softmax_weights())(h)]

    def lattice(self, dag: Dag, target: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The target's paths, as the functions of `paths.py` take them."""
        lengths = (target != PAD).sum(1)
        n, vertex = (
            torch.arange(size, device=self.device) for size in (target.shape[1], dag.inside.shape[1])
        )
        spare = (dag.inside.sum(1) - lengths)[:, None, None]
        skipped, n = vertex - n[:, None], n[:, None]
        # A token must leave a vertex for each later one, and the two ends are pinned.
        allowed = (skipped <= spare * (n > 0)) & (skipped >= spare * (n == lengths[:, None, None] - 1))
        return self.token_scores(dag, target).masked_fill(~allowed, IMPOSSIBLE), dag.links[:, None], lengths

    @torch.no_grad()
    def revealed(self, dag: Dag, target: Tensor, noise: RowNoise) -> Tensor:
        """[R, L]: some of the target's tokens, each at its vertex on the best path. The rest is padding."""
        path = best_path(*self.lattice(dag, target))
        wrong = self.likeliest_tokens(dag.states.take_along_dim(path[..., None], 1)) != target
        shown = target * glance(wrong, target != PAD, self.glancing, noise)
        return torch.zeros_like(dag.inside, dtype=torch.long).scatter_add_(1, path, shown)

    def loss(self, batch: Batch, noise: RowNoise) -> Tensor:
        """−log Σ P(path)·P(target | path), plus the error of the predicted length."""
        memory, target = self.encode(batch).memory, batch.target
        lengths, expected = (target != PAD).sum(1), self.length(memory)
        bounded = expected.detach().nan_to_num(0).minimum(_MOST_OVERESTIMATE * lengths)
        vertices = self.vertices(bounded).maximum(lengths)
        if self.device.type == "cpu":
            L = int(vertices.max())
        else:  # asking would make the host wait
            most = min(_MOST_OVERESTIMATE * target.shape[1], self.architecture.target_length)
            L = math.ceil(most * self.options.stretch) + 1
        x, inside = self.blank_vertices(memory, vertices, L)
        memory = self.fold(memory, 2 * L)
        with torch.no_grad():
            shown = self.revealed(self.dag(x, inside, memory), target, noise)
        x = x + self.embedding(shown) * ((shown != PAD) * x.shape[2] ** 0.5)[..., None]
        nll = -log_sum_over_paths(*self.lattice(self.dag(x, inside, memory), target))
        return (nll / lengths + (expected / lengths).log().abs()).sum()

    def generate(self, encoded: Source, noise: RowNoise, k: int, request: Request) -> tuple[Tensor, Tensor]:
        memory, settings = encoded.memory, self.Decoding(**request.family)
        vertices = self.vertices(self.length(memory).nan_to_num(0))
        L = bucket(int(vertices.max()), MAX_TOKENS, self.device)
        dag = self.dag(*self.blank_vertices(memory, vertices, L), self.fold(memory, L))
        tokens = self.read(dag, settings, noise, k)
        if settings.merge_repeats:
            tokens = self.repeats.merged(tokens, encoded.tokens)
        return tokens, torch.ones_like(tokens[:, 0])

    def read(self, dag: Dag, settings: Decoding, noise: RowNoise, k: int) -> Tensor:
        """[R·k, N]: the likeliest token of each vertex on a chosen path."""
        table, bias = self.softmax_weights()

        def likeliest(h: Tensor) -> tuple[Tensor, Tensor]:
            best = BestToken(table, bias)(h)
            return self.writable_ids[best], (h * table[best]).sum(1) + bias[best] - log_normalisers(
                h, table, bias
            )

        tokens, sureness = only_where(dag.inside, likeliest, dag.states)
        moves, last = dag.links + sureness[:, None], dag.inside.sum(1) - 1
        N = self.architecture.target_length
        if settings.path_search == "lookahead" or settings.path_temperature:
            path = lookahead(moves, last, N, settings.path_temperature, noise, k)
        else:
            path = joint_viterbi(moves, last, N, settings.path_length_penalty).repeat_interleave(k, 0)
        text = tokens.repeat_interleave(k, 0).gather(1, path)
        return text.masked_fill(F.pad(path.diff() == 0, (1, 0)), PAD)  # a path waits at its last vertex


def lookahead(moves: Tensor, last: Tensor, N: int, temperature: float, noise: RowNoise, k: int) -> Tensor:
    """[R·k, N]: paths that take the best of the `moves` [R, from, to] at each vertex, or else draw one."""
    rows = torch.arange(len(moves) * k, device=moves.device) // k
    path, last = [torch.zeros_like(rows)], last[rows]
    for _ in range(N - 1):
        scores = moves[rows, path[-1]]
        if temperature:
            scores = scores + temperature * noise.gumbel(moves.shape[2])
        path.append(scores.argmax(1).where(path[-1] != last, last))
    return torch.stack(path, 1)


def joint_viterbi(moves: Tensor, last: Tensor, N: int, length_penalty: float) -> Tensor:
    """[R, N]: the best path of each length, and among those the best for its length (Shao et al. 2022)."""
    emissions = moves.new_zeros(len(moves), N, moves.shape[1])
    emissions[:, 0, 1:] = IMPOSSIBLE
    best = best_scores(emissions, moves[:, None])
    ending = best.take_along_dim(last[:, None, None], 2)[..., 0]
    scores = ending / torch.arange(1, N + 1, device=moves.device) ** length_penalty
    lengths = scores.masked_fill(ending < IMPOSSIBLE / 2, -torch.inf).argmax(1) + 1
    return trace_back(best, moves[:, None], lengths, last)
