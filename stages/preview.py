"""Runs after each decoding. With `runtime.preview`, score and report the models that are finished so far."""

from ardiff.core.errors import exit_on_user_error
from ardiff.experiment.earlier_trainings import note_trainings
from ardiff.experiment.workspace import Context, read_plan

if __name__ == "__main__":
    with exit_on_user_error():
        note_trainings()
        if read_plan(Context, "context").runtime.preview:
            from ardiff.experiment.stages.preview import preview

            preview()
