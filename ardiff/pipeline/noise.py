"""What the report draws of a model's timesteps and noise schedule."""

import numpy as np

from ardiff.diffusion.timestep import skip_grid
from ardiff.models.model import Blueprint
from ardiff.results.scores import STEPS_DRAWN, Noise

_POINTS = 50
_LARGEST_TABLE = 10**7  # entries; the plan holds the tables of all its models at once


def sampled_noise(blueprint: Blueprint) -> Noise:
    tables, levels, timesteps, alpha_bar = blueprint.tables, blueprint.levels, [], []
    if levels and levels * blueprint.architecture.target_length <= _LARGEST_TABLE:
        timesteps = tables["timesteps"][skip_grid(levels, min(STEPS_DRAWN, levels - 1))].tolist()
    if "alpha_bar" in tables:
        values = blueprint.family.signal_left(blueprint).tolist()
        drawn = np.unique(np.linspace(0, len(values) - 1, _POINTS).round().astype(int)).tolist()
        # Rounded, so that another machine's last digits rerun nothing.
        alpha_bar = [[t, round(values[t], 5)] for t in drawn]
    return Noise(timesteps=timesteps, alpha_bar=alpha_bar)
