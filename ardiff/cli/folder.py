"""Commands that work in an experiment folder: `repro`, `check`, `preview`, `pack` and others."""

import os
import sys
from pathlib import Path
from typing import Annotated, NoReturn

from typer import Argument, Option

from ardiff.core.errors import UserError


def hand_over_to_the_folders_copy() -> None:
    """The stages run the folder's own copy of ardiff, so only that copy can say what they would do."""
    own, running = Path("ardiff"), Path(__file__).parents[1]
    if not (own / "__main__.py").is_file() or not Path("params.yaml").is_file() or own.samefile(running):
        return
    _run_here("ardiff", *sys.argv[1:])


def _run_here(module: str, *arguments: str) -> NoReturn:
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONSAFEPATH"}
    os.execve(
        sys.executable, [sys.executable, "-m", module, *arguments], environment
    )  # signals must reach it


def repro(
    targets: Annotated[
        list[str] | None,
        Argument(metavar="[TARGETS]...", help="Stages such as train@ardiff, or groups such as train."),
    ] = None,
    jobs: Annotated[
        int | None,
        Option(
            "--jobs", "-j", min=1, metavar="N", help="Stages at once. By default, what the machine suits."
        ),
    ] = None,
) -> None:
    """Run the stages that `dvc repro` would, side by side. After any stop, the same command goes on."""
    if not Path("dvc.yaml").is_file():
        raise UserError("this is not an experiment folder. Go to one that `ardiff init` made.")
    if not Path("ardiff/scheduling").is_dir():
        raise UserError("this folder's copy of ardiff is older than this command. Run `ardiff upgrade`.")
    hand_over_to_the_folders_copy()
    from ardiff.pipeline.params import Params
    from ardiff.pipeline.workspace import PARAMS
    from ardiff.scheduling.scheduler import reproduce

    reproduce(Params.read(PARAMS), targets or [], jobs)


def check(
    repair: Annotated[
        bool, Option("--repair", help="Mend DVC's files after a kill or a full disk. No work is lost.")
    ] = False,
) -> None:
    """Check this folder's params.yaml, estimate its time on this machine, and say what would run, and why."""
    hand_over_to_the_folders_copy()
    from ardiff.experiment import repair as repairing
    from ardiff.pipeline.params import Params
    from ardiff.pipeline.workspace import PARAMS

    params = Params.read(PARAMS)  # first, so that a misspelling need not wait for torch
    if repair:
        done = repairing.repair(params)
        print("\n".join([*done, "Run `ardiff repro` to go on."]) if done else "Nothing needs repair.")
        return
    repairing.refuse_damage(params)

    from ardiff.experiment.estimate import Forecast
    from ardiff.experiment.reruns import describe_reruns
    from ardiff.pipeline.plan import Plan

    plan = Plan(params)
    print(Forecast(plan).describe(), flush=True)
    print(describe_reruns(plan))


def preview() -> None:
    """Score the models that are finished so far, and write their report beside the final one."""
    hand_over_to_the_folders_copy()
    if not Path("stages/preview.py").is_file():
        raise UserError("this is not an experiment folder. Go to one that `ardiff init` made.")
    _run_here("stages.preview", "--now")


def pack(
    model: Annotated[str, Argument(help="A model or student of params.yaml.")],
    file: Annotated[Path, Argument(help="The job to write, such as job.zip.")],
    python: Annotated[
        str | None, Option(metavar="X.Y", help="The host's version of Python. By default, this one.")
    ] = None,
    machine: Annotated[str, Option(help="The Linux host's processor: x86_64 or aarch64.")] = "x86_64",
    carry: Annotated[
        list[str] | None, Option(metavar="NAME", help="One more installed library that the host lacks.")
    ] = None,
) -> None:
    """Pack a model's training and decoding into a file that `python FILE` runs, without DVC or a network."""
    hand_over_to_the_folders_copy()
    from ardiff.experiment import packing

    packing.pack(model, file, python or packing.THIS_PYTHON, machine, carry or [])
    print(f"wrote {file} ({file.stat().st_size / 2**20:,.1f} MiB). On the host: python {file.name} --help")


def unpack(
    files: Annotated[
        list[Path], Argument(metavar="FILE...", help="A packed job's result, or all its parts.")
    ],
) -> None:
    """Take a packed job's result in. DVC then counts it as done, and MLflow has its curves."""
    hand_over_to_the_folders_copy()
    from ardiff.experiment import packing
    from ardiff.tracking.tracker import explained_failures

    with explained_failures():
        print(packing.unpack(files))


def upgrade() -> None:
    """Replace this folder's copy of ardiff with the installed one. Your edits and trained models are kept."""
    from ardiff.experiment.upgrading import upgrade

    print(upgrade())
