"""The command table."""

import io
import sys
from typing import Any

import typer
from typer.core import TyperGroup

from ardiff import __version__
from ardiff.cli import bench, data, experiment, export, folder, generate, mbr, publish, score
from ardiff.core.errors import exit_on_user_error

# By what a person is doing. Each command has its function, and its line in `ardiff --help`.
_GROUPS: dict[str, dict[str, tuple[Any, str]]] = {
    "Start here": {
        "init": (experiment.init, "Make an experiment folder."),
        "check": (folder.check, "Check params.yaml, and say what would run and for how long."),
        "repro": (folder.repro, "Run the pipeline, with several stages at once."),
        "generate": (generate.generate, "Generate text with a trained model."),
        "score": (score.score, "Score outputs against references."),
        "data": (data.app, "See a data file as ardiff reads it."),
    },
    "Look after a run": {
        "preview": (folder.preview, "Report on the models that are finished so far."),
        "pack": (folder.pack, "Pack one model's job for another host."),
        "unpack": (folder.unpack, "Take a packed job's result back."),
        "upgrade": (folder.upgrade, "Bring an experiment folder's code up to date."),
    },
    "Work with a model": {
        "mbr": (mbr.mbr, "Pick the best of each pool of candidates."),
        "export": (export.export, "Export a model, so that a CPU generates sooner."),
        "import": (generate.import_checkpoint, "Convert one of the authors' checkpoints."),
        "bench": (bench.bench, "Measure speed beside plain baselines."),
    },
    "Share results": {
        "publish": (publish.publish, "Copy a report, with its settings and runs."),
        "rescore": (publish.rescore, "Check published scores against their outputs."),
        "load-runs": (publish.load_runs, "Load published runs into MLflow."),
        "overview": (publish.overview, "Write one page over all published reports."),
    },
}
_HINTING_AT_EXTRAS = ("init", "generate")  # these say where a stray word belongs


class _Grouped(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for title, commands in _GROUPS.items():
            with formatter.section(title):
                formatter.write_dl([(f"{name:9}", summary) for name, (_, summary) in commands.items()])


app = typer.Typer(
    cls=_Grouped,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _commands in _GROUPS.values():
    for _name, (_command, _) in _commands.items():
        if isinstance(_command, typer.Typer):
            app.add_typer(_command, name=_name)
        else:
            app.command(_name, context_settings={"allow_extra_args": _name in _HINTING_AT_EXTRAS})(_command)


def _show_version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(False, "--version", callback=_show_version, help="Print the version."),
) -> None:
    """AR-Diffusion text generation. Start with `ardiff init DIR`, then run `ardiff repro` in DIR."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="\n")  # whatever the locale
    with exit_on_user_error():
        app()
