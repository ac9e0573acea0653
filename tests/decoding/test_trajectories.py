"""The steps that `--watch` and `Generator.trajectories` show are the ones that led to the answer."""

import pytest
import tokenizers
import torch

import tiny
from ardiff.core.parts import find, names
from ardiff.decoding.generator import Generator
from ardiff.decoding.trajectories import pieces, trace, watched_pools
from ardiff.models.model import Model
from ardiff.models.sampler import Step, built_in_samplers
from ardiff.reading.examples import Example
from ardiff.results.frames import frames
from ardiff.tokens.tokenizer import Tokenizer
from tiny import SENTENCES

TOKENIZER = tiny.tokenizer()
ONE_PASS = ["nat", "cnat", "da-transformer"]
# Each family with its default sampler, and every other sampler once.
WAYS = {(name, find(Model, name).default_sampler) for name in tiny.FAMILIES if name != "pretrained"}
WAYS |= {
    next((name, sampler) for name in tiny.FAMILIES if sampler in built_in_samplers(find(Model, name)))
    for sampler in set(names("samplers", None)) - {sampler for _, sampler in WAYS}
}


def generator(family):
    torch.manual_seed(0)
    model, _ = tiny.with_tokenizer(family, encoder_layers=1, decoder_layers=1)
    if family == "cmlm":  # untrained, these two might write nothing
        model.output_bias.data[:5] = -100
    if family == "levt":
        model.insertion.weight.data[0] = 0
    return Generator(model, TOKENIZER)


def raw_texts(model, source, candidate=0, sampler=None):
    """After each step, straight from the sampler."""
    maker = tiny.maker(model._model, sampler)
    tokens, _ = model._model.architecture.encode(TOKENIZER, [source])
    with maker.computing():
        steps = maker.run(maker.encode(tokens), maker.noise(tokens, range(candidate, candidate + 1)), 1)
        return [TOKENIZER.decode(step.tokens().tolist())[0] for step in steps]


def without_masks(frame):
    return "".join(token for token in frame.tokens if token != " ___").strip()


@pytest.mark.parametrize(("family", "sampler"), sorted(WAYS))
def test_a_trajectory_ends_in_the_answer(family, sampler):
    model, sources = generator(family), [*SENTENCES[:3], " "]
    *watched, blank = trajectories = model.trajectories(sources, 4, 3, sampler=sampler)
    assert [states[-1].text for states in trajectories] == model.generate(sources, 4, 3, sampler=sampler)
    assert blank == [(0, [], [])]
    assert (max(len({state.text for state in states}) for states in watched) == 1) == (family in ONE_PASS)
    for states in watched:
        assert [state.step for state in states] == sorted({state.step for state in states})
        assert {(len(s.tokens), len(s.settled)) for s in states} == {(len(states[-1].tokens),) * 2}


def test_the_candidate_that_wins_is_followed():
    model, winners = generator("ardiff"), []
    for source, states in zip(SENTENCES, model.trajectories(SENTENCES, 4, 5), strict=True):
        candidates = [raw_texts(model, source, candidate) for candidate in range(5)]
        winners.append(candidates.index([without_masks(state) for state in states]))
    assert any(winners)


def test_a_ranked_winner_is_followed_back_to_its_own_row():
    """MDLM never changes a token, and each of its rows has another length."""
    model = generator("cmlm")
    watched = model.trajectories(SENTENCES, 4, 6, sampler="mdlm")
    assert [states[-1].text for states in watched] != model.generate(SENTENCES, 4, 1, sampler="mdlm")
    for first, *_, last in watched:
        assert set(first.text.split()) == {"___"}
        assert first.tokens.count(" ___") == max(i for i, token in enumerate(last.tokens) if token)


@pytest.mark.parametrize("family", ["inst", "levt"])
def test_editing_keeps_each_token_in_its_column(family):
    model = generator(family)
    states, texts = model.trajectories(SENTENCES, 4)[1], raw_texts(model, SENTENCES[1])
    assert [without_masks(state) for state in states] == texts[: len(states)] and len(states) > 1
    assert set(texts[len(states) - 1 :]) == {states[-1].text}


def scripted(family, rows):
    """The frames of a user's sampler that writes these rows of letters over one tensor."""
    maker = tiny.maker(generator(family)._model, tokenizer=TOKENIZER)
    ids = {letter: TOKENIZER.split([f"0{letter}"])[0][-1] for letter in "abcxy"} | {"_": 3, ".": 0}

    def run(encoded, noise, k):
        tokens = torch.zeros(1, len(rows[0]), dtype=torch.long)
        for number, row in enumerate(rows):
            yield Step(
                number, tokens.copy_(torch.tensor([ids[letter] for letter in row])).view_as(tokens).detach
            )

    maker.run = run
    steps, tokens, _ = watched_pools(maker, ["ja"], range(1))[0].course(0)
    return frames(steps, tokens)


def grid(states):
    return ["".join(token.strip()[:1] or "." for token in state.tokens) for state in states]


def test_a_token_that_edits_only_shift_has_settled():
    states = scripted("levt", ["....", "bx..", "abxc", "abc."])
    assert grid(states) == ["....", ".bx.", "abxc", "ab.c"]
    assert states[1].settled[1:3] == [1, 0.5]


def test_a_mask_shows_until_the_output_deletes_it():
    assert grid(scripted("cmlm", ["___", "_b_", "ab_"])) == ["___", "_b_", "ab."]


def test_a_token_has_settled_only_after_its_last_change():
    states = frames([0, 5, 10, 20], [["a", "x", "x"], [" a", "b", "x"], ["a", "x", "c"], ["a", "b", "c"]])
    assert [state.settled for state in states] == [[1, 0, 1 / 3], [1, 0, 0], [1, 0, 1], [1, 1, 1]]


def test_a_left_to_right_text_grows_by_a_token_a_step():
    assert grid(scripted("transformer", ["abc.."])) == ["...", "a..", "ab.", "abc"]


def test_block_diffusion_shows_drafts_that_it_takes_back():
    (states,) = generator("block-diffusion").trajectories(["ja"], prefix="er")
    assert any(not states[-1].text.startswith(state.text) for state in states)
    assert states[0].text == "" and states[-1].text.startswith("er")


def test_a_template_is_kept_at_every_step():
    (states,) = generator("ardiff").trajectories(["ja"], 4, template="er ___")
    assert len(states) == 5 and all(state.text.startswith("er") for state in states)


def test_a_long_run_is_noted_at_even_steps_and_at_its_last():
    assert [state.step for state in scripted("genie", ["ab"] * 251)] == [*range(0, 250, 4), 250]


@pytest.mark.parametrize(("family", "logits"), [("genie", 5 * 10), ("inst", 0), ("transformer", 0)])
def test_a_stored_trajectory_is_what_python_gets_with_any_logits(family, logits):
    model = generator(family)
    stored = trace(tiny.maker(model._model, tokenizer=TOKENIZER), Example(source="ja", references=["yes"]))
    assert [frames(stored["steps"], stored["tokens"])] == model.trajectories(["ja"], 4)
    assert torch.tensor(stored["logits"]).ne(0).sum() == logits
    assert list(map(len, stored["logits"])) == list(map(len, stored["tokens"]))


def test_a_character_that_tokens_split_is_shown_whole():
    (row,), _ = TOKENIZER.encode(["a犬🐕"], 20)
    assert pieces(TOKENIZER, row) == ["", "", " a", "", "", "犬", "", "", "", "🐕", ""]


def test_word_pieces_add_up_to_the_repaired_text():
    words = ["[PAD]", "[CLS]", "[SEP]", "[MASK]", "[UNK]", "dog", "##s", "'", "s", "."]
    bert = Tokenizer(tokenizers.Tokenizer(tokenizers.models.WordPiece({w: i for i, w in enumerate(words)})))
    assert pieces(bert, [1, 5, 6, 0, 3, 5, 9, 2]) == ["", " dog", "s", "", " ___", " dog", ".", ""]
    assert "".join(pieces(bert, [5, 7, 8, 9])) == " dog's."
