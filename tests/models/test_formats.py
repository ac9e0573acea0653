"""What a release stored must open in every later one. A failure here calls for a migration."""

import json

import pytest
from safetensors.torch import save_file

import ardiff
import tiny

SETTINGS_1 = {
    "format": 1,
    "network": {
        "width": 8,
        "heads": 2,
        "encoder_layers": 1,
        "decoder_layers": 1,
        "embedding_size": 4,
        "timesteps": 2000,
        "dropout": 0.2,
        "attention_dropout": 0.1,
    },
    "source_length": 12,
    "target_length": 6,
    "lowercase": False,
}
RECIPE_1 = {
    "timesteps": "left-to-right",
    "noise_scale": 4.0,
    "alignment_free": True,
    "stretch": 1.5,
    "predicted_length": True,
    "self_conditioning": True,
    "neighbour_mixing": True,
    "relative_positions": True,
}


def with_biases(shapes):
    return {
        f"{name}.{part}": shape[:size]
        for name, shape in shapes.items()
        for part, size in (("weight", 2), ("bias", 1))
    }


def shapes_1(family, V):
    shapes = {
        "output_bias": (V,),
        "positions.weight": (6, 8),
        "encoder.tokens.weight": (V, 8),
        "encoder.positions.weight": (12, 8),
    }
    shapes |= with_biases({"encoder.norm": (8,)})
    encoder = {
        "qkv": (24, 8),
        "attention.out": (8, 8),
        "attention_norm": (8,),
        "up": (32, 8),
        "down": (8, 32),
        "norm": (8,),
    }
    shapes |= with_biases({f"encoder.layers.0.{name}": shape for name, shape in encoder.items()})
    decoder = {
        "self_norm": (8,),
        "cross_norm": (8,),
        "feed_norm": (8,),
        "up": (32, 8),
        "gate": (32, 8),
        "down": (8, 32),
    }
    decoder |= {"self_attention.out": (8, 8), "cross_attention.out": (8, 8)}
    shapes |= with_biases({f"layers.0.{name}": shape for name, shape in decoder.items()})
    shapes |= {
        f"layers.0.{name}.weight": (rows, 8)
        for name, rows in {"self_qkv": 24, "cross_q": 8, "cross_kv": 16}.items()
    }
    if family == "ardiff-plus":
        shapes |= {f"{name}.weight": (8, 8) for name in ("state_in", "draft_in", "places.source")}
        shapes |= {"places.place.weight": (8, 32), "length.weight": (8,), "length.bias": (), "writable": (V,)}
        shapes |= {"neighbours.0.weights": (2, 8), "neighbours.0.offsets": (2, 17)}
        shapes |= with_biases({"time_in": (8, 16)})
    if family in ("transformer", "cmlm", "ardiff-plus"):
        length = {"length": (5, 8)} if family == "cmlm" else {}
        return shapes | {"embedding.weight": (V, 8)} | with_biases({"final_norm": (8,), **length})
    shapes |= {"embedding.weight": (V, 4), "time_keys.0.u": (2, 4), "time_keys.0.v": (2, 4)}
    shapes |= with_biases({"input_norm": (8,), "time_keys.0.mlp.0": (16, 4), "time_keys.0.mlp.2": (8, 16)})
    return shapes | with_biases(
        {"project_in.0": (16, 4), "project_in.2": (8, 16), "project_out.0": (16, 8), "project_out.2": (4, 16)}
    )


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_a_model_folder_of_format_1_opens(tmp_path, family):
    tokenizer, noise = tiny.tokenizer(), tiny.noise(1)
    tokenizer.save(tmp_path / "tokenizer.json")
    settings = SETTINGS_1 | {"family": family, "anchor": 2.0 if family == "ardiff" else None}
    if family == "ardiff-plus":
        settings |= {"anchor": 2.0, "recipe": RECIPE_1}
    (tmp_path / "settings.json").write_text(json.dumps(settings))
    weights = {
        name: noise.normal(*shape)[0] for name, shape in shapes_1(family, tokenizer.vocab_size).items()
    }
    save_file(weights, tmp_path / "weights.safetensors")
    assert any(ardiff.load(tmp_path).generate(tiny.SENTENCES, steps=2))
