"""A base for families whose softmax is a large part of their cost."""

import torch
from torch import Tensor

from ardiff.core.limits import PAD
from ardiff.families.shared.text_model import TokenModel
from ardiff.models.architecture import Vocabulary
from ardiff.models.model import Blueprint, Pairs


class NarrowModel(TokenModel):
    """It writes only the tokens of the training targets, and padding, which is first among them."""

    writable: Tensor  # [vocabulary]
    writable_ids: Tensor

    def __init__(self, blueprint: Blueprint, vocabulary: Vocabulary) -> None:
        super().__init__(blueprint, vocabulary)
        self.register_buffer("writable", torch.ones(vocabulary.size, dtype=torch.bool))
        self.register_buffer("writable_ids", torch.arange(vocabulary.size), persistent=False)
        self.register_load_state_dict_post_hook(NarrowModel._list_writable)

    def prepare(self, pairs: Pairs) -> None:
        self.write_only(torch.from_numpy(pairs.target_tokens()))

    def write_only(self, tokens: Tensor) -> None:
        """Drop the other tokens from the softmax. In a joint vocabulary, half are the source language's."""
        self.writable[PAD + 1 :] = False
        self.writable[tokens.to(self.device)] = True
        self._list_writable()

    def _list_writable(self, _: object = None) -> None:
        """Once, because listing them at each step would make the host wait for the device."""
        self.writable_ids = self.writable.nonzero()[:, 0]
