"""The wait for a sentence: `generate` beside CTranslate2's greedy search, from text to text on one thread."""

import statistics
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tokenizers
import torch

from ardiff.bench import peer
from ardiff.bench.machine import Gemm
from ardiff.core.errors import UserError, warn
from ardiff.core.parts import Choice
from ardiff.decoding.export import runtime, to_onnx
from ardiff.decoding.generator import Generator
from ardiff.families.ardiff_plus import ArDiffusionPlus
from ardiff.families.shared.text_model import TokenModel
from ardiff.models.architecture import Architecture
from ardiff.models.blueprints import build_model, make_blueprint
from ardiff.models.storage import save_model, vocabulary_of
from ardiff.nn.devices import describe
from ardiff.nn.settings import NetworkSettings
from ardiff.tokens.source_form import SourceForm
from ardiff.tokens.tokenizer import Tokenizer

TOKENS, STEPS = 24, 2
# Random drafts would all be rejected, so block diffusion's are made to miss at just these positions.
# It then takes the passes that a model trained on Multi30k needs for 24 tokens.
# An export takes more passes, of fewer rows.
_MISSED = 4, 5, 8, 12, 13, 16, 20
DRAFTING_PASSES = {"torch": 9, "onnxruntime": 12}
FAMILIES = {
    "ardiff-plus": "skip",
    "block-diffusion": "checked-drafts",
    "transformer": "greedy",
}  # and samplers
_PASSES = {"ardiff-plus": STEPS, "transformer": TOKENS}
_DRAFTING = "block-diffusion"
_SPECIALS = ["<pad>", "<s>", "</s>", "<mask>", "<unk>"]
_CPU = torch.device("cpu")
_TURN_SECONDS, _FEWEST_ROUNDS = 0.05, 3


class Shape(NamedTuple):
    width: int
    layers: int  # of the encoder, and of the decoder
    vocabulary: int
    seconds: float  # spent on timing each batch size

    @property
    def network(self) -> NetworkSettings:
        return NetworkSettings(width=self.width, encoder_layers=self.layers, decoder_layers=self.layers)


SHAPES = Shape(128, 2, 4000, 6), Shape(256, 6, 10_005, 14)  # as in the multi30k and iwslt14 presets
Engine = Callable[[list[str]], list[str]]


def _word_tokenizer(words: list[str]) -> tokenizers.Tokenizer:
    """A token for each word, so that texts have a known length."""
    backend = tokenizers.Tokenizer(
        tokenizers.models.WordLevel({word: i for i, word in enumerate(words)}, "<unk>")
    )
    backend.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    return backend


def _script_drafts(model: TokenModel) -> None:
    """Each position's vector drowns all else, so that the position alone decides what is predicted there.

    A draft is read at its token's position, and its check at the one before. They differ where the sign
    turns, and there the draft is rejected.
    """
    turns = (torch.arange(TOKENS + 1)[:, None] >= torch.tensor(_MISSED)).sum(1, keepdim=True)
    model.embedding.weight[-2] = -model.embedding.weight[-1]
    model.positions.weight.copy_((-1) ** turns * 1000 * model.embedding.weight[-1])


@torch.no_grad()
def _write_model(folder: Path, family: str, shape: Shape, tokenizer: Tokenizer) -> None:
    """Random weights, but for those that make it write `TOKENS` tokens, or lay out a canvas for as many."""
    architecture = Architecture(
        family=Choice(name=family),
        network=shape.network,
        source_form=SourceForm(),
        source_length=TOKENS,
        target_length=TOKENS + (2 if family == "ardiff-plus" else 1),
    )
    model = build_model(make_blueprint(architecture, home=None), vocabulary_of(tokenizer))
    assert isinstance(model, TokenModel)
    model.output_bias[1 : len(_SPECIALS)] = -100
    if isinstance(model, ArDiffusionPlus) and model.length is not None:
        model.length.bias.fill_(10)  # more than fits
    if family == _DRAFTING:
        _script_drafts(model)
    save_model(folder, model, tokenizer)


def _theirs(folder: Path, precision: str, backend: tokenizers.Tokenizer) -> Engine:
    translate = peer.translator(folder, precision, TOKENS)

    def run(sources: list[str]) -> list[str]:
        pieces = [["<s>", *row.tokens, "</s>"] for row in backend.encode_batch(sources)]
        return [" ".join(words) for words in translate(pieces)]

    return run


def _ours(
    home: Path, shape: Shape, tokenizer: Tokenizer, precisions: Sequence[str], exports: bool
) -> dict[tuple[str, str, str], Engine]:
    """By precision, family and engine. Each is what `ardiff.load` gives, before or after an export."""
    engines: dict[tuple[str, str, str], Engine] = {}
    for family, sampler in FAMILIES.items():
        folder = home / family
        _write_model(folder, family, shape, tokenizer)
        for engine in ["torch", *["onnxruntime"] * exports]:
            if engine == "onnxruntime":
                to_onnx.export(folder, precisions)
            for precision in precisions:
                generator = Generator.open(folder, "cpu")
                if generator.engine(precision) != engine:
                    raise UserError(f"the export of {family} could not be used. See the warning above.")
                settings: dict[str, Any] = {"steps": STEPS, "sampler": sampler, "precision": precision}
                engines[precision, family, engine] = partial(generator.generate, **settings)
    return engines


def _rates(engines: Sequence[Engine], batches: list[list[str]], seconds: float) -> list[float]:
    """Sentences per second of CPU time. The engines take short turns, so that they share any drift."""
    times: list[list[float]] = [[] for _ in engines]
    for engine in engines:
        engine(batches[0])
    began, rounds = time.process_time(), 0
    while rounds < _FEWEST_ROUNDS or time.process_time() - began < seconds:
        rounds += 1
        for engine, taken in zip(engines, times, strict=True):
            start, calls = time.process_time(), 0
            while (spent := time.process_time() - start) < _TURN_SECONDS:
                engine(batches[(rounds + calls) % len(batches)])
                calls += 1
            taken.append(spent / calls)
    return [len(batches[0]) / statistics.median(taken) for taken in times]


def _can_export() -> bool:
    try:
        runtime.library("onnx"), runtime.library("onnxruntime")
    except UserError as error:
        warn(f"the rows for exported models are left out, because {error}")
        return False
    return True


def _shape_rows(
    home: Path, shape: Shape, precisions: Sequence[str], exports: bool
) -> Iterator[dict[str, Any]]:
    words = [*_SPECIALS, *(f"w{i}" for i in range(len(_SPECIALS), shape.vocabulary))]
    backend, random = _word_tokenizer(words), np.random.default_rng(0)
    peer.write_model(home / "peer", shape.network, words)
    ours = _ours(home, shape, Tokenizer(_word_tokenizer(words)), precisions, exports)
    for precision in precisions:
        theirs = _theirs(home / "peer", precision, backend)
        keys = [key for key in ours if key[0] == precision]
        for batch in (1, 32):
            # The start and end tokens count among a source's.
            picks = random.integers(len(_SPECIALS), len(words), (32, batch, TOKENS - 2))
            batches = [[" ".join(words[i] for i in row) for row in rows] for rows in picks]
            gemm = Gemm(_CPU)
            gemm.sample(1)
            baseline, *rates = _rates([theirs, *(ours[key] for key in keys)], batches, shape.seconds)
            gemm.sample(1)
            for (_, family, engine), rate in sorted(
                zip(keys, rates, strict=True), key=lambda r: (r[0][1], -r[1])
            ):
                passes = DRAFTING_PASSES[engine] if family == _DRAFTING else _PASSES[family]
                assumed = f", if {TOKENS} tokens take {passes} passes" * (family == _DRAFTING)
                yield {
                    "name": f"{family}, width {shape.width}, batch {batch}, {precision}, {engine}{assumed}",
                    "family": family,
                    "width": shape.width,
                    "batch": batch,
                    "precision": precision,
                    "engine": engine,
                    "passes": passes,
                    "unit": "sentences/s",
                    "rate": rate,
                    "baseline": f"CTranslate2 {peer.library().__version__}, greedy",
                    "baseline_rate": baseline,
                    "gemm_gflops": gemm.gflops,
                    "hardware": describe(_CPU),
                }


def rows(precisions: Sequence[str] = ("fp32",), shapes: Sequence[Shape] = SHAPES) -> Iterator[dict[str, Any]]:
    """Within each shape, batch and family, the faster engine comes first."""
    peer.library()
    exports, threads = _can_export(), torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        for shape in shapes:
            with tempfile.TemporaryDirectory() as home:
                yield from _shape_rows(Path(home), shape, precisions, exports)
    finally:
        torch.set_num_threads(threads)
