import pytest
import torch
import torch.nn.functional as F

import tiny
from ardiff.core.errors import UserError
from ardiff.core.limits import PAD

EARLIER = {"loss": "tokens", "context": "earlier"}
FAST = EARLIER | {"noise_scale": 3, "neighbour_mixing": True, "walk": 0.95}
SOURCES = tiny.copying_pairs().sources[:4]


def model(name="ardiff", **options):
    return tiny.sensitive(tiny.model({"name": name, **options}, 24))


@pytest.mark.parametrize(
    ("given", "recipe", "noise_scale"),
    [
        ({}, "paper", 1),
        ({"canvas": "fitted"}, "paper", 1),
        ({"name": "genie", "recipe": "fast"}, "fast", 3),
        (FAST, "fast", 3),
        ({"recipe": "fast", "noise_scale": 4}, "custom", 4),
        ({"recipe": "paper", "loss": "tokens"}, "custom", 1),
    ],
)
def test_a_model_goes_by_the_name_of_the_recipe_that_it_follows(given, recipe, noise_scale):
    made = model(**given)
    stored = made.architecture.family.settings
    assert (stored["recipe"], stored["noise_scale"]) == (recipe, noise_scale)
    assert made.Options(**stored) == made.options


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"recipe": "fats"}, "recipe: 'fats' is not allowed. Did you mean 'fast'"),
        ({"recipe": ["fast"]}, "recipe: .* is not allowed"),
        ({"recipe": "fast", "tied_output": False}, "Remove tied_output"),
        ({"recipe": "fast", "loss": "embeddings"}, "context: earlier needs loss: tokens"),
        ({"noise_scael": 2}, "Did you mean 'noise_scale'"),
    ],
)
def test_a_wrong_recipe_is_refused(given, message):
    with pytest.raises(UserError, match=message):
        model(**given)


def test_the_loss_on_tokens_is_the_cross_entropy_of_a_second_guess_under_more_noise():
    fast = model(loss="tokens", noise_scale=3, self_conditioning=True)
    batch, noise = tiny.batch(), tiny.noise(6)
    tokens, weight = F.pad(batch.target, (0, 10 - batch.target.shape[1]), value=PAD), fast.embedding.weight
    table, f = (
        weight / weight.square().mean(1, keepdim=True).sqrt(),
        fast.timestep_table[noise.integers(2010)],
    )
    usual = model().alpha_bar[f][..., None]
    ratio = usual / (1 - usual) / (3**2 * 8 / 64)  # for embeddings of size 8
    z = (ratio.sqrt() * table[tokens] + noise.normal(10, 8)) / (1 + ratio).sqrt()

    def logits(draft):
        h = fast.denoise(torch.cat([z, draft], -1), fast.times(f), fast.encode(batch).memory)
        return h @ table.T + fast.output_bias

    drafted = noise.uniform(1, 1) < 0.5
    draft = (logits(torch.zeros_like(z)).softmax(-1) @ table * drafted).detach()
    expected = F.cross_entropy(logits(draft).mT, tokens, reduction="sum") / 10
    found = fast.loss(batch, tiny.noise(6))
    assert drafted.any() and not drafted.all()
    torch.testing.assert_close(
        *([loss, *torch.autograd.grad(loss, weight)] for loss in (found, expected)), atol=1e-4, rtol=1e-4
    )


@pytest.mark.parametrize(
    "ingredient",
    [
        *({name: FAST[name]} for name in FAST if name != "context"),
        {"self_conditioning": True},
        EARLIER,
        {"name": "genie", "recipe": "fast"},
    ],
    ids=str,
)
def test_each_ingredient_works_alone_and_a_row_is_its_own_on_a_fitted_canvas(ingredient):
    made, pairs = model(canvas="fitted", **ingredient).train(), tiny.copying_pairs()
    made.prepare(pairs)
    made.loss(tiny.batch(), tiny.noise(6)).backward()
    assert all(gradient.any() for gradient in tiny.gradients(made).values())
    sources = [*SOURCES, [1, 7, 2]]
    assert tiny.decode(made.eval(), sources, 2) == [tiny.decode(made, [each], 2)[0] for each in sources]


@pytest.mark.parametrize("loss", ["embeddings", "tokens"])
def test_each_pass_of_decoding_reads_the_unrounded_guess_of_the_one_before(loss):
    made, read, guessed = model(loss=loss, self_conditioning=True).requires_grad_(False), [], []
    made.project_in.register_forward_pre_hook(lambda _, given: read.append(given[0][..., 8:]))
    made.project_out.register_forward_hook(lambda *call: guessed.append(call[-1]))
    tiny.decode(made, SOURCES, steps=3)
    if loss == "tokens":
        guessed = [(h @ made.embeddings.T + made.output_bias).softmax(-1) @ made.embeddings for h in guessed]
    torch.testing.assert_close(read, [torch.zeros_like(read[0]), *guessed[:2]])


@pytest.mark.parametrize(("recipe", "usual"), [("paper", 1.0), ("fast", 0.5)])
def test_the_sampling_noise_suits_the_recipe_unless_it_is_given(recipe, usual):
    made = model(recipe=recipe)
    default, same, cold = (tiny.decode(made, SOURCES, 3, noise_temperature=t) for t in (None, usual, 0.0))
    assert default == same != cold and all(pool == [pool[0]] * 3 for pool in cold)
