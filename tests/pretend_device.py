"""Run as a script: trains and decodes every family on a pretend accelerator, and prints what it saw as JSON.

The device computes on the CPU. It raises where an operation mixes devices, and counts the operations that
would make the host wait for a card. Registering it lasts for the whole process, hence the script.
"""

import json
from collections import Counter

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only
from torch.utils.backend_registration import _DummyBackendModule, _setup_privateuseone_for_python_backend

import tiny
from ardiff.models.sampler import built_in_samplers
from ardiff.training.settings import TrainingSettings
from ardiff.training.trainer import Trainer


class Backend(_DummyBackendModule):
    def get_amp_supported_dtype(self):
        return [torch.bfloat16, torch.float16]


_setup_privateuseone_for_python_backend("pretend", Backend())
DEVICE = torch.device("pretend", 0)
# Their results' values or shapes are needed by the host.
READS = {
    "item",
    "_local_scalar_dense",
    "is_nonzero",
    "equal",
    "nonzero",
    "masked_select",
    "_unique2",
    "unique_dim",
}
READS |= {"ctc_loss", "_ctc_loss", "bincount", "_pack_padded_sequence"}
INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_"}


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, inner):
        with torch.inference_mode(inner.is_inference()):
            layout = {
                "strides": inner.stride(),
                "storage_offset": inner.storage_offset(),
                "dtype": inner.dtype,
            }
            outer = torch.Tensor._make_wrapper_subclass(cls, inner.shape, device=DEVICE, **layout)
        outer.held = inner
        return outer

    @classmethod
    def __torch_dispatch__(cls, operation, types, arguments=(), keywords=None):
        return Watch().__torch_dispatch__(operation, types, arguments, keywords)

    def tolist(self):
        return self.cpu().tolist()


class Watch(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.waits = Counter()

    def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
        name, given = operation.overloadpacket.__name__, tree_leaves((arguments, keywords))
        there = [each for each in given if isinstance(each, OnDevice)]
        here = [each for each in given if isinstance(each, torch.Tensor) and not isinstance(each, OnDevice)]
        named = [each for each in given if isinstance(each, torch.device)]
        if (
            there
            and any(each.dim() for each in here)
            and name not in ("copy_", "_has_compatible_shallow_copy_type")
        ):
            raise RuntimeError(f"{operation} mixes devices")
        stays = named[0].type == DEVICE.type if named else bool(there)
        masks = name in INDEXING and any(
            each.dtype == torch.bool for each in tree_leaves(arguments[1]) if each is not None
        )
        uneven = name == "repeat_interleave" and len(there) > 1
        if there and (name in READS or masks or uneven or not stays):
            self.waits[name] += 1

        def unwrap(value):
            return torch.device("cpu") if isinstance(value, torch.device) else getattr(value, "held", value)

        result = operation(*tree_map(unwrap, arguments), **tree_map(unwrap, keywords or {}))
        known = {id(each.held): each for each in there}  # an operation in place returns its argument

        def wrap(inner):
            return known[id(inner)] if id(inner) in known else OnDevice(inner)

        return tree_map_only(torch.Tensor, wrap, result) if stays else result


def observe(name):
    def trainer(device):
        settings = TrainingSettings(
            batch_size=8, micro_batch_size=5, optimizer="muon", clip_norm=1.0, ema_decay=0.9
        )
        return Trainer(tiny.sensitive(tiny.model(name, 24)).to(device), tiny.copying_pairs(), settings, 0)

    seen, sources = {"decoding": {}}, tiny.copying_pairs().sources[:6]
    on_cpu = trainer(tiny.CPU)
    seen["cpu_losses"] = [on_cpu.step(step).item() for step in range(3)]
    with Watch() as watch:
        there = trainer(DEVICE)
        watch.waits.clear()
        losses = [there.step(step) for step in range(3)]
        seen["training_waits"], seen["losses"] = dict(watch.waits), [loss.item() for loss in losses]
        model = tiny.sensitive(tiny.model(name, 24))
        moved = tiny.sensitive(tiny.model(name, 24)).to(DEVICE)
        for sampler in built_in_samplers(type(model)):
            waits = []
            for steps in (2, 6):
                watch.waits.clear()
                found = tiny.decode(moved, sources, 2, sampler, steps)
                waits.append(watch.waits.total())
            same = found == tiny.decode(model, sources, 2, sampler, steps)
            seen["decoding"][sampler] = {"waits": waits, "same": same}
    return seen


def observe_mistakes():
    """Proof that the device notices."""
    with Watch() as watch:
        x = torch.ones(3).to(DEVICE)
        x[x > 0].sum().item()
        try:
            x + torch.ones(3)
        except RuntimeError as error:
            return {"waits": watch.waits.total(), "mixing": str(error)}


if __name__ == "__main__":
    torch.__future__.set_swap_module_params_on_conversion(True)
    print(
        json.dumps({"mistakes": observe_mistakes(), **{name: observe(name) for name in tiny.NEVER_WAITING}})
    )
