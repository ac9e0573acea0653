"""Check params.yaml, and write each later stage's job."""

import os
from contextlib import suppress
from importlib import metadata

from ardiff import __version__
from ardiff.core.errors import exit_on_user_error, warn
from ardiff.core.files import write_json
from ardiff.experiment.estimate import Forecast
from ardiff.pipeline.earlier_trainings import note_trainings
from ardiff.pipeline.inputs import link_inputs_elsewhere
from ardiff.pipeline.params import Params
from ardiff.pipeline.plan import Plan
from ardiff.pipeline.stage_list import update_list
from ardiff.pipeline.workspace import PARAMS, PLAN, home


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

    print((forecast := Forecast(planned)).describe())
    planned.write(PLAN)
    write_json(PLAN / "needs.json", forecast.needs().model_dump())
    link_inputs_elsewhere(planned.params)
    note_trainings()
    update_list(planned.listed())


if __name__ == "__main__":
    with exit_on_user_error():
        plan()
