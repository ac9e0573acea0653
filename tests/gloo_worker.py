"""Run by torchrun: saves this process's gradients of one uneven, accumulated global batch."""

import sys
from pathlib import Path

from safetensors.torch import save_file

import checkpoints
import tiny
from ardiff.pipeline.launch import process_group
from ardiff.training.settings import TrainingSettings
from ardiff.training.trainer import Trainer

checkpoints.folder()  # within a group, the library would save it only for the first process
with process_group(tiny.CPU):
    for family in tiny.FAMILIES:
        settings = TrainingSettings(batch_size=7, micro_batch_size=3)
        trainer = Trainer(tiny.model(family, 24), tiny.copying_pairs(), settings, seed=0)
        trainer.backward(3)
        save_file(tiny.sums(trainer.model), Path(sys.argv[1], f"{family}-{trainer.rank}"))
