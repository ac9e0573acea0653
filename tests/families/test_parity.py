"""The authors' own numbers, from their code on a tiny network with random weights."""

from functools import partial
from types import SimpleNamespace

import pytest
import torch
from safetensors.torch import load_file

import tiny
from ardiff.diffusion.losses import Draws, embedding_loss
from ardiff.diffusion.schedule import add_noise
from ardiff.diffusion.timestep import skip_grid
from ardiff.models.architecture import Vocabulary
from ardiff.models.authors_checkpoints import convert_release
from ardiff.models.model import Batch


@pytest.fixture(scope="module")
def model(parity_dir):
    vocabulary = Vocabulary(size=32, start=1, end=2, mask=3)
    return convert_release(parity_dir / "weights.safetensors", vocabulary, 6, 2.0).requires_grad_(False)


@pytest.fixture(scope="module")
def theirs(parity_dir):
    return load_file(parity_dir / "expected.safetensors")


def batch(theirs):
    return Batch(theirs["source"], theirs["target"])


def assert_same(ours, expected):
    torch.testing.assert_close(ours, expected, atol=1e-4, rtol=0)


def test_encoder(model, theirs):
    assert_same(model.encode(batch(theirs)).memory.states, theirs["encoder_output"])


def test_forward_process_and_denoiser(model, theirs):
    f = theirs["train.timesteps"]
    assert all((model.timestep_table == row).all(1).any() for row in f)
    z_0 = (
        model.embedding(theirs["target"]) + (1 - model.alpha_bar[0]).sqrt() * theirs["train.embedding_noise"]
    )
    assert_same(add_noise(z_0, model.alpha_bar[f], theirs["train.noise"]), theirs["train.z_t"])
    prediction = model.denoise(theirs["train.z_t"], model.times(f), model.encode(batch(theirs)).memory)
    assert_same(prediction, theirs["train.prediction"])


def test_loss_of_each_token(model, theirs):
    f, *noises = (theirs[f"train.{name}"] for name in ("timesteps", "embedding_noise", "noise"))
    denoise = partial(model.denoise, times=model.times(f), memory=model.encode(batch(theirs)).memory)
    loss = partial(embedding_loss, denoise, model.codes, theirs["target"])
    draws = Draws(f, model.alpha_bar[f], *noises)
    losses = [loss(only, model.alpha_bar, draws)[0] for only in torch.eye(12).view(12, 2, 6)]
    assert_same(torch.stack(losses).view(2, 6), theirs["train.loss"])

    levels = (model.timestep_table == f[:, None]).all(2).int().argmax(1)
    their_noise = SimpleNamespace(integers=lambda _: levels, normal=lambda *_: noises.pop(0))
    assert_same(model.loss(batch(theirs), their_noise), theirs["train.loss"].mean(1).sum())


def test_sampler(model, theirs):
    assert torch.equal(model.timestep_table[skip_grid(2006, 4)[:-1]], theirs["sample.timesteps"])
    encoded = model.encode(batch(theirs))

    class TheirNoise:
        def __init__(self):
            self.draws = iter([theirs["sample.start"], *theirs["sample.noise"]])

        def __len__(self):
            return 2

        def normal(self, *shape):
            return next(self.draws)

    *_, last = tiny.maker(model, steps=4).run(encoded, TheirNoise(), 1)
    assert_same(last.tokens.args[0], theirs["sample.end"])
    assert torch.equal(last.tokens(), theirs["sample.tokens"])


def test_an_averaged_checkpoint_reads_tokens_out_with_its_own_table(parity_dir, theirs, tmp_path):
    weights = load_file(parity_dir / "weights.safetensors")
    weights["lm_head.weight"] = weights["word_embedding.weight"].flip(0)
    torch.save({"model_dict": weights}, tmp_path / "averaged")
    vocabulary = Vocabulary(size=32, start=1, end=2, mask=3)
    model = convert_release(tmp_path / "averaged", vocabulary, 6, 2.0, word_separator="#")
    with torch.inference_mode():
        *_, last = tiny.maker(model).run(model.encode(batch(theirs)), tiny.noise(2), 1)
        logits = last.tokens.args[0] @ weights["lm_head.weight"].T + weights["lm_head.bias"]
        assert torch.equal(last.tokens(), logits.argmax(-1))
    words = tiny.tokenizer()
    assert model.architecture.encode(words, ["er  liest"]) == words.encode(
        ["er#liest"], model.architecture.source_length
    )
