"""AR-Diffusion (Wu et al. 2023): denoise all target embeddings at once, the left ones sooner.

Shapes are those of `ardiff.nn.layers`, with d for the embedding size and L for the canvas, which is N
unless it is fitted.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, cast

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from pydantic import Field
from torch import Tensor, nn

from ardiff.core.limits import PAD
from ardiff.diffusion.fitted_canvas import FittedCanvas, Room
from ardiff.diffusion.losses import Draws, embedding_loss, on_sphere, token_loss
from ardiff.diffusion.schedule import rescaled
from ardiff.diffusion.timestep import skip_grid
from ardiff.families.shared.embedding_model import EmbeddingModel
from ardiff.families.shared.recipes import NOISE_TEMPERATURES, TUNED_EMBEDDING_SIZE, RecipeOptions
from ardiff.models.architecture import Vocabulary
from ardiff.models.interfaces import Denoiser, Denoising, Infilling
from ardiff.models.model import Batch, Blueprint, Cost, Pairs
from ardiff.models.request import Request
from ardiff.nn.acceleration import compilable
from ardiff.nn.canvas import Neighbours
from ardiff.nn.devices import send
from ardiff.nn.dropout import Dropout
from ardiff.nn.graphs import captured
from ardiff.nn.layers import DecoderLayer, Folded, Memory
from ardiff.nn.randomness import RowNoise
from ardiff.nn.rounding import BestToken, NearestToken, expect, only_where
from ardiff.nn.settings import NetworkSettings
from ardiff.nn.sinusoids import TIME_SCALE, sinusoids

_DRAFTED = 0.5  # the share of training rows that see a draft; the first pass of decoding has none


class Time(NamedTuple):
    keys: Tensor  # τ, [..., L, D]
    bias: Tensor  # [..., L, H]


class TimeKeys(nn.Module):
    """How time enters a layer: score(i, j) = (q_i + u)·k_j + (q_i + v)·τ_j.

    That is (q_i + u)·(k_j + τ_j) + (v − u)·τ_j: ordinary attention, and a bias that depends on time alone.
    """

    def __init__(self, network: NetworkSettings) -> None:
        super().__init__()
        d, head_shape = network.embedding_size, (network.heads, network.width // network.heads)
        self.dropout = Dropout(network.dropout)
        self.mlp = nn.Sequential(nn.Linear(d, 4 * d), nn.SiLU(), nn.Linear(4 * d, network.width))
        self.u, self.v = nn.Parameter(torch.rand(head_shape)), nn.Parameter(torch.rand(head_shape))

    @compilable
    def forward(self, sinusoid: Tensor) -> Time:
        tau = self.mlp(self.dropout(sinusoid))
        bias = (tau.unflatten(-1, self.u.shape) * (self.v - self.u)).sum(-1)
        return Time(tau, bias * self.u.shape[1] ** -0.5)


@compilable
def _timed_layer(
    layer: DecoderLayer,
    u: Tensor,
    x: Tensor,
    time: Time,
    other_bias: Tensor | None,
    source: Tensor | Folded,
    source_bias: Tensor,
) -> Tensor:
    q, k, v = layer.project(x)
    bias = time.bias.mT[:, :, None]
    bias = (bias if other_bias is None else bias + other_bias).contiguous()
    return layer(x, (q + u.flatten().to(q.dtype), k + time.keys, v), bias, source, source_bias)


class ArDiffusion(EmbeddingModel, Denoiser, Infilling):
    """An encoder for the source, and a decoder that sees every target position with its own timestep.

    `loss` is the paper's Algorithm 1, `denoise` is its g, and `denoiser` hands g to a sampler.
    """

    label = "AR-Diffusion"
    default_sampler = "skip"
    noise_schedule = "sqrt"
    timestep_function = "left-to-right"
    unused_network_keys = ()

    class Options(RecipeOptions, EmbeddingModel.Options):
        pass

    class Decoding(EmbeddingModel.Decoding):
        noise_temperature: float | None = Field(default=None, ge=0, le=10)  # by default, as suits the loss

    timestep_table: Tensor  # f[t, n]
    alpha_bar: Tensor
    sinusoids: Tensor

    def __init__(self, blueprint: Blueprint, vocabulary: Vocabulary) -> None:
        super().__init__(blueprint, vocabulary, inputs=1 + blueprint.options.self_conditioning)
        network, S, N = (
            self.architecture.network,
            self.architecture.source_length,
            self.architecture.target_length,
        )
        T, d = network.timesteps, network.embedding_size
        self.output_table = (
            None if self.options.tied_output else nn.Parameter(self.embedding.weight.detach().clone())
        )
        self.time_keys = nn.ModuleList(TimeKeys(network) for _ in range(network.decoder_layers))
        self.fitted = FittedCanvas(S, N) if self.options.canvas == "fitted" else None
        mixed = self.layers if self.options.neighbour_mixing else ()
        self.neighbours = nn.ModuleList(Neighbours(network.width, network.heads) for _ in mixed)
        self.predicts_tokens = self.options.loss == "tokens"
        if self.predicts_tokens:  # only directions count, and short vectors turn fast
            nn.init.normal_(self.embedding.weight, std=0.1)
        self.schedule = self.signal_left(blueprint)
        self.register_buffer("timestep_table", blueprint.tables["timesteps"], persistent=False)
        self.register_buffer("alpha_bar", self.schedule.float(), persistent=False)
        self.register_buffer("sinusoids", sinusoids(torch.arange(T) * (TIME_SCALE / T), d), persistent=False)

    @classmethod
    def signal_left(cls, blueprint: Blueprint) -> Tensor:
        factor = blueprint.options.noise_scale
        if blueprint.options.loss == "tokens":  # embeddings of the norm √d survive noise in proportion to it
            factor *= (blueprint.architecture.network.embedding_size / TUNED_EMBEDDING_SIZE) ** 0.5
        return rescaled(blueprint.tables["alpha_bar"], factor)

    @classmethod
    def cost(cls, blueprint: Blueprint, V: int, S: float, N: float) -> Cost:
        network, most = blueprint.architecture.network, blueprint.architecture.target_length
        D, d, L = (
            network.width,
            network.embedding_size,
            min(most, 1.4 * N) if blueprint.options.canvas == "fitted" else most,
        )
        times = L * network.decoder_layers * 8 * d * (d + D)
        cost = super().cost(blueprint, V, S, L)
        return cost._replace(extra_training=3 * times + blueprint.options.self_conditioning * cost.decoder)

    @property
    def embeddings(self) -> Tensor:
        """As the diffusion sees them."""
        return on_sphere(self.embedding.weight) if self.predicts_tokens else self.embedding.weight

    @property
    def read_out_table(self) -> Tensor:
        return self.embeddings if self.output_table is None else self.output_table

    def prepare(self, pairs: Pairs) -> None:
        if self.fitted is not None:
            self.fitted.fit(pairs.source_lengths, pairs.target_lengths)

    def batching_lengths(self, pairs: Pairs) -> NDArray[np.int64]:
        if self.fitted is None:
            return super().batching_lengths(pairs)
        return np.maximum(np.take(self.fitted.on_host, pairs.source_lengths), pairs.target_lengths)

    def times(self, f: Tensor) -> list[Time]:
        """Each layer's view of the timesteps f."""
        if self.training and self.dropout.p == 0 and f.device.type == "cpu":
            return self._times_once_each(f)
        sinusoid = self.sinusoids[f]
        return [time_keys(sinusoid) for time_keys in self.time_keys]

    def _times_once_each(self, f: Tensor) -> list[Time]:
        distinct, where = f.unique(return_inverse=True)
        times = [time_keys(self.sinusoids[distinct]) for time_keys in self.time_keys]
        return [Time(F.embedding(where, keys), F.embedding(where, bias)) for keys, bias in times]

    @compilable
    def _embed_state(self, z: Tensor) -> Tensor:
        return self.dropout(self.input_norm(self.project_in(z) + self.positions.weight[: z.shape[1]]))

    def denoise(self, z: Tensor, times: list[Time], memory: Memory, room: Room | None = None) -> Tensor:
        """Eq. 9: g(z_t, t; x), the prediction of z_0 from the noisy state `z`. Both are [R, L, d].

        `times` holds the timesteps f(n, t) as each layer sees them, and `memory` is the encoded source x.
        With self-conditioning, `z` has a draft of z_0 joined to it. With the loss on tokens, the result is
        what `read_out_table` makes logits of.
        """
        x, n = self._embed_state(z), torch.arange(z.shape[1], device=z.device)
        for i, ((layer, source), time) in enumerate(zip(self.layers_with(memory), times, strict=True)):
            bias = room.padding if room else None
            if self.neighbours:
                neighbours = cast(Neighbours, self.neighbours[i])
                x = neighbours(x, room.inside if room else n >= 0)
                bias = neighbours.attention_bias(n) + (0 if bias is None else bias)
            x = _timed_layer(layer, self.time_keys[i].get_parameter("u"), x, time, bias, source, memory.bias)
        return self.project_out(x).to(z.dtype)

    @torch.no_grad()
    def _draft(self, denoise: Callable[[Tensor], Tensor], z_t: Tensor, drafted: Tensor) -> Tensor:
        """What a pass without a draft expects z_0 to be, at the positions that are `drafted`, or else 0."""
        h = denoise(torch.cat([z_t, torch.zeros_like(z_t)], -1))
        if not self.predicts_tokens:
            return h * drafted[..., None]
        return only_where(drafted, partial(expect, table=self.embeddings, bias=self.output_bias), h)[0]

    def loss(self, batch: Batch, noise: RowNoise) -> Tensor:
        """Algorithm 1. Padding on the canvas is an ordinary token, which is how length is learned."""
        (source, target), N, d = batch, self.architecture.target_length, self.embedding.embedding_dim
        t = noise.integers(len(self.timestep_table))  # each sentence's timestep
        f = self.timestep_table[t]  # eq. 7: each token's
        weights, room, L = torch.full(f.shape, 1 / N, device=target.device), None, N
        if self.fitted is not None:
            # The rare target that is longer than its source's canvas gets the room that it needs.
            lengths = self.fitted.lengths[(source != PAD).sum(1)].maximum((target != PAD).sum(1))
            L = max(self.fitted.on_host[source.shape[1]], target.shape[1])
            room = Room.of(lengths, L, N)
            f, weights = f.gather(1, room.columns), room.inside / lengths[:, None]
        tokens, drafts = F.pad(target, (0, L - target.shape[1]), value=PAD), self.options.self_conditioning
        memory = self.fold(self.encode(batch), L * (1 + drafts))

        def denoise(z_t: Tensor) -> Tensor:
            g = partial(self.denoise, times=self.times(f), memory=memory, room=room)
            if drafts:
                z_t = torch.cat([z_t, self._draft(g, z_t, (weights > 0) & (noise.uniform(1) < _DRAFTED))], -1)
            return g(z_t)

        if self.predicts_tokens:
            return token_loss(denoise, self.codes, tokens, weights, self.alpha_bar[f], noise.normal(L, d))
        draws = Draws(f, self.alpha_bar[f], embedding_noise=noise.normal(L, d), noise=noise.normal(L, d))
        loss, _ = embedding_loss(denoise, self.codes, tokens, weights, self.alpha_bar, draws)
        return loss

    def token_states(self) -> Tensor | None:
        return self.embeddings if self.fitted is None else None

    def denoiser(self, request: Request) -> Callable[[Memory, RowNoise], Denoising]:
        temperature = self.Decoding(**request.family).noise_temperature
        usual = NOISE_TEMPERATURES[self.options.loss]
        reverse = _Reverse(self, request.steps or 1, usual if temperature is None else temperature)
        # Not kept on `reverse`: that cycle would keep a card's graphs, and their memory, after their use.
        return partial(reverse.begin, captured(reverse.predict, self.device))


class _Reverse:
    """The model's side of Algorithm 2, for one number of steps. A sampler does the jumping."""

    def __init__(self, model: ArDiffusion, steps: int, temperature: float) -> None:
        self.model, self.steps, self.temperature = model, steps, temperature
        table = model.blueprint.tables["timesteps"]
        self.f = table[skip_grid(len(table), steps)]  # [steps + 1, N]
        # The layers' view of each timestep on the way is the same for every batch.
        distinct, self.where = (send(part, model.device) for part in self.f[:-1].unique(return_inverse=True))
        self.times = model.times(distinct)
        self.embeddings, self.read_out_table = model.embeddings, model.read_out_table
        self.nearest = NearestToken(self.embeddings)
        self.read_out = BestToken(self.read_out_table, model.output_bias)

    def predict(
        self, z: Tensor, now: Tensor, memory: Memory, room: Room | None, rounded: bool
    ) -> tuple[Tensor, Tensor, Tensor]:
        """ẑ_0, snapped to embeddings if `rounded`; ẑ_0 as it is; and the network's output.

        `now` gives each position's row of `times`.
        """
        now = now[None] if room is None else now[room.columns]
        h = self.model.denoise(z, [Time(keys[now], bias[now]) for keys, bias in self.times], memory, room)
        if not self.model.predicts_tokens:
            return F.embedding(self.nearest(h), self.embeddings) if rounded else h, h, h
        mean, likeliest = expect(h.flatten(0, 1), self.embeddings, self.model.output_bias)
        return (self.embeddings[likeliest] if rounded else mean).view(h.shape), mean.view(h.shape), h

    def tokens(self, z: Tensor, room: Room | None) -> Tensor:
        return self.read_out(z).where(room.inside, PAD) if room else self.read_out(z)

    def logits(self, z: Tensor) -> Tensor:
        return F.linear(z, self.read_out_table, self.model.output_bias).amax(-1)

    def begin(
        self, one_pass: Callable[..., tuple[Tensor, ...]], memory: Memory, noise: RowNoise
    ) -> Denoising:
        """One batch, with as many rows for each source as `noise` has."""
        model, N, k = self.model, self.f.shape[1], len(noise) // len(memory.states)
        room, L = None, N
        if model.fitted is not None:
            L = model.fitted.on_host[memory.states.shape[1]]
            room = Room.of(model.fitted.lengths[memory.lengths].repeat_interleave(k), L, N)
        memory = model.fold(memory, k * L * self.steps)
        draft = h = torch.zeros(len(noise), L, self.embeddings.shape[1], device=model.device)

        def predict(z: Tensor, i: int, rounded: bool) -> Tensor:
            nonlocal draft, h
            z = torch.cat([z, draft], -1) if model.options.self_conditioning else z
            z_0, draft, h = one_pass(z, self.where[i], memory, room, rounded)
            return z_0

        # The paper reads its text from the state. A model that predicts tokens has it in its newest guess.
        return Denoising(
            alpha_bar=model.schedule,
            timesteps=self.f,
            columns=room.columns if room else None,
            draw_noise=lambda: noise.normal(*h.shape[1:]).mul_(self.temperature),
            predict=predict,
            tokens=lambda z: self.tokens(h if model.predicts_tokens else z, room),
            logits=lambda z: self.logits(h if model.predicts_tokens else z),
            reads_noise=not model.predicts_tokens,
        )
