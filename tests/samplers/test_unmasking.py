"""MDLM's and RDM's samplers, beside mask-predict, on a model whose confidence is scripted."""

from types import SimpleNamespace

import pytest
import torch

import tiny
from ardiff.samplers.mask_predict import MaskPredict
from ardiff.samplers.mdlm import Mdlm
from ardiff.samplers.rdm import Rdm

MASK = 3


def watch(sampler, sureness, length, steps, sources=1):
    """Each pass's input [sources, length], and the output. Pass i proposes the token 10 + i everywhere."""
    seen = []

    def fill(encoded, tokens, wanted):
        seen.append(tokens[:, 1:-1].clone())
        scores = torch.tensor([0, *sureness(len(seen) - 1), 0.0]).expand(tokens.shape)
        return scores * wanted, (9 + len(seen)) * wanted

    model = SimpleNamespace(
        vocabulary=SimpleNamespace(start=1, end=2, mask=MASK),
        likeliest_lengths=lambda encoded: torch.full((sources, 1), length),
        fill=fill,
    )
    *_, last = sampler().prepare(model, SimpleNamespace(steps=steps))(None, tiny.noise(sources), 1)
    return torch.stack([*seen, last.tokens()[:, 1:-1]])


def test_mdlm_never_alters_a_revealed_token_and_ignores_confidence():
    states = watch(Mdlm, lambda i: [-1, -2, -3, -4], 4, 5, sources=2000)
    assert (states == watch(Mdlm, lambda i: [-4, -3, -2, -1], 4, 5, sources=2000)).all()
    before, after = states[:-1], states[1:]
    assert (after == before)[before != MASK].all()
    # From t to s = t − 1/5, the share (t − s) / t of the masks is revealed.
    revealed = [(s[t == MASK] != MASK).float().mean().item() for t, s in zip(before, after, strict=True)]
    assert revealed == pytest.approx([1 / 5, 1 / 4, 1 / 3, 1 / 2, 1], abs=0.03)


def test_rdm_masks_a_kept_token_whose_fresh_score_fell_where_mask_predict_keeps_the_old_score():
    def sureness(i):
        return [-0.1 if i == 0 else -9, -1, -2]

    rdm, cmlm = (watch(sampler, sureness, 3, 3)[:, 0].tolist() for sampler in (Rdm, MaskPredict))
    assert rdm == [[MASK] * 3, [10, MASK, MASK], [MASK, 11, 11], [12, 11, 11]]
    assert cmlm == [[MASK] * 3, [10, MASK, MASK], [10, 11, MASK], [10, 11, 12]]


def test_rdms_masks_fall_as_a_cosine():
    states = watch(Rdm, lambda i: [-n for n in range(20)], 20, 4)
    assert (states == MASK).sum((1, 2)).tolist() == [20, 18, 14, 7, 0]
