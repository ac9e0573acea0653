import json

import pytest
import torch
from safetensors.torch import load_file

import ardiff
import tiny
from ardiff.cli.generate import import_checkpoint
from ardiff.decoding.generator import Generator
from ardiff.models.architecture import Vocabulary
from ardiff.models.authors_checkpoints import convert_release
from ardiff.models.storage import save_model


def saved(folder, family="ardiff"):
    tokenizer = tiny.tokenizer()
    model = tiny.sensitive(tiny.model(family, tokenizer.vocab_size))
    save_model(folder, model, tokenizer)
    return Generator(model, tokenizer)


def change(**changes):
    return lambda content: json.dumps(json.loads(content) | changes).encode()


@pytest.mark.parametrize(
    ("file", "damage", "message"),
    [
        ("settings.json", change(format=5), "has format 5.*Upgrade"),
        ("settings.json", change(target_length=11), "settings.json has changed"),
        ("settings.json", change(family=7), "family: should be a name"),
        ("settings.json", lambda content: content[:40], "not valid JSON"),
        ("weights.safetensors", lambda content: content[:-9], "weights.safetensors fails its checksum"),
        (
            "weights.safetensors",
            lambda content: content[:-9] + bytes(9),
            "weights.safetensors fails its checksum",
        ),
        (
            "tables.safetensors",
            lambda content: content[:-9] + bytes(9),
            "tables.safetensors fails its checksum",
        ),
        (
            "tokenizer.json",
            lambda content: content.replace(b"<unk>", b"<UNK>"),
            "tokenizer.json fails.*another model",
        ),
    ],
)
def test_a_damaged_or_newer_folder_is_refused(tmp_path, file, damage, message):
    saved(tmp_path)
    (tmp_path / file).write_bytes(damage((tmp_path / file).read_bytes()))
    with pytest.raises(ardiff.UserError, match=message):
        ardiff.load(tmp_path)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sources": "ein Hund"}, "Put it in a list"),
        ({"sources": ["ja", None]}, "source 2"),
        ({"sources": ["x" * 1_000_001]}, "1,000,000 characters"),
        ({"steps": 0}, "from 1 to 2009"),
        ({"steps": 2010}, "from 1 to 2009"),
        ({"steps": 2.5}, "whole number"),
        ({"k": 10_001}, "from 1 to 10,000"),
        ({"seed": -1}, "seed"),
        ({"sampler": "beam"}, "skip, ancestral, ddim"),
        ({"top_k": 3}, "has the setting 'top_k'"),
        ({"utility": "blue"}, "Did you mean 'bleu'"),
    ],
)
def test_impossible_requests(tmp_path, arguments, message):
    with pytest.raises(ardiff.UserError, match=message):
        saved(tmp_path).generate(**{"sources": ["ja"], **arguments})


def test_weights_that_are_not_finite_are_refused_by_name(tmp_path):
    model, tokenizer = tiny.model(tokens=tiny.tokenizer().vocab_size), tiny.tokenizer()
    model.layers[1].up.bias.data[3] = torch.inf
    save_model(tmp_path, model, tokenizer)
    with pytest.raises(ardiff.UserError, match=r"layers.1.up.bias holds values that are not finite"):
        ardiff.load(tmp_path)


def test_importing_runs_no_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "sprung"), "w")

    torch.save({"model_dict": Trap()}, tmp_path / "checkpoint")
    tiny.tokenizer().save(tmp_path / "tokenizer.json")
    with pytest.raises(ardiff.UserError, match="more than weights"):
        import_checkpoint(tmp_path / "checkpoint", tmp_path / "model", str(tmp_path / "tokenizer.json"), 6)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["checkpoint", "tokenizer.json"]


@pytest.mark.parametrize(
    ("tokens", "N", "without", "message"),
    [
        (33, 6, None, "32 tokens"),
        (32, 5000, None, "positions"),
        (32, 6, "lm_head.bias", "lacks 'lm_head.bias'"),
    ],
)
def test_a_checkpoint_that_does_not_fit(parity_dir, tmp_path, tokens, N, without, message):
    weights = load_file(parity_dir / "weights.safetensors")
    weights.pop(without, None)
    torch.save({"model_dict": weights, "offset": 7}, tmp_path / "checkpoint")
    with pytest.raises(ardiff.UserError, match=message):
        convert_release(tmp_path / "checkpoint", Vocabulary(size=tokens, start=1, end=2, mask=3), N, 2.0)
