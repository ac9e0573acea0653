"""Small models and corpora for tests that run in this process."""

import functools
import os
from pathlib import Path

import torch
from filelock import FileLock

import checkpoints
from ardiff.bench.workload import RandomPairs
from ardiff.core.parts import Choice, names
from ardiff.decoding.candidates import CandidateMaker
from ardiff.models.architecture import Architecture, CheckpointSettings, Vocabulary
from ardiff.models.blueprints import build_model, make_blueprint
from ardiff.models.model import Batch
from ardiff.models.sampler import make_request
from ardiff.nn.randomness import RowNoise
from ardiff.nn.settings import NetworkSettings
from ardiff.tokens.tokenizer import Tokenizer
from ardiff.training.settings import TrainingSettings
from ardiff.training.trainer import Trainer

CPU = torch.device("cpu")
FAMILIES = names("families", None)
# A fitted canvas, the fast recipe, and block diffusion on a pretrained checkpoint, have code of their own.
VARIANTS = {"fitted": {"name": "ardiff", "canvas": "fitted"}, "checkpoint-drafts": "block-diffusion"}
VARIANTS["fast"] = {"name": "ardiff", "recipe": "fast"}
MODELS = [*FAMILIES, *VARIANTS]
ON_CHECKPOINTS = ["pretrained", "checkpoint-drafts"]
# The transformers library reads its masks on the host, so its networks do wait for an accelerator.
NEVER_WAITING = [name for name in MODELS if name not in ON_CHECKPOINTS]
SENTENCES = ["ein Hund", "zwei Katzen schlafen im Garten", "er liest", "wir sehen heute den alten Mann", "ja"]
_COPYING_BUDGETS = {
    "brnn-copynet": {"steps": 300},
    "checkpoint-drafts": {"steps": 150},
    "fast": {"steps": 100},
    "inst": {"steps": 300, "batch_size": 64},
    "meanpooling-copynet": {"steps": 300},
    "pretrained": {"steps": 300},
    "trans-copynet": {"steps": 60},
}
_SMALLER = [{"name": "cnat", "codes": 8}, {"name": "inat", "training_passes": 2}]


def architecture(family="ardiff", target_length=10, **network):
    shape = {"width": 32, "heads": 2, "encoder_layers": 2, "decoder_layers": 2, "embedding_size": 8}
    return Architecture(
        family=Choice.model_validate(family),
        network=NetworkSettings(**{**shape, "dropout": 0.0, "attention_dropout": 0.0, **network}),
        source_length=48,
        target_length=target_length,
    )


def model(family="ardiff", tokens=300, **settings):
    choice = next((variant for name, variant in VARIANTS.items() if name == family), family)
    choice = next((small for small in _SMALLER if small["name"] == family), choice)
    shape = architecture(choice, **settings)
    if family in ON_CHECKPOINTS:
        shape = shape.model_copy(update={"checkpoint": CheckpointSettings(name=str(checkpoints.folder()))})
    made = build_model(make_blueprint(shape), Vocabulary(size=tokens, start=1, end=2, mask=3))
    if family == "fitted":
        made.prepare(copying_pairs())
    return made


def maker(model, sampler=None, steps=4, tokenizer=None, **settings):
    return CandidateMaker(model, tokenizer, make_request(model.blueprint, sampler, steps, settings))


def decode(model, sources, k=1, sampler=None, steps=4, **settings):
    """Each source's k candidates, as lists of tokens without the special ones."""
    found = dict(maker(model, sampler, steps, **settings).tokens(sources, range(k)))
    return [[[token for token in row if token > 3] for row in found[i].tolist()] for i in range(len(sources))]


@functools.cache
def copier(name):
    """A model that has learned to copy its source. Never to be changed. The workers of a run share them."""
    if "TRAINED_COPIERS" not in os.environ:
        return _train_copier(name)
    path, made = Path(os.environ["TRAINED_COPIERS"], name), model(name, 24)
    with FileLock(f"{path}.lock"):
        if not path.exists():
            torch.save(_train_copier(name).state_dict(), path)
    made.load_state_dict(torch.load(path))
    return made.eval().requires_grad_(False)


def _train_copier(name):
    budget = {"steps": 180, "batch_size": 16} | _COPYING_BUDGETS.get(name, {})
    settings = TrainingSettings(**budget, optimizer="muon", learning_rate=0.015, clip_norm=1.0)
    learner = model(name, 24)
    if name == "checkpoint-drafts":
        learner.start_from(copier("pretrained").state_dict())
        learner.prepare(copying_pairs())
    trainer = Trainer(learner, copying_pairs(), settings, seed=0)
    for step in range(settings.steps):
        trainer.step(step)
    return trainer.up_to_date_average()


def sensitive(model):
    """A new encoder's weights are so small that the output would hardly depend on the source."""
    generator = torch.Generator().manual_seed(1)
    with torch.no_grad():
        for name, weight in model.named_parameters():
            if "norm" not in name:
                weight += 0.2 * torch.randn(weight.shape, generator=generator)
    return model.eval()


@functools.cache
def tokenizer():
    return Tokenizer.train(SENTENCES * 3, 300)


def with_tokenizer(name, **settings):
    """An untrained model, and a tokenizer that fits it."""
    words = model(name).blueprint.checkpoint.tokenizer if name in ON_CHECKPOINTS else tokenizer()
    return sensitive(model(name, words.vocab_size, **settings)), words


def noise(rows, key=0):
    return RowNoise.for_rows([key], range(rows), CPU)


def copying_pairs(count=64, tokens=20):
    """Each target is its source: a start token, up to 8 others and an end token."""
    pairs = RandomPairs(count, architecture())
    pairs.sources = pairs.targets = [[1, *(4 + t % tokens for t in row[:40:5]), 2] for row in pairs.sources]
    pairs.source_lengths[:] = pairs.target_lengths[:] = [len(row) for row in pairs.sources]
    return pairs


def batch(rows=6):
    return Batch(*map(torch.from_numpy, copying_pairs().padded(range(rows))))


def gradients(model):
    return {name: weight.grad.clone() for name, weight in model.named_parameters() if weight.requires_grad}


def sums(model):
    """All that a step adds up over its passes and processes."""
    return gradients(model) | {f"tally {i}": tally.clone() for i, tally in enumerate(model.tallies())}
