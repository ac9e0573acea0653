"""Check params.yaml, and write each later stage's job."""

import os
from contextlib import suppress
from importlib import metadata

from ardiff import __version__
from ardiff.core.errors import warn
from ardiff.experiment.earlier_trainings import note_trainings
from ardiff.experiment.estimate import estimate
from ardiff.experiment.inputs import link_inputs_elsewhere
from ardiff.experiment.params import Params
from ardiff.experiment.plan import Plan
from ardiff.experiment.workspace import PARAMS, PLAN, home


def plan() -> None:
    planned = Plan(Params.read(PARAMS))
    with suppress(metadata.PackageNotFoundError):
        if (installed := metadata.version("ardiff")) != __version__:
            warn(
                f"ardiff {installed} is installed, but this folder runs its own copy, {__version__}. "
                "`ardiff upgrade` brings it up to date."
            )
    if os.environ.get("MLFLOW_TRACKING_URI"):
        from ardiff.tracking.tracker import Tracker

        Tracker(home(), planned.params.preset)  # a server that is down is better found now

    print(estimate(planned))
    planned.write(PLAN)
    link_inputs_elsewhere(planned.params)
    note_trainings()
