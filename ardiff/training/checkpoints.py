"""Resume state: the two newest checkpoints of a run, each one safetensors file with a checksum.

Format 1 stored a tensor under each of its names.
"""

import json
import zlib
from pathlib import Path
from typing import NamedTuple

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from ardiff.core.errors import warn
from ardiff.core.files import atomic, check_format
from ardiff.training.checkpoint_files import drop_large, newest_first
from ardiff.training.history import History

FORMAT = 2
_TYPES = {
    **{torch.float64: "F64", torch.float32: "F32", torch.float16: "F16", torch.bfloat16: "BF16"},
    **{torch.int64: "I64", torch.int32: "I32", torch.int16: "I16", torch.int8: "I8"},
    **{torch.uint8: "U8", torch.bool: "BOOL"},
}


def _bytes(tensor: Tensor) -> memoryview:
    return tensor.detach().cpu().contiguous().flatten().view(torch.uint8).numpy().data


class Checkpoint(NamedTuple):
    tensors: dict[str, Tensor]
    history: History

    def checksum(self) -> str:
        checksum = 0
        for name in sorted(self.tensors):
            checksum = zlib.crc32(_bytes(self.tensors[name]), checksum)
        return str(checksum)


def first_names(tensors: dict[str, Tensor]) -> dict[str, str]:
    """For each name, the first one of the same tensor. Tied weights have several, as may the best ones."""
    seen: dict[object, str] = {}
    return {
        name: seen.setdefault((t.device, t.data_ptr(), t.dtype, t.shape, t.stride()), name)
        for name, t in tensors.items()
    }


def _write(path: Path, tensors: dict[str, Tensor], metadata: dict[str, str]) -> None:
    """A tensor at a time. The library either copies them all, or hides from us that the disk is full."""
    names, end = sorted(tensors, key=lambda name: -tensors[name].itemsize), 0  # which aligns each
    entries: dict[str, object] = {"__metadata__": metadata}
    for name in names:
        tensor, start, end = tensors[name], end, end + tensors[name].nbytes
        entries[name] = {"dtype": _TYPES[tensor.dtype], "shape": tensor.shape, "data_offsets": (start, end)}
    header = json.dumps(entries).encode()
    header += b" " * (-len(header) % 8)
    with atomic(path) as scratch, scratch.open("wb") as file:
        file.write(len(header).to_bytes(8, "little") + header)
        file.writelines(_bytes(tensors[name]) for name in names)


def save_checkpoint(folder: Path, checkpoint: Checkpoint) -> None:
    for abandoned in folder.glob(".step-*.part"):  # by a killed run
        abandoned.unlink()
    drop_large(folder, but=1)  # so that the disk never holds three
    history, firsts = checkpoint.history, first_names(checkpoint.tensors)
    metadata = {"format": str(FORMAT), "history": history.model_dump_json(), "crc32": checkpoint.checksum()}
    metadata["aliases"] = json.dumps({name: first for name, first in firsts.items() if name != first})
    distinct = {name: checkpoint.tensors[name] for name in firsts.values()}
    _write(folder / f"step-{history.step:010}.safetensors", distinct, metadata)
    for old in newest_first(folder)[2:]:
        old.unlink()


def load_checkpoint(folder: Path) -> Checkpoint | None:
    """The newest checkpoint that is whole. Damaged ones are deleted, lest they displace a good one."""
    for path in newest_first(folder):
        try:
            # Opened first, as safetensors calls a file that it may not read missing, and we would delete it.
            with path.open("rb"), safe_open(path, "pt") as file:
                metadata, names = file.metadata() or {}, file.keys()
                check_format({"format": int(metadata["format"])}, FORMAT, path)
                tensors = {name: file.get_tensor(name).clone() for name in names}
            tensors |= {
                name: tensors[first] for name, first in json.loads(metadata.get("aliases", "{}")).items()
            }
            checkpoint = Checkpoint(tensors, History.model_validate(json.loads(metadata["history"])))
            if checkpoint.checksum() == metadata["crc32"]:
                return checkpoint
        except (SafetensorError, KeyError, ValueError, FileNotFoundError):
            pass
        warn(f"{path} is damaged, so training resumes from the checkpoint before it.")
        path.unlink(missing_ok=True)
    return None
