"""ardiff-plus: left-to-right timesteps and skipping, with a loss and a network made for few passes.

Inside this file a token is an index into the `Lexicon`, in which the blank is 0 too.
"""

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Self, cast

import torch
import torch.nn.functional as F
from pydantic import Field, model_validator
from torch import Tensor, nn

from ardiff.core.limits import MAX_TOKENS, PAD
from ardiff.diffusion.alignment import (
    BLANK,
    best_alignment,
    collapse,
    log_sum_over_alignments,
    shortest_canvas,
)
from ardiff.diffusion.schedule import add_noise, rescaled
from ardiff.diffusion.timestep import even_grid
from ardiff.families.shared.narrow_model import NarrowModel
from ardiff.models.architecture import Vocabulary
from ardiff.models.interfaces import Denoiser, Denoising, Exportable, Graph
from ardiff.models.model import Batch, Blueprint, Cost
from ardiff.models.request import Request
from ardiff.nn.canvas import WAVES, Canvas, LengthPredictor, Neighbours, Places, waves
from ardiff.nn.cross_entropy import weighted_nll
from ardiff.nn.devices import bucket, send
from ardiff.nn.graphs import captured
from ardiff.nn.layers import Memory
from ardiff.nn.lexicon import Lexicon
from ardiff.nn.randomness import RowNoise
from ardiff.nn.rounding import expect, only_where

_STRETCH_SPREAD = 0.2  # between rows, which also makes candidates differ
_DRAFTED = 0.7  # the share of training rows that see a draft; the first pass of decoding has none
_TUNED_WIDTH = 128  # a wider embedding survives more noise, so `noise_scale` is for this width


class ArDiffusionPlus(NarrowModel, Denoiser, Exportable):
    label = "ardiff-plus"
    default_sampler = "skip"
    default_steps = 2
    noise_schedule = "sqrt"
    timestep_function = "left-to-right"
    unused_network_keys = ("embedding_size",)

    class Options(NarrowModel.Options):
        noise_scale: float = Field(
            default=7.0, ge=0.1, le=100
        )  # F: the signal-to-noise ratio is divided by F²
        alignment_free: bool = True
        stretch: float = Field(default=1.5, ge=1.1, le=8)  # an alignment's positions for each token
        predicted_length: bool = True
        self_conditioning: bool = True
        neighbour_mixing: bool = True
        relative_positions: bool = True

        @model_validator(mode="after")
        def _length_comes_from_somewhere(self) -> Self:
            if not (self.alignment_free or self.predicted_length):
                raise ValueError(
                    "nothing would set the output's length. Keep alignment_free or predicted_length."
                )
            return self

    class Decoding(NarrowModel.Decoding):
        noise_temperature: float = Field(default=0.3, ge=0, le=10)
        blank_penalty: float = Field(default=1.5, ge=-100, le=100)

    timestep_table: Tensor  # f[t, n]
    alpha_bar: Tensor
    gains: Tensor  # [T, 1]: they fade z out where it no longer tells tokens apart
    time_waves: Tensor  # [T, WAVES]

    def __init__(self, blueprint: Blueprint, vocabulary: Vocabulary) -> None:
        super().__init__(blueprint, vocabulary)
        options, network = self.options, self.architecture.network
        D = network.width
        self.stretch = options.stretch if options.alignment_free else 1.0
        self.state_in, self.time_in = nn.Linear(D, D, bias=False), nn.Linear(WAVES, D)
        self.draft_in = nn.Linear(D, D, bias=False) if options.self_conditioning else None
        self.length = LengthPredictor(D) if options.predicted_length else None
        self.places = Places(D) if options.relative_positions else None
        mixed = self.layers if options.neighbour_mixing else ()
        self.neighbours = nn.ModuleList(Neighbours(D, network.heads) for _ in mixed)
        self.schedule = self.signal_left(blueprint)
        self.register_buffer("timestep_table", blueprint.tables["timesteps"], persistent=False)
        self.register_buffer("alpha_bar", self.schedule.float(), persistent=False)
        alpha_bar, T = self.alpha_bar[:, None], len(self.alpha_bar)
        self.register_buffer("gains", (alpha_bar / (alpha_bar + 8 / D)).sqrt(), persistent=False)
        self.register_buffer("time_waves", waves((torch.arange(T) / T).sqrt()), persistent=False)

    @classmethod
    def signal_left(cls, blueprint: Blueprint) -> Tensor:
        wider = math.sqrt(blueprint.architecture.network.width / _TUNED_WIDTH)
        return rescaled(blueprint.tables["alpha_bar"], blueprint.options.noise_scale * wider)

    @classmethod
    def cost(cls, blueprint: Blueprint, V: int, S: float, N: float) -> Cost:
        options = blueprint.options
        cost = super().cost(blueprint, V, S, N * options.stretch if options.alignment_free else N)
        return cost._replace(extra_training=cost.decoder)  # the first guess, which needs no gradient

    def lexicon(self) -> Lexicon:
        ids = self.writable_ids
        vectors = self.embedding(ids)
        # Centred, because a teacher's rare tokens all point one way.
        table = F.rms_norm(vectors - vectors.mean(0), vectors.shape[1:]).to(vectors.dtype)
        return Lexicon(ids, table, self.output_bias.gather(0, ids))

    def encode(self, batch: Batch) -> Memory:
        return self.exported.get("encode", super().encode)(batch)

    def text_lengths(self, memory: Memory) -> Tensor:
        """[B], in tokens. Without a prediction, every text gets the most room."""
        most = self.architecture.target_length - 2
        if self.length is None:
            return torch.full_like(memory.lengths, most, dtype=torch.float32)
        lengths = self.length(memory).detach()
        return lengths.where(lengths > 1, 1).clamp(max=most)  # NaN becomes 1 too

    def jitter(self, noise: RowNoise, temperature: float) -> Tensor:
        """[R]: the chance in each canvas's length."""
        return noise.uniform() if self.options.alignment_free else temperature * noise.normal()

    def canvas_lengths(self, text_lengths: Tensor, jitter: Tensor) -> Tensor:
        if self.options.alignment_free:
            return (text_lengths * (self.stretch + _STRETCH_SPREAD * (jitter - 0.5))).ceil().long() + 1
        return (text_lengths + jitter).round().long().clamp(1, self.architecture.target_length)

    def canvas(self, lengths: Tensor, L: Any, memory: Memory) -> Canvas:
        N, D = self.architecture.target_length, self.architecture.network.width
        n, lengths = torch.arange(L, device=self.device), lengths[:, None]
        inside, share = n < lengths, ((n + 0.5) / lengths).clamp(max=1)
        states = self.positions((n / self.stretch).long().clamp(max=N - 1)) * D**0.5
        if self.places is None:
            states = states.expand(*inside.shape, D)
        else:
            states = states + self.places(share, lengths - n, memory)
        padding = torch.where(inside, 0.0, -torch.inf)[:, None, None]
        biases = [padding + each.attention_bias(n) for each in cast(Iterable[Neighbours], self.neighbours)]
        columns = (share * N).long().clamp(max=N - 1)
        return Canvas(inside, columns, states, biases or [padding] * len(self.layers))

    def denoise(self, z: Tensor, f: Tensor, draft: Tensor, canvas: Canvas, memory: Memory) -> Tensor:
        """h [R, L, D], where h·tableᵀ + bias are z_0's logits. `draft` is an earlier E[z_0], or 0."""
        D = self.architecture.network.width
        x = canvas.states + self.state_in(z * self.gains[f]) + self.time_in(self.time_waves[f])
        x = self.dropout(x if self.draft_in is None else x + self.draft_in(draft))
        for i, (layer, source) in enumerate(self.layers_with(memory)):
            x = self.neighbours[i](x, canvas.inside) if self.neighbours else x
            x = layer(x, layer.project(x), canvas.biases[i], source, memory.bias)
        return self.final_norm(x).float() * (2 / D**0.5)  # near the size of a teacher's logits

    def _training_width(self, lengths: Tensor, text: Tensor) -> int:
        """The longest canvas. Asking an accelerator would make the host wait, so there it is a bound."""
        if not self.options.alignment_free:
            return text.shape[1]
        if lengths.device.type == "cpu":
            return int(lengths.max())
        longest = text.shape[1] if self.length is not None else self.architecture.target_length
        return math.ceil(max(2, self.stretch + _STRETCH_SPREAD) * (longest + 1))

    def loss(self, batch: Batch, noise: RowNoise) -> Tensor:
        """Cross-entropy of the prediction, over all alignments of the text, plus the error of its length."""
        memory, lexicon, target = self.encode(batch), self.lexicon(), batch.target
        ends = (target == self.vocabulary.end) | (target == PAD)
        text = (self.writable.cumsum(0) - 1)[target.masked_fill(ends, PAD)[:, 1:-1]]
        lengths = (text != PAD).sum(1).clamp(min=1)  # a tokenizer may leave nothing of a text
        if self.options.alignment_free:
            lengths = self.canvas_lengths(self.text_lengths(memory), self.jitter(noise, 1))
            lengths = lengths.maximum(shortest_canvas(text))
        L = self._training_width(lengths, text)
        lengths = lengths.clamp(max=L)
        canvas = self.canvas(lengths, L, memory)
        memory, inside = self.fold(memory, 2 * L), canvas.inside
        f = self.timestep_table[noise.integers(len(self.timestep_table))[:, None], canvas.columns]
        drafted = inside & (noise.uniform(1) < _DRAFTED)
        draft = torch.zeros(canvas.states.shape, device=self.device)
        with torch.no_grad():
            # The model's own guess, from the source alone, lays the text out and is the draft to correct.
            h = self.denoise(draft, torch.full_like(f, len(self.alpha_bar) - 1), draft, canvas, memory)
            tokens = (
                best_alignment(lexicon.scores(h, text), text, lengths)
                if self.options.alignment_free
                else text
            )
            z = add_noise(lexicon.table[tokens], self.alpha_bar[f], noise.normal(*draft.shape[1:]))
            if self.options.self_conditioning:
                draft, _ = only_where(drafted, partial(expect, table=lexicon.table, bias=lexicon.bias), h)
        h = self.denoise(z, f, draft, canvas, memory)
        loss = self._text_loss(h, text, inside, lexicon)
        if self.length is not None:
            loss = loss + ((self.length(memory) + 1) / (self._length_to_predict(text) + 1)).log().abs().sum()
        return loss

    def _length_to_predict(self, text: Tensor) -> Tensor:
        """A text full of repeats counts as longer, or its canvas would lack the blanks between them."""
        sizes = (text != PAD).sum(1)
        if not self.options.alignment_free:
            return sizes
        return sizes.maximum(shortest_canvas(text) / (self.stretch - _STRETCH_SPREAD / 2))

    def _text_loss(self, h: Tensor, text: Tensor, inside: Tensor, lexicon: Lexicon) -> Tensor:
        sizes = (text != PAD).sum(1).clamp(min=1)
        weights = inside / sizes[:, None]
        if not self.options.alignment_free:
            return weighted_nll(h, lexicon.table, lexicon.bias, text, weights)
        # An all-blank canvas's loss, less what the alignments gain over it: the softmax is never stored.
        blanks = torch.full_like(weights, BLANK, dtype=torch.long)
        scores = lexicon.scores(h, text)
        gain = log_sum_over_alignments(scores - scores[..., :1], text, inside.sum(1))
        return weighted_nll(h, lexicon.table, lexicon.bias, blanks, weights) - (gain / sizes).sum()

    def lay_out(self, memory: Memory, jitter: Tensor) -> Canvas:
        """The canvases to decode on, for a `jitter` [B, k]."""
        lengths = self.canvas_lengths(self.text_lengths(memory)[:, None], jitter).flatten()
        longest = lengths.max()  # on a CPU it stays a tensor, so that an export can follow it
        L = longest if self.device.type == "cpu" else bucket(int(longest), MAX_TOKENS, self.device)
        return self.canvas(lengths, L, memory)

    def _denoise_at(self, z: Tensor, f: Tensor, draft: Tensor, canvas: Canvas, memory: Memory) -> Tensor:
        return self.denoise(z, f[canvas.columns], draft, canvas, memory)

    def denoiser(self, request: Request) -> Callable[[Memory, RowNoise], Denoising]:
        settings, levels = self.Decoding(**request.family), self.blueprint.tables["timesteps"]
        steps, temperature = request.steps or 1, settings.noise_temperature
        grid = levels[even_grid(len(levels), steps)]
        timesteps = send(grid, self.device)
        ids, table, bias = self.lexicon()
        bias = bias - settings.blank_penalty * (ids == BLANK)
        lexicon, exported = Lexicon(ids, table, bias), self.exported
        lay_out, denoise = exported.get("lay_out", self.lay_out), exported.get("denoise", self._denoise_at)

        def step(
            z: Tensor, f: Tensor, draft: Tensor, canvas: Canvas, memory: Memory, drafts: bool
        ) -> list[Tensor]:
            h = denoise(z, f, draft, canvas, memory)
            *mean, tokens = only_where(canvas.inside, lambda h: lexicon.guess(h, drafts, exported), h)
            return [h, mean[0] if mean else draft, tokens]

        replayed, on_cpu = captured(step, self.device), self.device.type == "cpu"

        def begin(memory: Memory, noise: RowNoise) -> Denoising:
            canvas = lay_out(memory, self.jitter(noise, temperature).view(len(memory.states), -1))
            R, L = canvas.inside.shape
            folded = memory if exported else self.fold(memory, R // len(memory.states) * L * steps)
            h = draft = torch.zeros(canvas.states.shape, device=table.device)
            tokens = torch.full_like(canvas.columns, BLANK)

            def predict(z: Tensor, i: int, rounded: bool) -> Tensor:
                nonlocal h, draft, tokens
                unread = on_cpu and rounded and (i == steps - 1 or self.draft_in is None)
                h, draft, tokens = replayed(z, timesteps[i], draft, canvas, folded, not unread)
                return F.embedding(tokens, table) if rounded else draft

            # The text is the newest guess, so reading it needs no state.
            return Denoising(
                alpha_bar=self.schedule,
                timesteps=grid,
                columns=canvas.columns,
                draw_noise=lambda: noise.normal(L, table.shape[1]).mul_(temperature),
                predict=predict,
                tokens=lambda _: ids[collapse(tokens) if self.options.alignment_free else tokens],
                logits=lambda _: (h * table[tokens]).sum(-1) + bias[tokens],
                reads_noise=False,
            )

        return begin

    def graphs(self, batch: Batch, k: int) -> dict[str, Graph]:
        memory, lexicon = super().encode(batch), self.lexicon()
        B, S = batch.source.shape
        canvas = self.canvas(torch.full((B * k,), S + k), S + k, memory)
        z, h = canvas.states.sin(), canvas.states[:, 0].cos()
        return {
            "encode": Graph(super().encode, (batch,)),
            "lay_out": Graph(self.lay_out, (memory, torch.linspace(0.13, 0.91, B * k).view(B, k))),
            "denoise": Graph(self._denoise_at, (z, self.timestep_table[-2], z.flip(1), canvas, memory)),
            "logits": Graph(lexicon.logits, (h, lexicon.bias)),
            "mean": Graph(lexicon.mean, (lexicon.logits(h, lexicon.bias),)),
        }
