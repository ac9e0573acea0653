"""AdamW, and Muon for the hidden matrices (Jordan et al. 2024)."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from ardiff.training.settings import TrainingSettings


def orthogonalise(x: Tensor) -> Tensor:
    """Push the singular values of each matrix in [n, rows, columns] towards 1, by Newton-Schulz steps."""
    if x.shape[1] > x.shape[2]:
        return orthogonalise(x.mT).mT
    x = x / (x.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.7750, alpha=2.0315), x, beta=3.4445)
    return x


class Optimizer:
    """What we use of torch's class, whose methods import the compiler. That takes over a second."""

    def __init__(self, groups: Iterable[list[nn.Parameter]], weight_decay: float) -> None:
        self.param_groups: list[dict[str, Any]] = [{"params": group, "lr": 0.0} for group in groups]
        self.weight_decay, self.state = weight_decay, defaultdict[Tensor, dict[str, Tensor]](dict)
        self._weights = [weight for group in self.param_groups for weight in group["params"]]

    def state_dict(self) -> dict[str, dict[int, dict[str, Tensor]]]:
        return {"state": {i: self.state[w] for i, w in enumerate(self._weights) if w in self.state}}

    def load_state_dict(self, saved: dict[str, dict[int, dict[str, Tensor]]]) -> None:
        for i, slots in saved["state"].items():
            weight = self._weights[i]
            self.state[weight] = {name: slot.to(weight.device, copy=True) for name, slot in slots.items()}


class AdamW(Optimizer):
    """torch's fused kernel, with its default settings."""

    # GradScaler then hands over `grad_scale` and `found_inf`, and does not wait for the device.
    _step_supports_amp_scaling = True

    @torch.no_grad()
    def step(self) -> None:
        (group,) = self.param_groups
        weights = [weight for weight in group["params"] if weight.grad is not None]
        for weight in weights:
            if weight not in self.state:
                self.state[weight] = {
                    "step": torch.zeros((), dtype=torch.float32, device=weight.device),
                    "exp_avg": torch.zeros_like(weight),
                    "exp_avg_sq": torch.zeros_like(weight),
                }
        steps, means, squares = (
            [self.state[weight][slot] for weight in weights] for slot in ("step", "exp_avg", "exp_avg_sq")
        )
        adamw(
            weights,
            [weight.grad for weight in weights],
            means,
            squares,
            [],
            steps,
            fused=True,
            grad_scale=getattr(self, "grad_scale", None),
            found_inf=getattr(self, "found_inf", None),
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=group["lr"],
            weight_decay=self.weight_decay,
            eps=1e-8,
            maximize=False,
        )


class Muon(Optimizer):
    """torch's own works a matrix at a time, and always in bfloat16, which most CPUs emulate very slowly."""

    MOMENTUM = 0.95

    def __init__(self, matrices: list[nn.Parameter], weight_decay: float, in_bf16: bool = False) -> None:
        self.in_bf16 = in_bf16
        by_shape = defaultdict(list)
        for matrix in matrices:
            by_shape[matrix.shape].append(matrix)
        super().__init__(by_shape.values(), weight_decay)

    @torch.no_grad()
    def step(self) -> None:
        for group in self.param_groups:
            matrices = group["params"]
            gradient = torch.stack([matrix.grad for matrix in matrices])
            state = self.state[matrices[0]]
            if not state:
                state["momentum"] = torch.zeros_like(gradient)
            state["momentum"].lerp_(gradient, 1 - self.MOMENTUM)
            gradient.lerp_(state["momentum"], self.MOMENTUM)
            update = orthogonalise(gradient.bfloat16() if self.in_bf16 else gradient).to(gradient.dtype)
            # Sized like an AdamW update, so that one learning rate serves both.
            size = 0.2 * max(matrices[0].shape) ** 0.5
            torch._foreach_mul_(matrices, 1 - group["lr"] * self.weight_decay)
            torch._foreach_add_(matrices, list(update), alpha=-group["lr"] * size)


def build_optimizers(model: nn.Module, settings: TrainingSettings, precision: str = "fp32") -> list[Any]:
    linears = [module for module in model.modules() if isinstance(module, nn.Linear)]
    matrices = (
        [linear.weight for linear in linears if linear.weight.requires_grad]
        if settings.optimizer == "muon"
        else []
    )
    taken = set(matrices)
    rest = [parameter for parameter in model.parameters() if parameter not in taken]
    first = AdamW([rest], settings.weight_decay)
    if not matrices:
        return [first]
    return [first, Muon(matrices, settings.weight_decay, precision == "bf16")]  # type: ignore[arg-type]
