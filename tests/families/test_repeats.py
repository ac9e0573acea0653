"""Families that merge repeated tokens keep those that belong in the text."""

import pytest
import torch

import tiny

MERGING = ["nat", "inat", "cnat", "da-transformer"]
PLAIN, DOUBLED = [1, 4, 5, 6, 8, 9, 2], [1, 4, 5, 5, 8, 9, 2]


def stammerer(name, *targets):
    """A model that writes nothing but the token 7, and has read these training targets."""
    model, pairs = tiny.model(name, 24).eval(), tiny.copying_pairs(len(targets))
    pairs.targets = [[1, *target, 2] for target in targets]
    pairs.target_lengths[:] = [len(target) for target in pairs.targets]
    model.prepare(pairs)
    model.output_bias.data[7] = 100
    return model


def copy_of(model, without=""):
    twin = tiny.model(model.architecture.family.name, 24).eval()
    twin.load_state_dict({name: tensor for name, tensor in model.state_dict().items() if name != without})
    return twin


@pytest.mark.parametrize("name", MERGING)
def test_a_repeat_stays_if_a_training_target_or_the_source_speaks_for_it(name):
    model = stammerer(name, [7, 8, 8, 7], [7], [7, 9])
    whole = tiny.decode(model, [PLAIN, DOUBLED], k=2, merge_repeats=False)
    assert len(whole[0][0]) > 1 < len(whole[1][0])
    assert tiny.decode(model, [PLAIN, DOUBLED], k=2) == [[[7], [7]], whole[1]]

    model = stammerer(name, [8, 9], [9, 7, 7])
    assert tiny.decode(copy_of(model), [PLAIN]) == tiny.decode(model, [PLAIN], merge_repeats=False) != [[[7]]]
    assert tiny.decode(copy_of(model, without="repeats.doubled"), [PLAIN]) == [[[7]]]  # as stored before


def test_one_typo_among_many_uses_does_not_count():
    for uses, kept in ((500, True), (2000, False)):
        assert (tiny.decode(stammerer("inat", [7, 7], *[[7]] * uses), [PLAIN]) != [[[7]]]) == kept


def test_a_trained_model_copies_doubled_digits():
    numbers = [[5, 5, 4, 4, 9, 12], [8, 6, 6, 6, 11, 7]]
    written = tiny.decode(tiny.copier("nat"), [[1, *number, 2] for number in numbers])
    assert written == [[number] for number in numbers]


def test_the_canvas_of_ardiff_plus_has_room_for_a_blank_between_repeats():
    model, texts = tiny.model("ardiff-plus", 24), torch.tensor([[5] * 7, [4, 5, 5, 6, 7, 8, 0]])
    lengths = model._length_to_predict(texts)
    assert model.canvas_lengths(lengths, torch.zeros(2))[0] >= 7 + 6 and lengths[1] == 6
