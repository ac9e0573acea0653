"""Candidate texts for sources, in batches sized to the device."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ardiff.core.errors import UserError, warn
from ardiff.core.limits import PAD
from ardiff.models.interfaces import Exportable, NextToken
from ardiff.models.memory import Footprint, room_for
from ardiff.models.model import Batch, Model
from ardiff.models.request import Request
from ardiff.models.sampler import Run, prepare_sampler
from ardiff.nn.acceleration import compiling, with_int8_layers
from ardiff.nn.devices import autocast, bucket, card_kernels, send
from ardiff.nn.randomness import RowNoise, derive_key
from ardiff.tokens.source_form import likeness
from ardiff.tokens.tokenizer import Tokenizer

# Sizes in activations: rows × positions × width.
_BATCH = {"cpu": 2**18, "mps": 2**22, "cuda": 2**25}  # on a CPU, a layer's working set then stays in cache
_WINDOW = {"cpu": 2**21, "mps": 2**24, "cuda": 2**25}
_GPU_BYTES_PER_ACTIVATION = 400  # a feed-forward layer's temporaries, with room to spare


def _rows(model: Model, activations: int) -> int:
    if model.decoding_rows:
        return model.decoding_rows
    architecture = model.architecture
    if isinstance(model, NextToken) and model.device.type == "cpu":
        activations *= 8  # it computes one position at a time
    return max(1, activations // (architecture.target_length * architecture.network.width))


def rows_per_batch(model: Model) -> int:
    activations = _BATCH.get(model.device.type, _BATCH["mps"])
    if model.device.type == "cuda":
        memory = torch.cuda.get_device_properties(model.device).total_memory
        activations = min(activations, memory // _GPU_BYTES_PER_ACTIVATION)
    return _rows(model, activations)


Steer = Callable[[list[int]], Run]  # from the indices of a batch's sources, to what decodes just that batch


class Pool(NamedTuple):
    texts: list[str]
    passes: list[float]  # of each text; empty if the sampler does not count them


class CandidateMaker:
    """Candidate j of a source depends on the seed, the source's tokens and j, and on no other source."""

    def __init__(self, model: Model, tokenizer: Tokenizer | None, request: Request) -> None:
        self.precision = model.precision_for(request.precision)
        exported = isinstance(model, Exportable) and model.exported  # at the precision that was asked for
        model = model.for_decoding(self.precision)
        self.model = with_int8_layers(model) if self.precision == "int8" and not exported else model
        self.tokenizer, self.request = tokenizer, request
        self.rows = rows_per_batch(model)
        self.footprint, self.room = Footprint.of(model.blueprint, model.vocabulary.size), room_for(model)
        self.sources_cut = 0
        with self.computing():
            self.run = prepare_sampler(self.model, request)

    @contextmanager
    def computing(self) -> Iterator[None]:
        precision, device = self.precision, self.model.device
        with (
            torch.inference_mode(),
            card_kernels(precision, device),
            autocast(precision, device),
            compiling(self.request.compile),
        ):
            yield

    def window(self, k: int) -> int:
        """How many sources are saved, shown and sharded together. Unequal cards must agree on it."""
        return max(1, _rows(self.model, _WINDOW.get(self.model.device.type, _WINDOW["mps"])) // k)

    def pools(self, sources: Sequence[str], candidates: range, steer: Steer | None = None) -> list[list[str]]:
        """The texts of the numbered candidates of each source. A blank source gives blank ones."""
        return [pool.texts for pool in self.counted_pools(sources, candidates, steer)]

    def counted_pools(
        self, sources: Sequence[str], candidates: range, steer: Steer | None = None
    ) -> list[Pool]:
        assert self.tokenizer is not None
        present = [i for i, source in enumerate(sources) if likeness(source)]
        encoded, cut = self.model.architecture.encode(self.tokenizer, [sources[i] for i in present])
        self.sources_cut += cut
        pools = [Pool([""] * len(candidates), []) for _ in sources]
        steer_present = steer and (lambda batch: steer([present[index] for index in batch]))
        for batch, tokens, passes in self._batches(encoded, candidates, steer_present):
            counts = [[] for _ in batch] if passes is None else passes.tolist()
            for index, rows, counted in zip(batch, tokens.tolist(), counts, strict=True):
                pools[present[index]] = Pool(self.tokenizer.decode(rows), counted)
        return pools

    def tokens(self, sources: Sequence[list[int]], candidates: range) -> Iterator[tuple[int, Tensor]]:
        """Each source's index and its tokens [k, length], longest source first."""
        for batch, tokens, _ in self._batches(sources, candidates):
            yield from zip(batch, tokens, strict=True)

    def _batches(
        self, sources: Sequence[list[int]], candidates: range, steer: Steer | None = None
    ) -> Iterator[tuple[list[int], Tensor, Tensor | None]]:
        waiting = sorted(range(len(sources)), key=lambda i: -len(sources[i]))
        while waiting:
            # The encoder's activations count too, where sources are longer than their candidates together.
            S, k = len(sources[waiting[0]]), len(candidates)
            quickest = self.rows // max(k, S // self.model.architecture.target_length)
            batch = waiting[: max(1, min(quickest, self.room // self.footprint.decoding(S, k)))]
            try:
                run = steer(batch) if steer else self.run
                tokens, passes = self._decode(run, [sources[i] for i in batch], candidates)
            except torch.OutOfMemoryError:
                if self.rows == 1:
                    raise UserError(
                        "out of memory on a single source. Lower k, or use a larger device."
                    ) from None
                self.rows //= 2
                warn(f"out of memory; going on with batches of {self.rows} candidates.")
                continue
            del waiting[: len(batch)]
            yield batch, tokens, passes

    def encode(self, sources: list[list[int]]) -> object:
        device = self.model.device
        width = bucket(max(map(len, sources)), self.model.architecture.source_length, device)
        rows = np.array([row + [PAD] * (width - len(row)) for row in sources], np.int64)
        padded = send(torch.from_numpy(rows), device)
        return self.model.encode(Batch(padded, padded[:, :0]))

    def noise(self, sources: list[list[int]], candidates: range) -> RowNoise:
        keys = [derive_key(self.request.seed, source) for source in sources]
        return RowNoise.for_rows(keys, candidates, self.model.device)

    def _decode(self, run: Run, sources: list[list[int]], candidates: range) -> tuple[Tensor, Tensor | None]:
        """Tokens [B, k, length] on the CPU, and passes [B, k] if the sampler counts them."""
        size = len(candidates) if self.request.ranked else max(1, self.rows // len(sources))
        made, counts = [], []
        with self.computing():
            encoded = self.encode(sources)
            for part in (candidates[first : first + size] for first in range(0, len(candidates), size)):
                (last,) = deque(run(encoded, self.noise(sources, part), len(part)), maxlen=1)
                made.append(last.tokens().unflatten(0, (len(sources), len(part))))
                if last.passes is not None:
                    counts.append(last.passes.unflatten(0, (len(sources), len(part))))
            passes = torch.cat(counts, 1) if counts else None
            if len(made) == 1:
                return made[0].cpu(), passes
            width = max(tokens.shape[2] for tokens in made)
            return torch.cat([F.pad(t, (0, width - t.shape[2]), value=PAD) for t in made], 1).cpu(), passes
