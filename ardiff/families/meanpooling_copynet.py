"""MeanPooling-CopyNet (Lin et al. 2020): its encoder only takes a mean, so it ignores the source's order."""

from torch import Tensor

from ardiff.families.shared.recurrent_copynet import RecurrentCopyNet
from ardiff.nn.recurrent import Carried


class MeanPoolingCopyNet(RecurrentCopyNet):
    label = "MeanPooling-CopyNet"

    def read(self, embedded: Tensor, present: Tensor) -> tuple[Tensor, list[Carried]]:
        mean = (embedded * present[..., None]).sum(1) / present.sum(1, keepdim=True)
        return embedded, [(mean, mean)]
