"""Reading the checkpoints that the paper's authors released."""

import pickle
from collections.abc import Mapping
from pathlib import Path

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from ardiff.core.errors import UserError
from ardiff.models.architecture import Architecture, Vocabulary
from ardiff.models.blueprints import build_model, make_blueprint
from ardiff.models.model import Model

# Our module names, and theirs. Several of theirs are stacked into one of ours.
_TOP = {
    "embedding": ["word_embedding"],
    "input_norm": ["LayerNorm"],
    "encoder.tokens": ["encoder.embeddings.word_embeddings"],
    "encoder.norm": ["encoder.embeddings.LayerNorm"],
    **{f"project_in.{i}": [f"input_up_proj.{i}"] for i in (0, 2)},
    **{f"project_out.{i}": [f"output_down_proj.{i}"] for i in (0, 2)},
}
_ENCODER_LAYER = {
    "qkv": ["attention.self.query", "attention.self.key", "attention.self.value"],
    "attention.out": ["attention.output.dense"],
    "attention_norm": ["attention.output.LayerNorm"],
    "up": ["intermediate.dense"],
    "down": ["output.dense"],
    "norm": ["output.LayerNorm"],
}
_DECODER_LAYER = {
    "self_norm": ["norm1"],
    "self_qkv": ["attn1.to_q", "attn1.to_k", "attn1.to_v"],
    "self_attention.out": ["attn1.to_out.0"],
    "cross_norm": ["norm2"],
    "cross_q": ["attn2.to_q"],
    "cross_kv": ["attn2.to_k", "attn2.to_v"],
    "cross_attention.out": ["attn2.to_out.0"],
    "feed_norm": ["norm3"],
    "down": ["ff.net.2"],
}
_TIME = {"mlp.0": ["time_trans.0"], "mlp.2": ["time_trans.2"]}
_SOURCE_POSITIONS = "encoder.embeddings.position_embeddings.weight"


def read_release(path: Path) -> dict[str, Tensor]:
    """The weights of a `torch.save` or safetensors file. Nothing in it is executed."""
    try:
        if path.suffix == ".safetensors":
            content = safetensors.torch.load_file(path)
        else:
            content = torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, SafetensorError, RuntimeError, EOFError, LookupError, ValueError):
        raise UserError(f"{path} is damaged or holds more than weights. Download it again.") from None
    weights = content.get("model_dict", content) if isinstance(content, dict) else None
    if not isinstance(weights, dict):
        raise UserError(f"{path} has no 'model_dict'. Give one of the authors' checkpoints.")
    return {str(k).removeprefix("module."): v for k, v in weights.items() if isinstance(v, Tensor)}


def _count_layers(weights: Mapping[str, Tensor], prefix: str) -> int:
    return len({name.removeprefix(prefix).split(".")[0] for name in weights if name.startswith(prefix)})


def _rename(theirs: Mapping[str, Tensor], architecture: Architecture) -> dict[str, Tensor]:
    segment = theirs["encoder.embeddings.token_type_embeddings.weight"][0]
    ours = {
        "output_bias": theirs["lm_head.bias"],
        "positions.weight": theirs["position_embeddings.weight"][: architecture.target_length],
        "encoder.positions.weight": theirs[_SOURCE_POSITIONS][: architecture.source_length] + segment,
    }

    def take(names: dict[str, list[str]], our_prefix: str = "", their_prefix: str = "") -> None:
        for name, parts in names.items():
            for kind in ("weight", "bias"):
                if f"{their_prefix}{parts[0]}.{kind}" in theirs:
                    stack = [theirs[f"{their_prefix}{part}.{kind}"] for part in parts]
                    ours[f"{our_prefix}{name}.{kind}"] = torch.cat(stack)

    take(_TOP)
    for i in range(architecture.network.encoder_layers):
        take(_ENCODER_LAYER, f"encoder.layers.{i}.", f"encoder.encoder.layer.{i}.")
    for i in range(architecture.network.decoder_layers):
        block = f"transformer_blocks.{i}."
        take(_DECODER_LAYER, f"layers.{i}.", block)
        take(_TIME, f"time_keys.{i}.", block)
        ours[f"time_keys.{i}.u"] = theirs[f"{block}r_w_bias"]
        ours[f"time_keys.{i}.v"] = theirs[f"{block}r_r_bias"]
        for kind in ("weight", "bias"):
            up, gate = theirs[f"{block}ff.net.0.proj.{kind}"].chunk(2)
            ours[f"layers.{i}.up.{kind}"], ours[f"layers.{i}.gate.{kind}"] = up, gate
    return ours


def convert_release(
    path: Path, vocabulary: Vocabulary, target_length: int, anchor: float | None, **sources: object
) -> Model:
    """A checkpoint stores no settings: all but N and the anchor follow from its shapes."""
    theirs = read_release(path)
    try:
        heads, head_size = theirs["transformer_blocks.0.r_w_bias"].shape
        tokens, embedding_size = theirs["word_embedding.weight"].shape
        if tokens != vocabulary.size:
            raise UserError(
                f"{path} has {tokens} tokens and the tokenizer {vocabulary.size}. "
                "Give the tokenizer that it was trained with."
            )
        if target_length > (positions := len(theirs["position_embeddings.weight"])):
            raise UserError(f"{path} has {positions} positions. Give a target length of at most that.")
        # Their averaged checkpoints average the embedding, but keep the output table as it last was.
        output = theirs.get("lm_head.weight", theirs["word_embedding.weight"])
        tied = torch.equal(output, theirs["word_embedding.weight"])
        network = {
            "width": heads * head_size,
            "heads": heads,
            "embedding_size": embedding_size,
            "encoder_layers": _count_layers(theirs, "encoder.encoder.layer."),
            "decoder_layers": _count_layers(theirs, "transformer_blocks."),
        }
        settings = {
            "family": {"name": "genie" if anchor is None else "ardiff", "tied_output": tied},
            "network": network,
            "source_length": len(theirs[_SOURCE_POSITIONS]),
            "target_length": target_length,
            **sources,
        }
        blueprint = make_blueprint(Architecture.parse(settings, path), path, home=None, anchor=anchor)
        model = build_model(blueprint, vocabulary)
        model.load_state_dict(
            _rename(theirs, model.architecture) | ({} if tied else {"output_table": output})
        )
    except (KeyError, RuntimeError, ValueError) as error:
        problem = f"it lacks {error}" if isinstance(error, KeyError) else "its shapes do not agree"
        raise UserError(f"{path} is not an AR-Diffusion checkpoint: {problem}. Check the file.") from None
    return model.eval()
