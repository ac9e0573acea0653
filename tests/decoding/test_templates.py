"""Prefixes and templates."""

import re

import pytest
import torch

import tiny
from ardiff import UserError
from ardiff.core.parts import find
from ardiff.decoding.generator import Generator
from ardiff.decoding.steering import steering_for
from ardiff.decoding.templates import Template
from ardiff.models.model import Batch, Model
from ardiff.models.sampler import built_in_samplers
from tiny import SENTENCES

TOKENIZER = tiny.tokenizer()
GAP = 3


def generator(family):
    torch.manual_seed(0)
    return Generator(*tiny.with_tokenizer(family, target_length=20))


def ways(*families):
    return [(family, sampler) for family in families for sampler in built_in_samplers(find(Model, family))]


def steered(model, source, pieces, sampler=None):
    maker, templates = tiny.maker(model, sampler, steps=5), [Template(pieces)]
    run = steering_for(model, maker.request, templates)(model, maker.request, templates)
    ((_, tokens, _),) = maker._batches([source], range(1), lambda batch: run)
    return [token for token in tokens[0, 0].tolist() if token > 3]


@pytest.mark.parametrize(
    ("pieces", "room", "expected"),
    [
        ([[10], [13], []], 9, [10, GAP, GAP, 13, GAP, GAP]),
        ([[], [99, 14], [16]], 9, [GAP, GAP, GAP, 99, 14, GAP, 16]),
        ([[99], [98]], 9, [99, GAP, GAP, GAP, GAP, 98]),
        ([[], [98, 99], []], 9, [GAP, GAP, 98, 99, GAP, GAP]),
        ([[10, 11, 12], [13, 14, 15]], 9, [10, 11, 12, GAP, 13, 14, 15]),
        ([[10, 11, 12, 13, 14, 15], []], 9, [10, 11, 12, 13, 14, 15]),
        ([[10], [13], []], 3, [10, GAP, 13]),
    ],
)
def test_a_gap_takes_the_length_that_the_draft_gives_it(pieces, room, expected):
    assert Template(pieces).laid_out([10, 11, 12, 13, 14, 15], room, GAP) == expected


@pytest.mark.parametrize(
    ("family", "sampler"), ways("transformer", "block-diffusion", "lstm", "cmlm", "genie")
)
def test_each_output_begins_with_its_own_prefix(family, sampler):
    model, prefixes = generator(family), ["zwei Katzen", "", "ja", "wir sehen heute den", "er"]
    for k in (1, 3):
        texts = model.generate(SENTENCES, 3, k, sampler=sampler, prefix=prefixes)
        assert all(map(str.startswith, texts, prefixes)) and texts != prefixes
    assert model.generate(SENTENCES[3:4], 3, 3, sampler=sampler, prefix=prefixes[3]) == texts[3:4]


@pytest.mark.parametrize(
    ("family", "sampler"),
    [*ways("cmlm", "ardiff", "seqdiffuseq", "cdcd"), ("inst", "edit"), ("levt", "edit")],
)
def test_every_candidate_follows_its_template(family, sampler):
    model, templates = generator(family), ["___ Hund ___.", "er ___ 7", "", "ja ___ im Garten ___", "___ja"]
    request = model.request(sampler, 3, {})
    pools = model.pools(["", *SENTENCES], 3, request, model.templates(6, None, ["er ___", *templates]))
    assert next(pools) == [""] * 3
    for template, pool in zip(templates, pools, strict=True):
        pattern = ".*".join(map(re.escape, re.split(" ?___", template or "___")))
        assert all(re.fullmatch(pattern.replace("*\\ ", "* ?"), text) for text in pool), (template, pool)


def test_a_prefix_holds_under_a_coverage_penalty():
    (text,) = generator("brnn-copynet").generate(["ein Hund"], k=3, prefix="wir sehen", coverage_penalty=1)
    assert text.startswith("wir sehen")


@torch.inference_mode()
@pytest.mark.parametrize("sampler", ["greedy", "checked-drafts"])
def test_the_text_after_a_prefix_is_what_the_model_makes_of_it(sampler):
    model, source, text = generator("block-diffusion")._model, [1, 7, 8, 2], [1, 20, 21, 22]
    model.output_bias[:4] -= 100
    memory = model.encode(Batch(torch.tensor([source]), torch.empty(1, 0)))
    while len(text) < 20:
        text.append(int(model.logits(model.states(torch.tensor([text]), memory))[0, -1].argmax()))
    assert steered(model, source, [text[1:4], []], sampler) == text[1:]


@pytest.mark.parametrize("family", ["cmlm", "ardiff"])
def test_a_model_that_copies_fills_the_gaps_around_a_changed_token(family):
    sources = [source for source in tiny.copying_pairs().sources if len(source) >= 8][:10]
    right = 0
    for source in sources:
        wanted = [*source[1:3], 4 + source[3] % 20, *source[4:-1]]
        right += steered(tiny.copier(family), source, [[], wanted[2:4], wanted[-1:]]) == wanted
    assert right >= 7


@pytest.mark.parametrize(
    ("family", "given", "message"),
    [
        ("transformer", {"template": "___ Hund"}, "transformer family writes from left to right"),
        ("ardiff-plus", {"prefix": "er"}, "this ardiff-plus model can keep neither"),
        ("fitted", {"template": "er ___"}, "with a full canvas"),
        ("levt", {"prefix": "er", "sampler": "constrained"}, "has words of its own to keep"),
        ("transformer", {"prefix": "er er", "no_repeat_ngram": 1}, "the sampler beam forbids a prefix"),
        ("fast", {"template": "___ Hund"}, "reads only the words to the left"),
        ("cmlm", {"template": "er"}, "the template has no gap"),
        (
            "cmlm",
            {"prefix": ["er", "7" * 18]},
            "prefix 2 takes 19 tokens, but the model writes at most 18",
        ),
        ("cmlm", {"prefix": ["er"]}, "a list of 2"),
        ("cmlm", {"prefix": ["er", 3]}, "prefix 2 must be text"),
        ("cmlm", {"prefix": "er", "template": "___"}, "both a prefix and a template"),
    ],
)
def test_what_cannot_be_kept_is_refused(family, given, message):
    with pytest.raises(UserError, match=message):
        generator(family).generate(SENTENCES[:2], **given)


def test_the_fast_recipe_goes_on_after_a_prefix_within_which_it_would_have_ended():
    model = tiny.sensitive(tiny.model("fast", 24))
    model.output_bias.data[7] += 100
    end_at_once = torch.cat([1000 * model.embeddings[1:3].detach(), torch.zeros(8, 8)])
    model.project_out.register_forward_hook(lambda *call: call[-1] + end_at_once)
    assert steered(model, [1, 9, 2], [[], []]) == []
    assert steered(model, [1, 9, 2], [[10, 11], []]) == [10, 11, 7]


@pytest.mark.parametrize("family", [*tiny.FAMILIES, "checkpoint-drafts"])
def test_every_family_keeps_a_prefix_or_refuses_by_name(family):
    try:
        (text,) = generator(family).generate(["ein Hund"], 2, prefix="wir sehen")
    except UserError as error:
        assert f"this {family} model can keep neither" in str(error)
    else:
        assert text.startswith("wir sehen")
