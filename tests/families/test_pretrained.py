"""The wrapper against the transformers library's own forward pass and search."""

import json
import pickle
import shutil

import pytest
import torch
import transformers
from safetensors.torch import load_file

import ardiff
import checkpoints
import tiny
from ardiff.core.text import one_line
from ardiff.decoding.generator import Generator
from ardiff.models.architecture import CheckpointSettings
from ardiff.models.blueprints import build_model, make_blueprint
from ardiff.models.model import Batch
from ardiff.models.storage import save_model, vocabulary_of

KINDS = ["t5", "bart"]
SHIFT = 4


def wrapped(name, family="pretrained", target_length=14, **settings):
    checkpoint = CheckpointSettings(name=str(name), **settings)
    architecture = tiny.architecture(family, target_length).model_copy(update={"checkpoint": checkpoint})
    blueprint = make_blueprint(architecture)
    tokenizer = blueprint.checkpoint.tokenizer
    return build_model(blueprint, vocabulary_of(tokenizer)).eval(), tokenizer


def theirs(name):
    network = transformers.AutoModelForSeq2SeqLM.from_pretrained(name).eval()
    return network, transformers.AutoTokenizer.from_pretrained(name)


def padded(rows):
    return torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, rows)), batch_first=True)


def their_greedy_texts(name, sources, tokens):
    network, words = theirs(name)
    forced = network.generation_config.forced_bos_token_id is not None
    found = network.generate(
        **words(sources, return_tensors="pt", padding=True),
        max_new_tokens=tokens + forced,
        num_beams=1,
    )
    return [one_line(text).strip() for text in words.batch_decode(found, skip_special_tokens=True)]


@pytest.mark.parametrize("shares", [True, False])
@pytest.mark.parametrize("kind", KINDS)
@torch.no_grad()
def test_cached_log_probabilities_are_those_of_the_checkpoints_full_pass(kind, shares):
    (model, tokenizer), (network, words) = (
        wrapped(checkpoints.folder(kind), prompt="er"),
        theirs(checkpoints.folder(kind)),
    )
    model.network.shares_sources = shares  # other kinds of network do not
    sources, texts = tiny.SENTENCES[:2], ["wir sehen heute", "den alten Mann", "ein Hund ja", "im Garten er"]
    source, target = (padded(tokenizer.encode(side, 48)[0]) for side in (sources, texts))
    step, rows, found = model.stepper(model.encode(Batch(source, target)), 2), torch.arange(4), []
    for position in range(4):
        parents = torch.tensor([1, 0, 3, 2]) if position == 2 else None  # as a beam search would
        rows = rows if parents is None else rows[parents]
        found.append(step(target[rows, position], parents)[rows.argsort()])
    ours, means = (
        torch.stack(found, 1),
        model.mean_log_probabilities(model.encode(Batch(source, target)), target),
    )
    for row, text in enumerate(texts):
        labels = words(text_target=text, return_tensors="pt").input_ids
        logits = network(**words(f"er {sources[row // 2]}", return_tensors="pt"), labels=labels).logits
        expected = logits[0, -4:].log_softmax(1)
        torch.testing.assert_close(ours[row, :, SHIFT:][:, :250], expected[:, :250], atol=1e-4, rtol=1e-4)
        torch.testing.assert_close(
            ours[row, :, tokenizer.end], expected[:, words.eos_token_id], atol=1e-4, rtol=1e-4
        )
        assert (means[row] - expected.gather(1, labels[0, -4:, None]).mean()).abs() < 1e-4


@pytest.mark.parametrize("family", ["pretrained", "block-diffusion"])
@pytest.mark.parametrize("kind", KINDS)
def test_greedy_search_and_checked_drafts_write_what_the_library_does(kind, family):
    texts = Generator(*wrapped(checkpoints.folder(kind), family)).generate(tiny.SENTENCES)
    expected = their_greedy_texts(checkpoints.folder(kind), tiny.SENTENCES, 13)
    assert texts == expected and any(expected)


def test_drafts_learn_to_save_passes_and_leave_the_checkpoint_as_it_was():
    teacher, student = tiny.copier("pretrained"), tiny.copier("checkpoint-drafts")
    weights = student.state_dict()
    assert all(torch.equal(weight, weights[name]) for name, weight in teacher.state_dict().items())
    sources = tiny.copying_pairs().sources
    assert tiny.decode(student, sources) == tiny.decode(teacher, sources)
    slow, quick = (
        sum(passes.sum() for *_, passes in tiny.maker(model)._batches(sources, range(1)))
        for model in (teacher, student)
    )
    assert quick < 0.6 * slow


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_folder_needs_no_checkpoint_and_holds_tied_weights_once(kind, tmp_path):
    copy = shutil.copytree(checkpoints.folder(kind), tmp_path / "copy")
    model, tokenizer = wrapped(copy)
    expected = Generator(tiny.sensitive(model), tokenizer).generate(tiny.SENTENCES, k=3)
    save_model(tmp_path / "model", model, tokenizer)
    shutil.rmtree(copy)
    loaded = ardiff.load(tmp_path / "model", "cpu")
    assert loaded.generate(tiny.SENTENCES, k=3) == expected
    assert pickle.loads(pickle.dumps(loaded)).generate(tiny.SENTENCES, k=3) == expected
    stored = load_file(tmp_path / "model/weights.safetensors")
    assert sum(weight.shape == (tokenizer.vocab_size - SHIFT, 32) for weight in stored.values()) == 1
    (tmp_path / "model/checkpoint/config.json").write_text("{}")
    with pytest.raises(ardiff.UserError, match=r"config\.json fails its checksum"):
        ardiff.load(tmp_path / "model", "cpu")


def test_special_tokens_that_a_user_types_stay_text():
    _, tokenizer = wrapped(checkpoints.folder("bart"))
    assert tokenizer.decode(tokenizer.encode(["ja </s> <pad>", "ja <S_SEP> er"], 40)[0]) == [
        "ja </s> <pad>",
        "ja er",
    ]


@pytest.mark.parametrize(
    ("config", "lost", "message"),
    [
        ({"model_type": "gpt2", "is_encoder_decoder": False}, "", "is a gpt2 model"),
        ({"model_type": "mine", "auto_map": {"AutoConfig": "mine.Config"}}, "", "cannot be read"),
        ({"max_position_embeddings": 44}, "", "source_length of at most 44"),
        ({}, "tokenizer*", "has no tokenizer"),
        ({}, "model.safetensors", "cannot be read"),
    ],
)
def test_a_checkpoint_that_cannot_serve_is_refused_with_the_cause(tmp_path, config, lost, message):
    copy = shutil.copytree(checkpoints.folder("bart"), tmp_path / "copy", ignore=shutil.ignore_patterns(lost))
    (copy / "config.json").write_text(json.dumps(json.loads((copy / "config.json").read_text()) | config))
    (copy / "mine.py").write_text("raise SystemExit('the code ran')")
    with pytest.raises(ardiff.UserError, match=message):
        wrapped(copy)


@pytest.mark.slow
def test_t5_small_translates_as_the_library_does():
    name, prompt = "google-t5/t5-small", "translate English to German:"
    try:
        transformers.AutoConfig.from_pretrained(name)
    except OSError:
        pytest.skip(f"{name} cannot be fetched")
    sources = ["A dog runs across the meadow.", "Two cats sleep.", "We saw the old man in the garden today."]
    texts = Generator(*wrapped(name, target_length=30, prompt=prompt)).generate(sources)
    assert texts == their_greedy_texts(name, [f"{prompt} {source}" for source in sources], 29)
    assert texts[1] == "Zwei Katzen schlafen."
