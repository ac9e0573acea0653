"""Rows for new characters in a checkpoint's embeddings and output layer."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

# Training hardly moves a row, since T5's are hundreds long. So a new row must start far from all others: near
# enough to the token that it replaces to be read like it, and never so near as to be written in its place.
_LIKENESS, _NOISE = 0.6, 0.6


def tables_of(network: Any) -> list[Tensor]:
    """Each table with a row for every token, once however it is tied."""
    stacks = network, network.get_encoder(), network.get_decoder()
    modules = *(stack.get_input_embeddings() for stack in stacks), network.get_output_embeddings()
    return list({id(module.weight): module.weight for module in modules}.values())


def _new_rows(table: Tensor, characters: str, stand_ins: list[list[int]]) -> Tensor:
    spread, mean = torch.std_mean(table, 0)
    rows = []
    for character, ids in zip(characters, stand_ins, strict=True):
        known = [token for token in ids if token < len(table)]
        noise = torch.randn(len(mean), generator=torch.Generator().manual_seed(ord(character)))
        like = table[known].mean(0) if known else mean
        rows.append(mean.lerp(like, _LIKENESS) + _NOISE * spread * noise.to(table))
    return torch.stack(rows)


@torch.no_grad()
def add_rows(network: Any, first: int, characters: str, stand_ins: list[list[int]]) -> None:
    """From row `first` on, in place, so that what was tied stays tied."""
    for table in tables_of(network):
        filler = table.new_zeros(first - len(table), table.shape[1])
        table.data = torch.cat([table, filler, _new_rows(table, characters, stand_ins)])
    output = network.get_output_embeddings()
    for bias in (output.bias, getattr(network, "final_logits_bias", None)):
        if bias is not None:
            bias.data = F.pad(bias, (0, len(output.weight) - bias.shape[-1]))
    output.out_features = len(output.weight)
