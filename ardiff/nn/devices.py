"""Choosing a device and a precision, and readying a process for heavy work."""

import ctypes
import os
import platform
import re
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from ardiff.core.errors import UserError, warn

_FIT_TORCH = "Install a build of torch that fits the card: see https://pytorch.org/get-started/locally/."


def _cuda_problem() -> str | None:
    """Why this machine's NVIDIA card cannot be used; None if it can, or if there is none."""
    if not torch.cuda.is_available():
        if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") or not shutil.which("nvidia-smi"):
            return None
        built = f"needs a driver for CUDA {torch.version.cuda}" if torch.version.cuda else "is built for CPUs"
        return f"there is an NVIDIA driver, but torch {torch.__version__} finds no card: it {built}"
    # A build runs on its own generations and, through PTX, on later ones.
    oldest = min(
        (int(n) for name in torch.cuda.get_arch_list() for n in re.findall(r"_(\d+)", name)), default=0
    )
    major, minor = torch.cuda.get_device_capability()
    if torch.version.cuda and 10 * major + minor < oldest:
        return (
            f"torch {torch.__version__} has no code for a card as old as the {torch.cuda.get_device_name()}"
        )
    return None


def pick_device(name: str = "auto") -> torch.device:
    """CUDA, else MPS, else the CPU. Under torchrun each process takes its own card."""
    problem = _cuda_problem() if name.startswith(("auto", "cuda")) else None
    present = {
        "cuda": torch.cuda.is_available() and not problem,
        "mps": torch.backends.mps.is_available() and "LOCAL_RANK" not in os.environ,  # it shares no gradients
        "cpu": True,
    }
    if problem and name != "auto":
        raise UserError(f"{problem}. {_FIT_TORCH}")
    if problem:
        warn(f"using the CPU, because {problem}. {_FIT_TORCH}")
    if name == "auto":
        name = next(kind for kind, is_present in present.items() if is_present)
    kind, _, number = name.partition(":")
    if not present.get(kind) or (number and not number.isdecimal()):
        choices = ", ".join(kind for kind, is_present in present.items() if is_present)
        raise UserError(f"device '{name}' is not available here. Choose from: auto, {choices}.")
    if kind != "cuda":
        return torch.device(kind)
    index, cards = int(number or os.environ.get("LOCAL_RANK", "0")), torch.cuda.device_count()
    if index >= cards:
        raise UserError(f"cuda:{index} does not exist: there are {cards} cards. Ask for no more than that.")
    return torch.device("cuda", index)


def pick_precision(name: str, device: torch.device) -> str:
    """On a CPU only `fastest` is bf16, and only with instructions for it: emulating them is very slow."""
    if name not in ("auto", "fastest"):
        return name
    if name == "fastest" and device.type == "cpu":
        features = torch.cpu.get_capabilities()
        return "bf16" if features.get("avx512_bf16") or features.get("amx_bf16") else "fp32"
    if device.type != "cuda":
        return "fp32"
    return "bf16" if torch.cuda.get_device_capability(device)[0] >= 8 else "fp16"


def autocast(precision: str, device: torch.device) -> AbstractContextManager[object]:
    """Casts are not cached: one made without gradients, or outside a CUDA graph, would be reused within."""
    dtype = {"bf16": torch.bfloat16, "fp16": torch.float16}.get(precision)
    return torch.autocast(device.type, dtype, enabled=dtype is not None, cache_enabled=False)


@contextmanager
def card_kernels(precision: str, device: torch.device) -> Iterator[None]:
    """On CUDA, attention without cuDNN, which plans anew for each shape. Below fp32, allow TF32."""
    with ExitStack() as stack:
        if device.type == "cuda":
            stack.enter_context(torch.cuda.device(device))
            kernels = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
            stack.enter_context(sdpa_kernel(kernels))
            matmul = torch.backends.cuda.matmul  # torch's older getter raises once a program has used this
            stack.callback(setattr, matmul, "fp32_precision", matmul.fp32_precision)
            matmul.fp32_precision = "ieee" if precision == "fp32" else "tf32"
        yield


def bucket(length: int, most: int, device: torch.device, precision: str = "fp32") -> int:
    """A length to pad to. An accelerator is quickest on a few shapes; a CPU pays for each position.

    In bf16 a CPU also pays for each shape: milliseconds and 0.7 MB a product, of which it remembers 1,024.
    """
    if device.type == "cpu" and precision != "bf16":
        return length
    size = max(4 if device.type == "cpu" else 8, 2 ** (length.bit_length() - 3))
    return max(length, min(most, -(-length // size) * size))


def send(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    """Copy to a device without waiting for its queued work. On MPS that would read freed memory."""
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor.to(device)


def synchronize(device: torch.device) -> None:
    if device.type != "cpu":
        torch.accelerator.synchronize(device)


def describe(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    processor = platform.processor() or platform.machine()
    with suppress(OSError, IndexError):
        processor = Path("/proc/cpuinfo").read_text().split("model name")[1].split("\n")[0].strip(" \t:")
    if device.type == "mps":
        return f"{processor}, MPS"
    # Virtual machines give one name, such as "AMD EPYC", to processors whose speeds are far apart.
    if (instructions := torch.backends.cpu.get_cpu_capability()) != "DEFAULT":
        processor += f" ({instructions})"
    threads = torch.get_num_threads()
    return f"{processor}, {threads} thread{'s' * (threads > 1)}"


def tune_process() -> None:
    """Process-wide speed settings, for our own commands and never for a program that imports us."""
    torch.set_flush_denormal(True)  # a confident softmax is full of denormals, which some CPUs crawl through
    if platform.libc_ver()[0] == "glibc":
        # Keep freed tensors' pages. By default each large one is unmapped, then faulted in again.
        trim_threshold, mmap_threshold = -1, -3
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, 2**30)
        mallopt(mmap_threshold, 2**25)
