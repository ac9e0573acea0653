"""The stages of dvc.yaml, one to a file. Run them through `dvc repro`."""

import atexit
import gc
import os
import sys
from importlib.util import find_spec

# A packed job runs without DVC, and needs no MLflow.
if "DVC_ROOT" in os.environ and not all(map(find_spec, ["pydantic", "torch", "mlflow", "sacrebleu"])):
    sys.exit(
        f"error: DVC ran {sys.executable}, the first python on PATH, and ardiff is not installed there. "
        "Activate the environment that has it (`source .venv/bin/activate`) and run `dvc repro` again."
    )

from ardiff.core.interrupts import interrupt_quietly
from ardiff.core.threads import share_cores, use_huge_pages

interrupt_quietly()
share_cores()
use_huge_pages()
gc.set_threshold(50_000)  # with Python's 700, a seventh of importing torch and MLflow goes to collecting
atexit.register(gc.freeze)  # or the exit searches all of torch's and MLflow's objects for cycles

if "DVC_ROOT" in os.environ:
    from ardiff.pipeline.slurm import hand_to_slurm

    # Here, before a stage imports torch, since dozens of them may be waiting for Slurm on a login node.
    hand_to_slurm(sys.orig_argv)
