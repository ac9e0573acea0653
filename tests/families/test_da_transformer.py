import itertools
import math

import pytest
import torch

import tiny
from ardiff.families.da_transformer import Dag, joint_viterbi, lookahead
from ardiff.models.model import Batch
from ardiff.nn.paths import IMPOSSIBLE


def routes(vertices, length):
    return [
        (0, *middle, vertices - 1) for middle in itertools.combinations(range(1, vertices - 1), length - 2)
    ]


def graph(model, batch, vertices):
    memory = model.encode(batch).memory
    return model.dag(*model.blank_vertices(memory, torch.tensor([vertices]), vertices), memory)


def route_scores(model, dag, target):
    emissions = (dag.states[0] @ model.embedding.weight.T + model.output_bias).log_softmax(1)
    return {
        route: emissions[route, target].sum() + dag.links[0, route[:-1], route[1:]].sum()
        for route in routes(dag.inside.shape[1], len(target))
    }


def test_the_loss_matches_enumeration_on_six_vertices():
    model = tiny.sensitive(tiny.model({"name": "da-transformer", "first_glancing": 0}, 24))
    model.length.forward = lambda memory: torch.tensor([3.0])
    batch = Batch(torch.tensor([[1, 5, 6, 2]]), torch.tensor([[1, 7, 9, 2]]))
    dag = graph(model, batch, 6)
    links = dag.links[0].exp()
    assert not links.tril().any() and links.sum(1).tolist() == pytest.approx([1] * 5 + [0])
    total = torch.stack(list(route_scores(model, dag, [1, 7, 9, 2]).values())).logsumexp(0)
    assert model.loss(batch, tiny.noise(1)).item() == pytest.approx(-total.item() / 4 + math.log(4 / 3))


def test_a_glance_shows_the_targets_tokens_where_its_best_path_has_them():
    model, target = (
        tiny.sensitive(tiny.model({"name": "da-transformer", "first_glancing": 1}, 24)),
        [1, 7, 9, 8, 2],
    )
    batch = Batch(torch.tensor([[1, 5, 6, 2]]), torch.tensor([target]))
    dag = graph(model, batch, 9)
    scores = route_scores(model, dag, target)
    best = dict(zip(max(scores, key=scores.get), target, strict=True))
    guesses = (dag.states[0] @ model.embedding.weight.T + model.output_bias).argmax(1)
    revealed = model.revealed(dag, batch.target, tiny.noise(1))[0].tolist()
    shown = {vertex: token for vertex, token in enumerate(revealed) if token}
    assert shown.items() <= best.items()
    assert len(shown) == sum(guesses[vertex] != token for vertex, token in best.items()) > 2


def test_glancing_falls_over_the_training_and_is_saved():
    model = tiny.model("da-transformer", 24)
    model.after_step(49, 100)
    assert model.state_dict()["glancing"].item() == pytest.approx(0.3)


@pytest.mark.parametrize("search", ["lookahead", "viterbi"])
def test_changing_only_the_links_changes_the_text(search):
    model = tiny.model("da-transformer", 24)
    states = 100 * model.embedding(torch.tensor([[1, 5, 6, 7, 8, 2]]))

    def text(*route):
        links = torch.full((1, 6, 6), -20.0).masked_fill(torch.ones(6, 6).tril().bool(), IMPOSSIBLE)
        links[0, route[:-1], route[1:]] = 0
        dag = Dag(states, links, torch.ones(1, 6, dtype=torch.bool))
        tokens = model.read(dag, model.Decoding(path_search=search), tiny.noise(1), 1)
        return [token for token in tokens[0].tolist() if token > 3]

    assert text(0, 1, 3, 5) == [5, 7] and text(0, 2, 3, 4, 5) == [6, 7, 8]


def test_lookahead_leaves_the_likeliest_link_for_a_surer_token():
    model = tiny.model("da-transformer", 24)
    states = model.embedding(torch.tensor([[1, 5, 6, 2]])) * torch.tensor([100, 1, 100, 100])[:, None]
    links = torch.tensor([[[0, 0.6, 0.4, 0], [0, 0, 0, 1], [0, 0, 0, 1], [0, 0, 0, 0]]]).log()
    dag = Dag(states, links, torch.ones(1, 4, dtype=torch.bool))
    assert model.read(dag, model.Decoding(), tiny.noise(1), 1)[0, :3].tolist() == [1, 6, 2]


def test_paths_are_drawn_in_proportion_to_their_moves():
    moves = torch.tensor([[[0, 0.7, 0.3], [0, 0, 1], [0, 0, 0]]]).log()
    paths = lookahead(moves, torch.tensor([2]), 3, 1.0, tiny.noise(2000), 2000)
    assert (paths[:, 1] == 1).float().mean().item() == pytest.approx(0.7, abs=0.03)


@pytest.mark.parametrize("penalty", [0, 1, 3])
def test_joint_viterbi_matches_enumeration(penalty):
    moves = -3 * torch.rand(1, 7, 7, generator=torch.Generator().manual_seed(0))
    moves = moves.masked_fill(torch.ones(7, 7).tril().bool(), IMPOSSIBLE)
    every = [route for length in range(2, 6) for route in routes(7, length)]
    best = max(every, key=lambda route: moves[0, route[:-1], route[1:]].sum() / len(route) ** penalty)
    assert joint_viterbi(moves, torch.tensor([6]), 5, penalty)[0].tolist() == [*best, 6, 6, 6][:5]


@pytest.mark.parametrize("target", [[1, 2], [1, *range(4, 12), 2]])
def test_a_graph_has_room_for_its_target_however_wrong_the_predicted_length(target):
    model = tiny.model("da-transformer", 24)
    assert 0 < model.loss(Batch(torch.tensor([[1, 2]]), torch.tensor([target])), tiny.noise(1)) < 20
