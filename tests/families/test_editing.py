"""What sets InsT, LevT and ConstLeven apart. The contract test covers the rest."""

import copy
import math
from itertools import pairwise

import pytest
import torch
import torch.nn.functional as F

import tiny
from ardiff.families import inst, levt
from ardiff.models.blueprints import build_model, make_blueprint
from ardiff.models.model import Batch
from ardiff.models.storage import vocabulary_of
from ardiff.nn.drafts import Draft
from ardiff.tokens.tokenizer import Tokenizer

A, B, C, D, X, MASK = 4, 5, 6, 7, 8, 3


def untrained(name, **settings):
    return tiny.sensitive(tiny.model(name, 40, **settings)).requires_grad_(False)


def rounds(model, source, sampler="edit", steps=20, **settings):
    """The text after each round, and the passes that all of them took."""
    maker = tiny.maker(model, sampler, steps, **settings)
    with maker.computing():
        _, *found = maker.run(maker.encode([source]), maker.noise([source], range(1)), 1)
    return [[t for t in step.tokens()[0].tolist() if t > MASK] for step in found], found[-1].passes.item()


def choosing(classes, count):
    """Logits [1, N, count] that prefer each position's class by 1."""
    return F.one_hot(torch.tensor([classes]), count).float()


def centre_picker(target):
    model, whole = untrained("inst", target_length=20), [1, *target, 2]

    def slot_states(draft, memory):
        places = [whole.index(token) for token in draft.tokens[0].tolist() if token]
        centres = [whole[(a + b) // 2] if b - a > 1 else 0 for a, b in pairwise(places)]
        return choosing(centres + [0] * (20 - len(centres)), 40)

    model.slot_states, model.logits = slot_states, lambda states: states
    return model


@pytest.mark.parametrize("n", [1, 2, 3, 4, 7, 8, 15, 16])
def test_inst_builds_a_text_in_logarithmically_many_rounds_if_it_picks_centres(n):
    target = list(range(4, 4 + n))
    texts, passes = rounds(centre_picker(target), [1, A, 2])
    inserting = math.floor(math.log2(n)) + 1
    assert texts[inserting - 1 :] == [target, target] and passes == inserting + 1  # then all slots decline
    for before, after in pairwise(texts[:inserting]):
        assert before != after and before == [token for token in after if token in before]


def test_a_penalty_makes_insts_slots_take_tokens_that_they_would_decline():
    mild, harsh = (rounds(centre_picker([A]), [1, A, 2], steps=2, empty_penalty=p)[0] for p in (0.9, 1.1))
    assert (len(mild[-1]), len(harsh[-1])) == (1, 3)


def test_insts_loss_favours_each_spans_centre_and_asks_nothing_of_a_complete_slot(monkeypatch):
    model = untrained({"name": "inst", "centre_temperature": 2.0})
    batch = Batch(torch.tensor([[1, A, 2]]), torch.tensor([[1, 10, 11, 12, A, B, 13, 14, 2, 0]]))
    monkeypatch.setattr(inst, "randomly_missing", lambda reference, noise: reference.tokens >= 10)
    states = model.states(torch.tensor([[1, A, B, 2]]), model.encode(batch).memory)[0]
    logits = model.logits(model.slot(torch.cat([states[:-1], states[1:]], 1)))
    wanted, side = torch.zeros(3, 40), math.exp(-1 / 2)
    wanted[0, 10:13] = torch.tensor([side, 1, side]) / (1 + 2 * side)
    wanted[1, 0], wanted[2, 13:15] = 1, 0.5
    expected = F.cross_entropy(logits, wanted, label_smoothing=0.1)
    torch.testing.assert_close(model.loss(batch, tiny.noise(1)), expected)


def test_with_perfect_heads_levt_mends_a_text_in_one_round_and_then_leaves_it():
    model, whole = untrained("levt"), [1, A, B, C, D, 2]

    def insertion_logits(tokens, memory):
        places = [whole.index(token) for token in tokens[0].tolist() if token]
        return choosing([b - a - 1 for a, b in pairwise(places)] + [0] * (11 - len(places)), 9)

    model.deletion_logits = lambda tokens, memory: F.one_hot((tokens == X).long(), 2)
    model.insertion_logits = insertion_logits
    model.states, model.logits = lambda tokens, memory: choosing(whole + [0] * 4, 40), lambda states: states
    encoded = model.encode(Batch(torch.tensor([[1, A, 2]]), None))
    draft = Draft.free(torch.tensor([[1, A, X, D, 2, 0, 0, 0, 0, 0]]))
    for passes in (3, 2):  # the second round has nothing to fill
        draft, taken = model.edit(encoded, torch.arange(1), draft, 0.0)
        assert draft.tokens.tolist() == [whole + [0] * 4] and taken.item() == passes
    assert model.edit(encoded, torch.arange(1), draft, 1.1)[0].tokens.all()  # no slot stays empty


def test_levt_learns_to_delete_only_those_of_its_own_fillings_that_no_shortest_script_keeps(monkeypatch):
    model = untrained("levt")
    batch = Batch(torch.tensor([[1, A, 2]]), torch.tensor([[1, A, B, C, D, 2]]))
    missing = torch.tensor([[0, 0, 1, 1, 0, 0]]).bool()
    monkeypatch.setattr(levt, "randomly_missing", lambda reference, noise: missing)
    attempt, memory = torch.tensor([[1, A, C, X, D, 2]]), model.encode(batch).memory  # C is a place early
    model.likeliest = lambda states, wanted: attempt.where(wanted, 0)
    counts = model.insertion_logits(torch.tensor([[1, A, D, 2]]), memory)[0, :3]
    tokens = model.logits(model.states(torch.tensor([[1, A, MASK, MASK, D, 2]]), memory))[0, 2:4]
    expected = (
        F.cross_entropy(counts, torch.tensor([0, 2, 0]), label_smoothing=0.01)
        + F.cross_entropy(tokens, torch.tensor([B, C]), label_smoothing=0.1)
        + F.cross_entropy(model.deletion_logits(attempt, memory)[0, 1:5], torch.tensor([0, 0, 1, 0]))
    )
    torch.testing.assert_close(model.loss(batch, tiny.noise(1)), expected)


@pytest.mark.parametrize("name", ["inst", "levt"])
def test_the_passes_that_are_reported_are_those_that_the_decoder_makes(name):
    model, sources, calls, alone = copy.deepcopy(tiny.copier(name)), tiny.copying_pairs().sources[:6], [], []
    ((order, _, together),) = tiny.maker(model, steps=20)._batches(sources, range(2))
    model.layers[0].register_forward_hook(lambda *_: calls.append(1))
    for index in order:
        calls.clear()
        tiny.decode(model, [sources[index]], steps=20)
        alone.append(len(calls))
    assert together.sum(1).tolist() == alone and 1 < min(alone) <= max(alone) < 20


def hostile_levt(tokenizer, length):
    """It would delete every token, and put an X into every slot."""
    model = build_model(make_blueprint(tiny.architecture("levt", length)), vocabulary_of(tokenizer)).eval()
    model.deletion_logits = lambda tokens, memory: choosing([1] * length, 2)
    model.insertion_logits = lambda tokens, memory: choosing([1] * length, 2)
    model.likeliest = lambda states, wanted: wanted * tokenizer.split(["X"])[0][-1]
    return model


@pytest.fixture(params=["bpe", "wordpiece"])
def tokenizer(request, tmp_path):
    if request.param == "bpe":
        return Tokenizer.train(["dog X", "fris bee", "cat"], 300)
    pieces = "[PAD] [CLS] [SEP] [MASK] [UNK] x dog fris ##b ##ee cat ##ch"
    (tmp_path / "vocab.txt").write_text("\n".join(pieces.split()))
    return Tokenizer.load(tmp_path / "vocab.txt")


def written(tokenizer, length, sampler):
    maker = tiny.maker(hostile_levt(tokenizer, length), sampler, tokenizer=tokenizer)
    maker.rows = 1  # two batches
    return maker.pools(["dog frisbee catch"] * 2, range(1))[0][0].lower()


def test_constleven_keeps_every_concept_whole_and_in_order(tokenizer):
    assert len(tokenizer.split(["frisbee"])[0]) > 1
    assert written(tokenizer, 20, "constrained") == "x dog x frisbee x catch x"
    assert written(tokenizer, 20, "edit") == "x"


def test_a_concept_that_does_not_fit_is_left_out_whole_with_one_warning(tokenizer, capsys):
    length = 2 + len(tokenizer.split(["dog frisbee"])[0]) + 1  # room for only the first token of the third
    assert written(tokenizer, length, "constrained") == "x dog frisbee"
    assert capsys.readouterr().err.count("do not fit") == 1
