"""AR-Diffusion (Wu et al. 2023): denoise all target embeddings at once, the left ones sooner.

Shapes are those of `ardiff.nn.layers`, with d for the embedding size and L for the canvas, which is N
unless it is fitted.
"""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, cast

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
from ardiff.diffusion.timestep import skip_grid, with_longer_walk
from ardiff.families.shared.embedding_model import EmbeddingModel
from ardiff.families.shared.parallel import Source
from ardiff.families.shared.recipes import NOISE_TEMPERATURES, TUNED_EMBEDDING_SIZE, RecipeOptions
from ardiff.families.shared.repeats import Repeats
from ardiff.models.architecture import Vocabulary
from ardiff.models.interfaces import Denoiser, Denoising, Infilling
from ardiff.models.model import Batch, Blueprint, Cost, Pairs
from ardiff.models.request import Request
from ardiff.nn.acceleration import compilable
from ardiff.nn.canvas import Neighbours
from ardiff.nn.devices import send
from ardiff.nn.graphs import captured
from ardiff.nn.layers import Memory, layer_norm
from ardiff.nn.linear import Linear
from ardiff.nn.randomness import RowNoise
from ardiff.nn.rounding import BestToken, NearestToken, expect, only_where
from ardiff.nn.sight import Sight
from ardiff.nn.sinusoids import TIME_SCALE, sinusoids
from ardiff.nn.time_keys import Time, TimeKeys, timed_layer

_DRAFTED = 0.5  # the share of training rows that see a draft; the first pass of decoding has none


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
        merge_repeats: bool = True  # with the loss on tokens

    timestep_table: Tensor  # f[t, n]
    lateness: Tensor  # [N]: larger for a position that settles later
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
        if self.predicts_tokens:
            self._fit_to_tokens()
        self.register_buffer("lateness", blueprint.tables["timesteps"].sum(0), persistent=False)
        self.schedule = self.signal_left(blueprint)
        self.register_buffer("timestep_table", blueprint.tables["timesteps"], persistent=False)
        self.register_buffer("alpha_bar", self.schedule.float(), persistent=False)
        self.register_buffer("sinusoids", sinusoids(torch.arange(T) * (TIME_SCALE / T), d), persistent=False)

    def _fit_to_tokens(self) -> None:
        """Plain projections and small starting values, with which the cross-entropy falls sooner."""
        d, D = self.embedding.embedding_dim, self.architecture.network.width
        self.repeats, norm = Repeats(self.vocabulary.size), layer_norm(D)
        self.project_in = nn.Sequential(Linear(d * (1 + self.options.self_conditioning), D))
        self.project_out = nn.Sequential(norm, Linear(D, d))
        nn.init.constant_(norm.weight, 2 / d**0.5)
        nn.init.normal_(self.positions.weight, std=0.3)
        nn.init.normal_(self.embedding.weight, std=0.1)  # only directions count, and short vectors turn fast

    @classmethod
    def paced(cls, options: Any, table: NDArray[np.int64], T: int) -> NDArray[np.int64]:
        return with_longer_walk(table, T, options.walk)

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
        extra = 3 * times + blueprint.options.self_conditioning * cost.decoder
        if blueprint.options.context == "earlier" and blueprint.architecture.anchor:  # no padding is learned
            extra -= (1 - min(1, N / L)) * (extra + 3 * cost.decoder)
        return cost._replace(extra_training=extra)

    @cached_property
    def reads_only_left(self) -> bool:  # type: ignore[override]
        """Then no word depends on the padding, which need be neither learned nor written."""
        lateness = self.blueprint.tables["timesteps"].sum(0)
        return self.options.context == "earlier" and bool((lateness.diff() > 0).all())

    @property
    def embeddings(self) -> Tensor:
        """As the diffusion sees them."""
        return on_sphere(self.embedding.weight) if self.predicts_tokens else self.embedding.weight

    @property
    def read_out_table(self) -> Tensor:
        return self.embeddings if self.output_table is None else self.output_table

    def prepare(self, pairs: Pairs) -> None:
        if self.predicts_tokens:
            self.repeats.learn(pairs)
        if self.fitted is not None:
            self.fitted.fit(pairs.source_lengths, pairs.target_lengths)

    def batching_lengths(self, pairs: Pairs) -> NDArray[np.int64]:
        if self.fitted is None or self.reads_only_left:
            return super().batching_lengths(pairs)
        return np.maximum(np.take(self.fitted.on_host, pairs.source_lengths), pairs.target_lengths)

    def encode(self, batch: Batch) -> Source:  # type: ignore[override]
        return Source(batch.source, super().encode(batch))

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
        inside, bias, seen = room.inside if room else (n >= 0)[None], room.padding if room else None, None
        if self.options.context == "earlier":
            # The layers now work on the bare positions, so that none is told its own state.
            sight = Sight.of(self.lateness[room.columns if room else n[None]], inside)
            seen = states = x + times[0].keys
            bias, x = sight.bias, self.positions.weight[: len(n)].expand(x.shape)
        for i, ((layer, source), time) in enumerate(zip(self.layers_with(memory), times, strict=True)):
            u, own_bias = self.time_keys[i].get_parameter("u"), bias
            if self.neighbours:
                neighbours = cast(Neighbours, self.neighbours[i])
                x = neighbours(x, inside) if seen is None else neighbours.between(x, *sight.neighbours(seen))
                own_bias = neighbours.attention_bias(n) + (0 if bias is None else bias)
            x = timed_layer(layer, u, x, seen, time, own_bias, source, memory.bias)
            seen = None if seen is None else states + x * sight.shares
        return self.project_out(x).to(z.dtype)

    @torch.no_grad()
    def _draft(self, denoise: Callable[[Tensor], Tensor], z_t: Tensor, drafted: Tensor) -> Tensor:
        """What a pass without a draft expects z_0 to be, at the positions that are `drafted`, or else 0."""
        h = denoise(torch.cat([z_t, torch.zeros_like(z_t)], -1))
        if not self.predicts_tokens:
            return h * drafted[..., None]
        return only_where(drafted, partial(expect, table=self.embeddings, bias=self.output_bias), h)[0]

    def _on_canvas(self, batch: Batch) -> tuple[Tensor, Tensor, Room | None]:
        """The targets [B, L], each position's weight in the loss, and the room of a fitted canvas."""
        (source, target), N, room = batch, self.architecture.target_length, None
        usual = N if self.fitted is None else self.fitted.on_host[source.shape[1]]
        L = target.shape[1] if self.reads_only_left else max(usual, target.shape[1])
        tokens = F.pad(target, (0, L - target.shape[1]), value=PAD)
        weights = torch.full(tokens.shape, 1 / N, device=tokens.device)
        if self.fitted is not None:
            # The rare target that is longer than its source's canvas gets the room that it needs.
            lengths = self.fitted.lengths[(source != PAD).sum(1)].maximum((target != PAD).sum(1))
            room = Room.of(lengths, L, N)
            weights = room.inside / lengths[:, None]
        # A mean over the words alone would favour short texts, and so teach the model to stop early.
        return tokens, weights * (tokens != PAD) if self.reads_only_left else weights, room

    def loss(self, batch: Batch, noise: RowNoise) -> Tensor:
        """Algorithm 1. Padding on the canvas is an ordinary token, which is how length is learned."""
        tokens, weights, room = self._on_canvas(batch)
        L, d, drafts = tokens.shape[1], self.embedding.embedding_dim, self.options.self_conditioning
        t = noise.integers(len(self.timestep_table))  # each sentence's timestep
        f = self.timestep_table[t]  # eq. 7: each token's
        f = f.gather(1, room.columns) if room else f[:, :L]
        memory = self.fold(self.encode(batch).memory, L * (1 + drafts))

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

    def denoiser(self, request: Request) -> Callable[[Source, RowNoise], Denoising]:
        reverse = _Reverse(self, request.steps or 1, self.Decoding(**request.family))
        # Not kept on `reverse`: that cycle would keep a card's graphs, and their memory, after their use.
        return partial(reverse.begin, captured(reverse.predict, self.device))


class _Reverse:
    """The model's side of Algorithm 2, for one number of steps. A sampler does the jumping."""

    def __init__(self, model: ArDiffusion, steps: int, settings: ArDiffusion.Decoding) -> None:
        self.model, self.steps, self.merges = model, steps, settings.merge_repeats and model.predicts_tokens
        given, usual = settings.noise_temperature, NOISE_TEMPERATURES[model.options.loss]
        self.temperature = usual if given is None else given
        table = model.blueprint.tables["timesteps"]
        self.f = table[skip_grid(len(table), steps)]  # [steps + 1, N]
        # The layers' view of each timestep on the way is the same for every batch.
        distinct, self.where = (send(part, model.device) for part in self.f[:-1].unique(return_inverse=True))
        self.times = model.times(distinct)
        self.embeddings, self.read_out_table = model.embeddings, model.read_out_table
        self.nearest = NearestToken(self.embeddings)
        self.read_out = BestToken(self.read_out_table, model.output_bias)

    def predict(
        self, z: Tensor, now: Tensor, memory: Memory, room: Room | None, tilt: Tensor | None, rounded: bool
    ) -> tuple[Tensor, Tensor, Tensor]:
        """ẑ_0, snapped to embeddings if `rounded`; ẑ_0 as it is; and the network's output.

        `now` gives each position's row of `times`.
        """
        now = now[None] if room is None else now[room.columns]
        h = self.model.denoise(z, [Time(keys[now], bias[now]) for keys, bias in self.times], memory, room)
        h = h if tilt is None else h + tilt
        if not self.model.predicts_tokens:
            return F.embedding(self.nearest(h), self.embeddings) if rounded else h, h, h
        if rounded and not self.model.options.self_conditioning:  # nothing needs the softmax
            z_0 = F.embedding(self.read_out(h), self.embeddings)
            return z_0, z_0, h
        mean, likeliest = expect(h.flatten(0, 1), self.embeddings, self.model.output_bias)
        return (self.embeddings[likeliest] if rounded else mean).view(h.shape), mean.view(h.shape), h

    def tidied(self, tokens: Tensor, room: Room | None, source: Tensor) -> Tensor:
        tokens = tokens.where(room.inside, PAD) if room else tokens
        if self.model.reads_only_left:
            is_end = tokens == self.model.vocabulary.end
            tokens = tokens.masked_fill(is_end.cumsum(1) > is_end, PAD)
        return self.model.repeats.merged(tokens, source) if self.merges else tokens

    def logits(self, z: Tensor) -> Tensor:
        return F.linear(z, self.read_out_table, self.model.output_bias).amax(-1)

    def begin(
        self, one_pass: Callable[..., tuple[Tensor, ...]], encoded: Source, noise: RowNoise
    ) -> Denoising:
        """One batch, with as many rows for each source as `noise` has."""
        (source, memory), model, N = encoded, self.model, self.f.shape[1]
        k, room, L, tilt = len(noise) // len(source), None, N, None
        if model.fitted is not None:
            L = model.fitted.on_host[memory.states.shape[1]]
            room = Room.of(model.fitted.lengths[memory.lengths].repeat_interleave(k), L, N)
        memory = model.fold(memory, k * L * self.steps)
        draft = h = torch.zeros(len(noise), L, self.embeddings.shape[1], device=model.device)
        revises, finished = model.options.context == "earlier", False
        if revises:
            # A position cannot read its own noise, so this takes its place in making candidates differ.
            tilt = noise.normal(*h.shape[1:]) * (self.temperature / h.shape[2] ** 0.5)

        def predict(z: Tensor, i: int, rounded: bool) -> Tensor:
            nonlocal draft, h, finished
            finished = rounded and i == self.steps - 1
            z = torch.cat([z, draft], -1) if model.options.self_conditioning else z
            z_0, draft, h = one_pass(z, self.where[i], memory, room, tilt, rounded)
            return z_0

        def tokens(z: Tensor) -> Tensor:
            """The paper reads them from the state. With the loss on tokens, they are the newest guess."""
            if revises and finished:  # the state is then that guess, with any prefix put in
                return self.tidied(self.nearest(z), room, source)
            return self.tidied(self.read_out(h if model.predicts_tokens else z), room, source)

        return Denoising(
            alpha_bar=model.schedule,
            timesteps=self.f,
            columns=room.columns if room else None,
            draw_noise=lambda: noise.normal(*h.shape[1:]).mul_(self.temperature),
            predict=predict,
            tokens=tokens,
            logits=lambda z: self.logits(h if model.predicts_tokens else z),
            reads_noise=not model.predicts_tokens,
            revises=revises,
        )
